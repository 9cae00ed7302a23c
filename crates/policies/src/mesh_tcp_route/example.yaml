type: MeshTCPRoute
mesh: default
name: reports-use-the-replica
spec:
  targetRef: {kind: Dataplane, labels: {app: reports}}
  to:
    - targetRef: {kind: MeshService, name: db}
      rules:
        - default:
            backendRefs:
              - {kind: MeshService, name: db-replica, port: 5432}
