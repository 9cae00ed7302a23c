# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshretries.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshRetry
    listKind: MeshRetryList
    plural: meshretries
    shortNames:
    - mr
    singular: meshretry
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
        description: Tries failed connections and requests again.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Tries failed connections and requests again.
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
                      description: The destination's protocol decides which section counts.
                      properties:
                        grpc:
                          properties:
                            backOff:
                              description: The wait between tries, which grows exponentially.
                              properties:
                                baseInterval:
                                  description: The first wait. 25ms by default.
                                  type: string
                                maxInterval:
                                  description: The longest wait. Ten times the first by default.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            numRetries:
                              description: How many times to try again. 1 by default; 0 turns retries off.
                              type: integer
                            perTryTimeout:
                              description: How long each try may take.
                              type: string
                            rateLimitedBackOff:
                              description: Waits as long as the server asks.
                              properties:
                                maxInterval:
                                  description: The longest wait that a header may ask for. 300s by default.
                                  type: string
                                resetHeaders:
                                  description: Response headers that say when to try again; the first that is present counts.
                                  items:
                                    properties:
                                      format:
                                        type: string
                                      name:
                                        description: The header's name, in lower case.
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            retryOn:
                              description: The statuses to retry.
                              items:
                                type: string
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        http:
                          properties:
                            backOff:
                              description: The wait between tries, which grows exponentially.
                              properties:
                                baseInterval:
                                  description: The first wait. 25ms by default.
                                  type: string
                                maxInterval:
                                  description: The longest wait. Ten times the first by default.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            hostSelection:
                              description: Endpoints that a retry avoids.
                              items:
                                properties:
                                  predicate:
                                    type: string
                                  tags:
                                    additionalProperties:
                                      type: string
                                    description: "For OmitHostsWithTags: the tags to avoid."
                                    type: object
                                  updateFrequency:
                                    description: "For OmitPreviousPriorities: how many tries each priority gets."
                                    type: integer
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            hostSelectionMaxAttempts:
                              description: How many times to pick again when the pick is one to avoid.
                              type: integer
                            numRetries:
                              description: How many times to try again. 1 by default; 0 turns retries off.
                              type: integer
                            perTryTimeout:
                              description: How long each try may take.
                              type: string
                            rateLimitedBackOff:
                              description: Waits as long as the server asks.
                              properties:
                                maxInterval:
                                  description: The longest wait that a header may ask for. 300s by default.
                                  type: string
                                resetHeaders:
                                  description: Response headers that say when to try again; the first that is present counts.
                                  items:
                                    properties:
                                      format:
                                        type: string
                                      name:
                                        description: The header's name, in lower case.
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            retriableRequestHeaders:
                              description: Retries only a request that has one of these headers.
                              items:
                                description: A test of one HTTP header.
                                properties:
                                  name:
                                    description: The header's name, in lower case.
                                    type: string
                                  type:
                                    type: string
                                  value:
                                    description: What to compare with. Present and Absent take none.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            retriableResponseHeaders:
                              description: Retries a response that has one of these headers.
                              items:
                                description: A test of one HTTP header.
                                properties:
                                  name:
                                    description: The header's name, in lower case.
                                    type: string
                                  type:
                                    type: string
                                  value:
                                    description: What to compare with. Present and Absent take none.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            retryOn:
                              description: |-
                                What to retry: a status code such as "503"; 5xx, GatewayError, Reset, Retriable4xx, ConnectFailure,
                                EnvoyRatelimited, RefusedStream or Http3PostConnectFailure; or only one method, such as HttpMethodGet.
                              items:
                                type: string
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tcp:
                          properties:
                            maxConnectAttempt:
                              description: How many times to try to connect.
                              type: integer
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
