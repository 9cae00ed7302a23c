# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshtcproutes.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshTCPRoute
    listKind: MeshTCPRouteList
    plural: meshtcproutes
    shortNames:
    - mtcpr
    singular: meshtcproute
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
          Sends a destination's connections to other destinations. A MeshHTTPRoute for
          the same one wins over it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Sends a destination's connections to other destinations. A MeshHTTPRoute for
              the same one wins over it.
            properties:
              targetRef:
                description: The callers that it configures; the whole mesh by default.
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
                  properties:
                    rules:
                      items:
                        properties:
                          default:
                            properties:
                              backendRefs:
                                description: Where the connections go.
                                items:
                                  description: A destination for traffic.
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
                                    port:
                                      description: The port of a service resource.
                                      type: integer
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
                                    weight:
                                      description: Its share of the traffic, against the other backends' weights.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    targetRef:
                      description: The destination whose connections are routed.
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
