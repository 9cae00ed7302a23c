type: MeshRetry
mesh: default
name: retry-reads
spec:
  to:
    - targetRef: {kind: MeshService, name: backend}
      default:
        http:
          numRetries: 3
          retryOn: [5xx, HttpMethodGet]
