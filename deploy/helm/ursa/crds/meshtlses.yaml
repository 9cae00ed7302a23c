# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshtlses.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshTLS
    listKind: MeshTLSList
    plural: meshtlses
    shortNames:
    - mtls
    singular: meshtls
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
          Says whether proxies insist on mesh TLS, and which versions and ciphers it
          uses. It needs mTLS to be on.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Says whether proxies insist on mesh TLS, and which versions and ciphers it
              uses. It needs mTLS to be on.
            properties:
              from:
                description: The older form of `rules`.
                items:
                  description: Settings for traffic that the selected proxies receive from certain callers.
                  properties:
                    default:
                      properties:
                        mode:
                          description: >-
                            Permissive also takes plain text, which no permission checks. By default, the
                            mode of the Mesh's CA.
                          type: string
                        tlsCiphers:
                          description: "The suites for TLS 1.2 and older. Only with a top-level `kind: Mesh`."
                          items:
                            type: string
                          type: array
                        tlsVersion:
                          description: "For both ends of a connection, so only with a top-level `kind: Mesh`."
                          properties:
                            max:
                              description: The newest.
                              type: string
                            min:
                              description: The oldest.
                              type: string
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
                items:
                  description: Settings for traffic that the selected proxies receive.
                  properties:
                    default:
                      properties:
                        mode:
                          description: >-
                            Permissive also takes plain text, which no permission checks. By default, the
                            mode of the Mesh's CA.
                          type: string
                        tlsCiphers:
                          description: "The suites for TLS 1.2 and older. Only with a top-level `kind: Mesh`."
                          items:
                            type: string
                          type: array
                        tlsVersion:
                          description: "For both ends of a connection, so only with a top-level `kind: Mesh`."
                          properties:
                            max:
                              description: The newest.
                              type: string
                            min:
                              description: The oldest.
                              type: string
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
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
