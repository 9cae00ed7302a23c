# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshratelimits.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshRateLimit
    listKind: MeshRateLimitList
    plural: meshratelimits
    shortNames:
    - mrl
    singular: meshratelimit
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
        description: Limits how many requests or connections each selected proxy takes.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Limits how many requests or connections each selected proxy takes.
            properties:
              from:
                description: The older form of `rules`.
                items:
                  description: Settings for traffic that the selected proxies receive from certain callers.
                  properties:
                    default:
                      properties:
                        local:
                          description: Limits that each proxy counts on its own.
                          properties:
                            http:
                              properties:
                                disabled:
                                  description: Turns off a limit that another policy set.
                                  type: boolean
                                onRateLimit:
                                  description: The answer to a request over the limit.
                                  properties:
                                    headers:
                                      properties:
                                        add:
                                          description: Headers to add beside any that are there.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        set:
                                          description: Headers to overwrite.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    status:
                                      description: 429 by default.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                requestRate:
                                  properties:
                                    interval:
                                      description: Longer than 50ms.
                                      type: string
                                    num:
                                      description: How many are allowed in each interval.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            tcp:
                              description: A connection over the limit is closed.
                              properties:
                                connectionRate:
                                  properties:
                                    interval:
                                      description: Longer than 50ms.
                                      type: string
                                    num:
                                      description: How many are allowed in each interval.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                disabled:
                                  description: Turns off a limit that another policy set.
                                  type: boolean
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    targetRef:
                      description: The callers that the settings are for.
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
              rules:
                description: The callers that a rule matches share an allowance of their own.
                items:
                  description: Settings for traffic that the selected proxies receive.
                  properties:
                    default:
                      properties:
                        local:
                          description: Limits that each proxy counts on its own.
                          properties:
                            http:
                              properties:
                                disabled:
                                  description: Turns off a limit that another policy set.
                                  type: boolean
                                onRateLimit:
                                  description: The answer to a request over the limit.
                                  properties:
                                    headers:
                                      properties:
                                        add:
                                          description: Headers to add beside any that are there.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        set:
                                          description: Headers to overwrite.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    status:
                                      description: 429 by default.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                requestRate:
                                  properties:
                                    interval:
                                      description: Longer than 50ms.
                                      type: string
                                    num:
                                      description: How many are allowed in each interval.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            tcp:
                              description: A connection over the limit is closed.
                              properties:
                                connectionRate:
                                  properties:
                                    interval:
                                      description: Longer than 50ms.
                                      type: string
                                    num:
                                      description: How many are allowed in each interval.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                disabled:
                                  description: Turns off a limit that another policy set.
                                  type: boolean
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    matches:
                      description: Limits the settings to traffic that fits one of these. Not every policy has it.
                      items:
                        description: Picks incoming traffic. It must fit every field that is given.
                        properties:
                          sni:
                            description: The server name that the caller asked for.
                            properties:
                              type:
                                type: string
                              value:
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spiffeID:
                            description: The caller's identity.
                            properties:
                              type:
                                type: string
                              value:
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              targetRef:
                description: "The proxies that it protects. It must leave out gateways, as `kind: Dataplane` does."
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
                description: "Has no effect: it is for a builtin gateway."
                items:
                  description: Settings for traffic that the selected proxies send.
                  properties:
                    default:
                      properties:
                        local:
                          description: Limits that each proxy counts on its own.
                          properties:
                            http:
                              properties:
                                disabled:
                                  description: Turns off a limit that another policy set.
                                  type: boolean
                                onRateLimit:
                                  description: The answer to a request over the limit.
                                  properties:
                                    headers:
                                      properties:
                                        add:
                                          description: Headers to add beside any that are there.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        set:
                                          description: Headers to overwrite.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    status:
                                      description: 429 by default.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                requestRate:
                                  properties:
                                    interval:
                                      description: Longer than 50ms.
                                      type: string
                                    num:
                                      description: How many are allowed in each interval.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            tcp:
                              description: A connection over the limit is closed.
                              properties:
                                connectionRate:
                                  properties:
                                    interval:
                                      description: Longer than 50ms.
                                      type: string
                                    num:
                                      description: How many are allowed in each interval.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                disabled:
                                  description: Turns off a limit that another policy set.
                                  type: boolean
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
