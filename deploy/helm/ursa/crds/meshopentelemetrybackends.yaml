# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshopentelemetrybackends.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshOpenTelemetryBackend
    listKind: MeshOpenTelemetryBackendList
    plural: meshopentelemetrybackends
    shortNames:
    - motb
    singular: meshopentelemetrybackend
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An OpenTelemetry collector that logs, traces and metrics can be sent to.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: An OpenTelemetry collector that logs, traces and metrics can be sent to.
            properties:
              endpoint:
                properties:
                  address:
                    description: An IP address or a host name; by default the proxy's own machine.
                    type: string
                  path:
                    description: A prefix for the request paths. For HTTP only.
                    type: string
                  port:
                    description: 4317 by default.
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              env:
                description: What the proxy's `OTEL_EXPORTER_OTLP_*` variables may change.
                properties:
                  allowSignalOverrides:
                    description: Whether the variables for a single signal count. True by default.
                    type: boolean
                  mode:
                    description: Whether the variables are read.
                    type: string
                  precedence:
                    description: Which wins when both a variable and a field are set.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              protocol:
                description: gRPC by default.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
