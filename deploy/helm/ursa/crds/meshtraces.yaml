# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshtraces.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshTrace
    listKind: MeshTraceList
    plural: meshtraces
    shortNames:
    - mtr
    singular: meshtrace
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
          Makes proxies report a span for each HTTP request. Applications must pass the
          trace headers on.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Makes proxies report a span for each HTTP request. Applications must pass the
              trace headers on.
            properties:
              default:
                properties:
                  backends:
                    description: Where the spans go. An empty list turns tracing off.
                    items:
                      description: Give the field that `type` names.
                      properties:
                        datadog:
                          properties:
                            splitService:
                              description: Reports each direction and destination as a service of its own.
                              type: boolean
                            url:
                              description: The agent, as `http://HOST:PORT`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        openTelemetry:
                          properties:
                            backendRef:
                              description: Picks a MeshOpenTelemetryBackend in the same mesh.
                              properties:
                                kind:
                                  type: string
                                labels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    Labels that it must have, such as `kuma.io/display-name`. Of several, the
                                    oldest is taken.
                                  type: object
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            endpoint:
                              description: "The older form of `backendRef`: a gRPC collector's `HOST:PORT`."
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          type: string
                        zipkin:
                          properties:
                            apiVersion:
                              type: string
                            sharedSpanContext:
                              description: Gives the client's span and the server's one ID.
                              type: boolean
                            traceId128bit:
                              description: Makes trace IDs 128 bits long instead of 64.
                              type: boolean
                            url:
                              description: Where spans are posted. Over https, the server's certificate is not checked.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  sampling:
                    description: "Percentages, each 100 by default. Quote a fraction: \"0.1\"."
                    properties:
                      client:
                        description: The share of requests with an `x-client-trace-id` header that is traced.
                        x-kubernetes-int-or-string: true
                      overall:
                        description: The share that is kept after all other sampling.
                        x-kubernetes-int-or-string: true
                      random:
                        description: The share of other requests that is traced.
                        x-kubernetes-int-or-string: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  tags:
                    description: Tags for each span.
                    items:
                      description: Give `literal` or `header`.
                      properties:
                        header:
                          description: Takes the value from the request.
                          properties:
                            default:
                              description: The value when the header is missing.
                              type: string
                            name:
                              description: The header's name.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        literal:
                          description: A fixed value.
                          type: string
                        name:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
