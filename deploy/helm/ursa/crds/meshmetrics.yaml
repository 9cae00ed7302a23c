# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshmetrics.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshMetric
    listKind: MeshMetricList
    plural: meshmetrics
    shortNames:
    - mm
    singular: meshmetric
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
          Merges each proxy's metrics with its applications', and serves them to
          Prometheus or pushes them to a collector.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Merges each proxy's metrics with its applications', and serves them to
              Prometheus or pushes them to a collector.
            properties:
              default:
                properties:
                  applications:
                    description: Prometheus pages to merge in.
                    items:
                      properties:
                        address:
                          description: The proxy's own address by default.
                          type: string
                        name:
                          description: Names it in `ursa-dp`'s log.
                          type: string
                        path:
                          type: string
                        port:
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  backends:
                    description: Where the metrics go. With none, nothing is collected.
                    items:
                      description: Give the field that `type` names.
                      properties:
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
                            refreshInterval:
                              description: The time between pushes. 1m by default.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        prometheus:
                          description: A page on the proxy's address.
                          properties:
                            clientId:
                              description: Names the listener, and the Prometheus whose service discovery lists the page.
                              type: string
                            path:
                              type: string
                            port:
                              description: A proxy that already listens on this port serves no page.
                              type: integer
                            tls:
                              properties:
                                mode:
                                  description: |-
                                    ProvidedTLS uses `ursa-dp --metrics-cert-path`, and ActiveMTLSBackend takes only callers with a mesh
                                    certificate. A proxy that has no such certificate serves no page.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  sidecar:
                    description: Which of Envoy's metrics are kept.
                    properties:
                      includeUnused:
                        description: Also keeps those that have never changed.
                        type: boolean
                      profiles:
                        description: The profiles come first, then `exclude`, then `include`.
                        properties:
                          appendProfiles:
                            description: Sets of metrics; Basic by default. The lists of all policies are joined.
                            items:
                              properties:
                                name:
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          exclude:
                            items:
                              description: Picks metrics by their Prometheus names.
                              properties:
                                match:
                                  type: string
                                type:
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          include:
                            items:
                              description: Picks metrics by their Prometheus names.
                              properties:
                                match:
                                  type: string
                                type:
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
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
