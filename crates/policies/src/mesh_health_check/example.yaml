type: MeshHealthCheck
mesh: default
name: probe-backend
spec:
  to:
    - targetRef: {kind: MeshService, name: backend}
      default:
        interval: 10s
        unhealthyThreshold: 3
        http: {path: /healthz}
