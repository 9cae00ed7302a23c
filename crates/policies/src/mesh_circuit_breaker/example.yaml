type: MeshCircuitBreaker
mesh: default
name: eject-failing-backends
spec:
  to:
    - targetRef: {kind: MeshService, name: backend}
      default:
        connectionLimits: {maxPendingRequests: 100}
        outlierDetection:
          baseEjectionTime: 30s
          detectors: {totalFailures: {consecutive: 5}}
