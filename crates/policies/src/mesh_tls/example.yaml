type: MeshTLS
mesh: default
name: legacy-takes-plain-text
spec:
  targetRef: {kind: Dataplane, labels: {app: legacy}}
  rules:
    - default: {mode: Permissive}
