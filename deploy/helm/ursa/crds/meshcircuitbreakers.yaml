# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshcircuitbreakers.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshCircuitBreaker
    listKind: MeshCircuitBreakerList
    plural: meshcircuitbreakers
    shortNames:
    - mcb
    singular: meshcircuitbreaker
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
        description: Caps the load on a destination, and takes endpoints that fail out of rotation.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Caps the load on a destination, and takes endpoints that fail out of rotation.
            properties:
              from:
                description: The older form of `rules`.
                items:
                  description: Settings for traffic that the selected proxies receive from certain callers.
                  properties:
                    default:
                      properties:
                        connectionLimits:
                          description: >-
                            What one proxy may have open to one destination at a time. Anything more fails
                            at once.
                          properties:
                            maxConnectionPools:
                              type: integer
                            maxConnections:
                              type: integer
                            maxPendingRequests:
                              description: Requests that wait for a connection.
                              type: integer
                            maxRequests:
                              type: integer
                            maxRetries:
                              type: integer
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        outlierDetection:
                          description: Ejects endpoints by how they answer real traffic.
                          properties:
                            baseEjectionTime:
                              description: How long an endpoint stays out, times the number of its ejections.
                              type: string
                            detectors:
                              properties:
                                failurePercentage:
                                  description: Ejects an endpoint that fails a fixed share of its requests.
                                  properties:
                                    minimumHosts:
                                      description: The fewest endpoints that the destination must have.
                                      type: integer
                                    requestVolume:
                                      description: The fewest requests in an interval for an endpoint to be judged.
                                      type: integer
                                    threshold:
                                      description: The percentage of failures that ejects it.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                gatewayFailures:
                                  description: 502, 503 and 504 answers.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                localOriginFailures:
                                  description: Timeouts, resets and failures to connect. Needs `splitExternalAndLocalErrors`.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                successRate:
                                  description: Ejects an endpoint that succeeds much less often than the others.
                                  properties:
                                    minimumHosts:
                                      description: The fewest endpoints, each with enough requests, to compare.
                                      type: integer
                                    requestVolume:
                                      description: The fewest requests in an interval for an endpoint to be judged.
                                      type: integer
                                    standardDeviationFactor:
                                      description: "How many standard deviations below the mean eject it. Quote a fraction: \"1.9\"."
                                      x-kubernetes-int-or-string: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                totalFailures:
                                  description: Any 5xx answer, and failures to connect unless errors are split.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            disabled:
                              description: Turns off detection that another policy turned on.
                              type: boolean
                            healthyPanicThreshold:
                              description: >-
                                Below this percentage of healthy endpoints, all of them get traffic. 50 by
                                default; 0 turns that off.
                              x-kubernetes-int-or-string: true
                            interval:
                              description: The time between sweeps that eject and restore endpoints.
                              type: string
                            maxEjectionPercent:
                              description: The largest share of endpoints that may be out. 10 by default.
                              type: integer
                            splitExternalAndLocalErrors:
                              description: Counts failures to reach an endpoint apart from the errors that it returns.
                              type: boolean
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
                        connectionLimits:
                          description: >-
                            What one proxy may have open to one destination at a time. Anything more fails
                            at once.
                          properties:
                            maxConnectionPools:
                              type: integer
                            maxConnections:
                              type: integer
                            maxPendingRequests:
                              description: Requests that wait for a connection.
                              type: integer
                            maxRequests:
                              type: integer
                            maxRetries:
                              type: integer
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        outlierDetection:
                          description: Ejects endpoints by how they answer real traffic.
                          properties:
                            baseEjectionTime:
                              description: How long an endpoint stays out, times the number of its ejections.
                              type: string
                            detectors:
                              properties:
                                failurePercentage:
                                  description: Ejects an endpoint that fails a fixed share of its requests.
                                  properties:
                                    minimumHosts:
                                      description: The fewest endpoints that the destination must have.
                                      type: integer
                                    requestVolume:
                                      description: The fewest requests in an interval for an endpoint to be judged.
                                      type: integer
                                    threshold:
                                      description: The percentage of failures that ejects it.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                gatewayFailures:
                                  description: 502, 503 and 504 answers.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                localOriginFailures:
                                  description: Timeouts, resets and failures to connect. Needs `splitExternalAndLocalErrors`.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                successRate:
                                  description: Ejects an endpoint that succeeds much less often than the others.
                                  properties:
                                    minimumHosts:
                                      description: The fewest endpoints, each with enough requests, to compare.
                                      type: integer
                                    requestVolume:
                                      description: The fewest requests in an interval for an endpoint to be judged.
                                      type: integer
                                    standardDeviationFactor:
                                      description: "How many standard deviations below the mean eject it. Quote a fraction: \"1.9\"."
                                      x-kubernetes-int-or-string: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                totalFailures:
                                  description: Any 5xx answer, and failures to connect unless errors are split.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            disabled:
                              description: Turns off detection that another policy turned on.
                              type: boolean
                            healthyPanicThreshold:
                              description: >-
                                Below this percentage of healthy endpoints, all of them get traffic. 50 by
                                default; 0 turns that off.
                              x-kubernetes-int-or-string: true
                            interval:
                              description: The time between sweeps that eject and restore endpoints.
                              type: string
                            maxEjectionPercent:
                              description: The largest share of endpoints that may be out. 10 by default.
                              type: integer
                            splitExternalAndLocalErrors:
                              description: Counts failures to reach an endpoint apart from the errors that it returns.
                              type: boolean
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
              to:
                items:
                  description: Settings for traffic that the selected proxies send.
                  properties:
                    default:
                      properties:
                        connectionLimits:
                          description: >-
                            What one proxy may have open to one destination at a time. Anything more fails
                            at once.
                          properties:
                            maxConnectionPools:
                              type: integer
                            maxConnections:
                              type: integer
                            maxPendingRequests:
                              description: Requests that wait for a connection.
                              type: integer
                            maxRequests:
                              type: integer
                            maxRetries:
                              type: integer
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        outlierDetection:
                          description: Ejects endpoints by how they answer real traffic.
                          properties:
                            baseEjectionTime:
                              description: How long an endpoint stays out, times the number of its ejections.
                              type: string
                            detectors:
                              properties:
                                failurePercentage:
                                  description: Ejects an endpoint that fails a fixed share of its requests.
                                  properties:
                                    minimumHosts:
                                      description: The fewest endpoints that the destination must have.
                                      type: integer
                                    requestVolume:
                                      description: The fewest requests in an interval for an endpoint to be judged.
                                      type: integer
                                    threshold:
                                      description: The percentage of failures that ejects it.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                gatewayFailures:
                                  description: 502, 503 and 504 answers.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                localOriginFailures:
                                  description: Timeouts, resets and failures to connect. Needs `splitExternalAndLocalErrors`.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                successRate:
                                  description: Ejects an endpoint that succeeds much less often than the others.
                                  properties:
                                    minimumHosts:
                                      description: The fewest endpoints, each with enough requests, to compare.
                                      type: integer
                                    requestVolume:
                                      description: The fewest requests in an interval for an endpoint to be judged.
                                      type: integer
                                    standardDeviationFactor:
                                      description: "How many standard deviations below the mean eject it. Quote a fraction: \"1.9\"."
                                      x-kubernetes-int-or-string: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                totalFailures:
                                  description: Any 5xx answer, and failures to connect unless errors are split.
                                  properties:
                                    consecutive:
                                      description: How many in a row eject an endpoint.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            disabled:
                              description: Turns off detection that another policy turned on.
                              type: boolean
                            healthyPanicThreshold:
                              description: >-
                                Below this percentage of healthy endpoints, all of them get traffic. 50 by
                                default; 0 turns that off.
                              x-kubernetes-int-or-string: true
                            interval:
                              description: The time between sweeps that eject and restore endpoints.
                              type: string
                            maxEjectionPercent:
                              description: The largest share of endpoints that may be out. 10 by default.
                              type: integer
                            splitExternalAndLocalErrors:
                              description: Counts failures to reach an endpoint apart from the errors that it returns.
                              type: boolean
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
