type: MeshTrafficPermission
mesh: default
name: web-may-call-backend
spec:
  targetRef: {kind: Dataplane, labels: {app: backend}}
  rules:
    - default:
        allow:
          - spiffeID: {type: Exact, value: "spiffe://default/web"}
