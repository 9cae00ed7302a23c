type: MeshLoadBalancingStrategy
mesh: default
name: sticky-users
spec:
  to:
    - targetRef: {kind: MeshService, name: backend}
      default:
        loadBalancer: {type: RingHash}
        hashPolicies:
          - {type: Header, header: {name: x-user}}
