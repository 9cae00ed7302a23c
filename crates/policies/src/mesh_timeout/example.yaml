type: MeshTimeout
mesh: default
name: quick-backend
spec:
  to:
    - targetRef: {kind: MeshService, name: backend}
      default:
        connectionTimeout: 2s
        http: {requestTimeout: 5s}
