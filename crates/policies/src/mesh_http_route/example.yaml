type: MeshHTTPRoute
mesh: default
name: cart-canary
spec:
  to:
    - targetRef: {kind: MeshService, name: backend}
      rules:
        - matches:
            - path: {type: PathPrefix, value: /cart}
          default:
            backendRefs:
              - {kind: MeshService, name: backend, port: 80, weight: 90}
              - {kind: MeshService, name: backend-next, port: 80, weight: 10}
