type: MeshFaultInjection
mesh: default
name: flaky-backend
spec:
  targetRef: {kind: Dataplane, labels: {app: backend}}
  rules:
    - default:
        http:
          - abort: {httpStatus: 503, percentage: "2.5"}
          - delay: {value: 2s, percentage: 10}
