# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshfaultinjections.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshFaultInjection
    listKind: MeshFaultInjectionList
    plural: meshfaultinjections
    shortNames:
    - mfi
    singular: meshfaultinjection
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
        description: >-
          Makes the selected proxies fail, delay or slow some of the HTTP requests that
          they receive.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Makes the selected proxies fail, delay or slow some of the HTTP requests that
              they receive.
            properties:
              from:
                description: Callers by their tags. On an inbound with rules, these do not count.
                items:
                  description: Settings for traffic that the selected proxies receive from certain callers.
                  properties:
                    default:
                      properties:
                        http:
                          description: Faults, each drawn on its own, in order.
                          items:
                            properties:
                              abort:
                                description: Answers without calling the application.
                                properties:
                                  httpStatus:
                                    type: integer
                                  percentage:
                                    description: "The share of requests. Quote a fraction: \"2.5\"."
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              delay:
                                description: Holds the request back.
                                properties:
                                  percentage:
                                    description: The share of requests.
                                    x-kubernetes-int-or-string: true
                                  value:
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              responseBandwidth:
                                description: Slows the response.
                                properties:
                                  limit:
                                    description: A whole number of kbps, Mbps or Gbps, such as `50Mbps`.
                                    type: string
                                  percentage:
                                    description: The share of requests.
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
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
                description: Each rule adds its faults to those of the others.
                items:
                  description: Settings for traffic that the selected proxies receive.
                  properties:
                    default:
                      properties:
                        http:
                          description: Faults, each drawn on its own, in order.
                          items:
                            properties:
                              abort:
                                description: Answers without calling the application.
                                properties:
                                  httpStatus:
                                    type: integer
                                  percentage:
                                    description: "The share of requests. Quote a fraction: \"2.5\"."
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              delay:
                                description: Holds the request back.
                                properties:
                                  percentage:
                                    description: The share of requests.
                                    x-kubernetes-int-or-string: true
                                  value:
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              responseBandwidth:
                                description: Slows the response.
                                properties:
                                  limit:
                                    description: A whole number of kbps, Mbps or Gbps, such as `50Mbps`.
                                    type: string
                                  percentage:
                                    description: The share of requests.
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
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
                description: "Has no effect: it is for a builtin gateway."
                items:
                  description: Settings for traffic that the selected proxies send.
                  properties:
                    default:
                      properties:
                        http:
                          description: Faults, each drawn on its own, in order.
                          items:
                            properties:
                              abort:
                                description: Answers without calling the application.
                                properties:
                                  httpStatus:
                                    type: integer
                                  percentage:
                                    description: "The share of requests. Quote a fraction: \"2.5\"."
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              delay:
                                description: Holds the request back.
                                properties:
                                  percentage:
                                    description: The share of requests.
                                    x-kubernetes-int-or-string: true
                                  value:
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              responseBandwidth:
                                description: Slows the response.
                                properties:
                                  limit:
                                    description: A whole number of kbps, Mbps or Gbps, such as `50Mbps`.
                                    type: string
                                  percentage:
                                    description: The share of requests.
                                    x-kubernetes-int-or-string: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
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
