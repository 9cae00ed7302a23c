# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshloadbalancingstrategies.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshLoadBalancingStrategy
    listKind: MeshLoadBalancingStrategyList
    plural: meshloadbalancingstrategies
    shortNames:
    - mlbs
    singular: meshloadbalancingstrategy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.kuma\.io/mesh
      name: Mesh
      type: string
    - jsonPath: .metadata.labels.kuma\.io/policy-role
      name: Role
      type: string
    - jsonPath: .spec.targetRef.kind
      name: TargetRef Kind
      type: string
    - jsonPath: .spec.targetRef.name
      name: TargetRef Name
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Rejected
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "Chooses among a destination's endpoints: by algorithm, by locality within a zone, and by zone."
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: "Chooses among a destination's endpoints: by algorithm, by locality within a zone, and by zone."
            properties:
              targetRef:
                description: The proxies that it configures; the whole mesh by default.
                properties:
                  kind:
                    description: What sort of thing is picked.
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels that the resource must have, instead of a name.
                    type: object
                  mesh:
                    description: The mesh of the resource, for a reference across meshes.
                    type: string
                  name:
                    description: The name of the resource, or a `kuma.io/service` value.
                    type: string
                  namespace:
                    description: The namespace of the named resource; by default the policy's own.
                    type: string
                  proxyTypes:
                    description: Limits the pick to sidecars or to gateways.
                    items:
                      description: The part that a Dataplane plays.
                      type: string
                    type: array
                  sectionName:
                    description: One port of the resource, by name or number.
                    type: string
                  tags:
                    additionalProperties:
                      type: string
                    description: Tags that an inbound must have, for MeshSubset and MeshServiceSubset.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              to:
                items:
                  description: Settings for traffic that the selected proxies send.
                  properties:
                    default:
                      properties:
                        hashPolicies:
                          description: What RingHash and Maglev hash, in order.
                          items:
                            description: One property of a request. Give the field that `type` names.
                            properties:
                              connection:
                                properties:
                                  sourceIP:
                                    description: Hashes the client's address.
                                    type: boolean
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              cookie:
                                properties:
                                  name:
                                    type: string
                                  path:
                                    description: The path of that cookie.
                                    type: string
                                  ttl:
                                    description: If given, a request without the cookie gets one that lasts this long.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              filterState:
                                properties:
                                  key:
                                    description: The name of a hashable object that a filter has set.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              header:
                                properties:
                                  name:
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              queryParameter:
                                properties:
                                  name:
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              terminal:
                                description: Skips the later entries once there is a hash.
                                type: boolean
                              type:
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        loadBalancer:
                          description: Give the field that `type` names, if any.
                          properties:
                            leastRequest:
                              properties:
                                activeRequestBias:
                                  description: "How strongly active requests lower an endpoint's weight, where weights differ. Quote a fraction: \"1.5\"."
                                  x-kubernetes-int-or-string: true
                                choiceCount:
                                  description: How many endpoints are drawn and compared. 2 by default.
                                  type: integer
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maglev:
                              properties:
                                hashPolicies:
                                  description: The older place of `hashPolicies`.
                                  items:
                                    description: One property of a request. Give the field that `type` names.
                                    properties:
                                      connection:
                                        properties:
                                          sourceIP:
                                            description: Hashes the client's address.
                                            type: boolean
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      cookie:
                                        properties:
                                          name:
                                            type: string
                                          path:
                                            description: The path of that cookie.
                                            type: string
                                          ttl:
                                            description: If given, a request without the cookie gets one that lasts this long.
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      filterState:
                                        properties:
                                          key:
                                            description: The name of a hashable object that a filter has set.
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      header:
                                        properties:
                                          name:
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      queryParameter:
                                        properties:
                                          name:
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      terminal:
                                        description: Skips the later entries once there is a hash.
                                        type: boolean
                                      type:
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                tableSize:
                                  description: >-
                                    A prime number. A larger table moves fewer keys when endpoints change. 65537 by
                                    default.
                                  type: integer
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            random:
                              properties: {}
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            ringHash:
                              properties:
                                hashFunction:
                                  type: string
                                hashPolicies:
                                  description: The older place of `hashPolicies`.
                                  items:
                                    description: One property of a request. Give the field that `type` names.
                                    properties:
                                      connection:
                                        properties:
                                          sourceIP:
                                            description: Hashes the client's address.
                                            type: boolean
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      cookie:
                                        properties:
                                          name:
                                            type: string
                                          path:
                                            description: The path of that cookie.
                                            type: string
                                          ttl:
                                            description: If given, a request without the cookie gets one that lasts this long.
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      filterState:
                                        properties:
                                          key:
                                            description: The name of a hashable object that a filter has set.
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      header:
                                        properties:
                                          name:
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      queryParameter:
                                        properties:
                                          name:
                                            type: string
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      terminal:
                                        description: Skips the later entries once there is a hash.
                                        type: boolean
                                      type:
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                maxRingSize:
                                  description: 8M by default.
                                  type: integer
                                minRingSize:
                                  description: A larger ring follows weights more closely. 1024 by default.
                                  type: integer
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            roundRobin:
                              properties: {}
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        localityAwareness:
                          description: >-
                            Keeps calls near the caller. Any entry for a destination prefers the caller's
                            zone, unless this is disabled.
                          properties:
                            crossZone:
                              description: Where calls go when the caller's zone has too few healthy endpoints.
                              properties:
                                failover:
                                  description: Tried in order. A zone that no rule names gets no calls.
                                  items:
                                    properties:
                                      from:
                                        description: The callers' zones that the rule is for; all by default.
                                        properties:
                                          zones:
                                            items:
                                              type: string
                                            type: array
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      to:
                                        properties:
                                          type:
                                            type: string
                                          zones:
                                            description: For Only and AnyExcept.
                                            items:
                                              type: string
                                            type: array
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                failoverThreshold:
                                  properties:
                                    percentage:
                                      description: >-
                                        Calls start to spill over when fewer endpoints than this pass health checks. 50
                                        by default.
                                      x-kubernetes-int-or-string: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            disabled:
                              description: Spreads calls over all zones.
                              type: boolean
                            localZone:
                              description: >-
                                Preferences within the caller's zone. Without `topology` or `crossZone`, calls
                                never leave the zone.
                              properties:
                                affinityTags:
                                  description: >-
                                    Favours endpoints that have the caller's value of a tag or label. An endpoint
                                    counts for its first match.
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      weight:
                                        description: >-
                                          Its share of calls, against 1 for the other endpoints. By default each tag gets
                                          90% of what is left.
                                        type: integer
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                topology:
                                  description: Routes by the localities within a zone, instead of `affinityTags`.
                                  properties:
                                    key:
                                      description: >-
                                        The tag or label that names a locality; `topology.kubernetes.io/zone` by
                                        default.
                                      type: string
                                    minEndpoints:
                                      description: >-
                                        With fewer ready endpoints in the zone than this, calls spread evenly over
                                        them. 1 by default.
                                      type: integer
                                    mode:
                                      description: Priority by default.
                                      type: string
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    targetRef:
                      description: The destinations that the settings are for.
                      properties:
                        kind:
                          description: What sort of thing is picked.
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels that the resource must have, instead of a name.
                          type: object
                        mesh:
                          description: The mesh of the resource, for a reference across meshes.
                          type: string
                        name:
                          description: The name of the resource, or a `kuma.io/service` value.
                          type: string
                        namespace:
                          description: The namespace of the named resource; by default the policy's own.
                          type: string
                        proxyTypes:
                          description: Limits the pick to sidecars or to gateways.
                          items:
                            description: The part that a Dataplane plays.
                            type: string
                          type: array
                        sectionName:
                          description: One port of the resource, by name or number.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Tags that an inbound must have, for MeshSubset and MeshServiceSubset.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
