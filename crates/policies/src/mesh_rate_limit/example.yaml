type: MeshRateLimit
mesh: default
name: protect-backend
spec:
  targetRef: {kind: Dataplane, labels: {app: backend}}
  rules:
    - default:
        local:
          http:
            requestRate: {num: 100, interval: 1s}
