# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshtimeouts.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshTimeout
    listKind: MeshTimeoutList
    plural: meshtimeouts
    shortNames:
    - mt
    singular: meshtimeout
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
        description: Limits how long connections and requests may take.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Limits how long connections and requests may take.
            properties:
              from:
                description: The older form of `rules`.
                items:
                  description: Settings for traffic that the selected proxies receive from certain callers.
                  properties:
                    default:
                      description: Zero turns a limit off, except for `connectionTimeout`.
                      properties:
                        connectionTimeout:
                          description: How long opening a connection may take. 5s by default.
                          type: string
                        http:
                          description: Limits for HTTP, HTTP/2 and gRPC.
                          properties:
                            maxConnectionDuration:
                              description: The age at which a connection is drained.
                              type: string
                            maxStreamDuration:
                              description: How long a request may last in all.
                              type: string
                            requestHeadersTimeout:
                              description: How long a request's headers may take to arrive.
                              type: string
                            requestTimeout:
                              description: >-
                                From the end of the request to the end of the response, retries included. 15s
                                by default.
                              type: string
                            streamIdleTimeout:
                              description: How long a request may see no activity. 30m by default.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        idleTimeout:
                          description: How long a connection may stay unused. 1h by default.
                          type: string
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
                      description: Zero turns a limit off, except for `connectionTimeout`.
                      properties:
                        connectionTimeout:
                          description: How long opening a connection may take. 5s by default.
                          type: string
                        http:
                          description: Limits for HTTP, HTTP/2 and gRPC.
                          properties:
                            maxConnectionDuration:
                              description: The age at which a connection is drained.
                              type: string
                            maxStreamDuration:
                              description: How long a request may last in all.
                              type: string
                            requestHeadersTimeout:
                              description: How long a request's headers may take to arrive.
                              type: string
                            requestTimeout:
                              description: >-
                                From the end of the request to the end of the response, retries included. 15s
                                by default.
                              type: string
                            streamIdleTimeout:
                              description: How long a request may see no activity. 30m by default.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        idleTimeout:
                          description: How long a connection may stay unused. 1h by default.
                          type: string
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
                items:
                  description: Settings for traffic that the selected proxies send.
                  properties:
                    default:
                      description: Zero turns a limit off, except for `connectionTimeout`.
                      properties:
                        connectionTimeout:
                          description: How long opening a connection may take. 5s by default.
                          type: string
                        http:
                          description: Limits for HTTP, HTTP/2 and gRPC.
                          properties:
                            maxConnectionDuration:
                              description: The age at which a connection is drained.
                              type: string
                            maxStreamDuration:
                              description: How long a request may last in all.
                              type: string
                            requestHeadersTimeout:
                              description: How long a request's headers may take to arrive.
                              type: string
                            requestTimeout:
                              description: >-
                                From the end of the request to the end of the response, retries included. 15s
                                by default.
                              type: string
                            streamIdleTimeout:
                              description: How long a request may see no activity. 30m by default.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        idleTimeout:
                          description: How long a connection may stay unused. 1h by default.
                          type: string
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
