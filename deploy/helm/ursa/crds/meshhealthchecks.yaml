# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshhealthchecks.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshHealthCheck
    listKind: MeshHealthCheckList
    plural: meshhealthchecks
    shortNames:
    - mhc
    singular: meshhealthcheck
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
          Makes callers probe a destination's endpoints, and send nothing to those that
          fail.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Makes callers probe a destination's endpoints, and send nothing to those that
              fail.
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
                  description: Settings for traffic that the selected proxies send.
                  properties:
                    default:
                      description: >-
                        The probe for the destination's protocol is used. Where that one is disabled,
                        `tcp` takes its place.
                      properties:
                        alwaysLogHealthCheckFailures:
                          description: Logs every failure, not only the first.
                          type: boolean
                        eventLogPath:
                          description: A file on the proxy's machine, for changes of health.
                          type: string
                        failTrafficOnPanic:
                          description: >-
                            Below the panic threshold, fails all traffic instead of sending it to every
                            endpoint.
                          type: boolean
                        grpc:
                          description: Calls the standard gRPC health service.
                          properties:
                            authority:
                              description: The `:authority` header; by default the cluster's name.
                              type: string
                            disabled:
                              type: boolean
                            serviceName:
                              description: The service to ask about.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        healthyPanicThreshold:
                          description: >-
                            The older place of MeshCircuitBreaker's
                            `outlierDetection.healthyPanicThreshold`, which wins over it.
                          x-kubernetes-int-or-string: true
                        healthyThreshold:
                          description: How many successes in a row make it healthy again. 1 by default.
                          type: integer
                        http:
                          description: For HTTP and HTTP/2 destinations.
                          properties:
                            disabled:
                              type: boolean
                            expectedStatuses:
                              description: The statuses that count as healthy. 200 by default.
                              items:
                                type: integer
                              type: array
                            path:
                              description: "`/` by default."
                              type: string
                            requestHeadersToAdd:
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
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        initialJitter:
                          description: The longest random wait before the first probe.
                          type: string
                        interval:
                          description: The time between probes. 1m by default.
                          type: string
                        intervalJitter:
                          description: The longest random wait added to each interval.
                          type: string
                        intervalJitterPercent:
                          description: The same, as a percentage of the interval.
                          type: integer
                        noTrafficInterval:
                          description: The time between probes while the destination has had no traffic. 1m by default.
                          type: string
                        reuseConnection:
                          description: Keeps the connection between probes. True by default.
                          type: boolean
                        tcp:
                          description: With nothing to send or receive, connecting is enough.
                          properties:
                            disabled:
                              type: boolean
                            receive:
                              description: Texts that the answer must hold, in order.
                              items:
                                type: string
                              type: array
                            send:
                              description: Text to send.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        timeout:
                          description: How long a probe may take. 15s by default.
                          type: string
                        unhealthyThreshold:
                          description: How many failures in a row make an endpoint unhealthy. 5 by default.
                          type: integer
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
