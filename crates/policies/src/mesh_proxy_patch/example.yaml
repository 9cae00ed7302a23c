type: MeshProxyPatch
mesh: default
name: small-buffers
spec:
  targetRef: {kind: Dataplane, labels: {app: web}}
  default:
    appendModifications:
      - cluster:
          operation: Patch
          match: {origin: outbound}
          value: |
            perConnectionBufferLimitBytes: 32768
