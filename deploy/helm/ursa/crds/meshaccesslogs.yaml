# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshaccesslogs.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshAccessLog
    listKind: MeshAccessLogList
    plural: meshaccesslogs
    shortNames:
    - mal
    singular: meshaccesslog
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
        description: Logs each HTTP request or TCP connection.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Logs each HTTP request or TCP connection.
            properties:
              from:
                description: The older form of `rules`.
                items:
                  description: Settings for traffic that the selected proxies receive from certain callers.
                  properties:
                    default:
                      properties:
                        backends:
                          description: Where the lines go. Give the field that each one's `type` names.
                          items:
                            properties:
                              file:
                                properties:
                                  format:
                                    description: >-
                                      Format strings take Envoy's `%COMMAND%`s and the `%KUMA_…%` ones. By default
                                      the line suits the protocol.
                                    properties:
                                      json:
                                        description: The fields of a JSON object.
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            value:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      omitEmptyValues:
                                        description: Writes nothing instead of `-` or `null` for a missing value.
                                        type: boolean
                                      plain:
                                        description: The line.
                                        type: string
                                      type:
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  path:
                                    description: A file on the proxy's machine, or `/dev/stdout`. Envoy must be able to open it.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              openTelemetry:
                                properties:
                                  attributes:
                                    description: Attributes of each record. Their values are format strings.
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        value:
                                          type: string
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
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
                                  body:
                                    description: A format string, or an OpenTelemetry `AnyValue` that holds some.
                                    x-kubernetes-preserve-unknown-fields: true
                                  endpoint:
                                    description: "The older form of `backendRef`: a gRPC collector's `HOST:PORT`."
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              tcp:
                                description: Sends lines over a plain TCP connection.
                                properties:
                                  address:
                                    description: "`HOST:PORT`."
                                    type: string
                                  format:
                                    description: >-
                                      Format strings take Envoy's `%COMMAND%`s and the `%KUMA_…%` ones. By default
                                      the line suits the protocol.
                                    properties:
                                      json:
                                        description: The fields of a JSON object.
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            value:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      omitEmptyValues:
                                        description: Writes nothing instead of `-` or `null` for a missing value.
                                        type: boolean
                                      plain:
                                        description: The line.
                                        type: string
                                      type:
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
                description: Each rule adds its backends to those of the others.
                items:
                  description: Settings for traffic that the selected proxies receive.
                  properties:
                    default:
                      properties:
                        backends:
                          description: Where the lines go. Give the field that each one's `type` names.
                          items:
                            properties:
                              file:
                                properties:
                                  format:
                                    description: >-
                                      Format strings take Envoy's `%COMMAND%`s and the `%KUMA_…%` ones. By default
                                      the line suits the protocol.
                                    properties:
                                      json:
                                        description: The fields of a JSON object.
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            value:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      omitEmptyValues:
                                        description: Writes nothing instead of `-` or `null` for a missing value.
                                        type: boolean
                                      plain:
                                        description: The line.
                                        type: string
                                      type:
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  path:
                                    description: A file on the proxy's machine, or `/dev/stdout`. Envoy must be able to open it.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              openTelemetry:
                                properties:
                                  attributes:
                                    description: Attributes of each record. Their values are format strings.
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        value:
                                          type: string
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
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
                                  body:
                                    description: A format string, or an OpenTelemetry `AnyValue` that holds some.
                                    x-kubernetes-preserve-unknown-fields: true
                                  endpoint:
                                    description: "The older form of `backendRef`: a gRPC collector's `HOST:PORT`."
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              tcp:
                                description: Sends lines over a plain TCP connection.
                                properties:
                                  address:
                                    description: "`HOST:PORT`."
                                    type: string
                                  format:
                                    description: >-
                                      Format strings take Envoy's `%COMMAND%`s and the `%KUMA_…%` ones. By default
                                      the line suits the protocol.
                                    properties:
                                      json:
                                        description: The fields of a JSON object.
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            value:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      omitEmptyValues:
                                        description: Writes nothing instead of `-` or `null` for a missing value.
                                        type: boolean
                                      plain:
                                        description: The line.
                                        type: string
                                      type:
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
                        backends:
                          description: Where the lines go. Give the field that each one's `type` names.
                          items:
                            properties:
                              file:
                                properties:
                                  format:
                                    description: >-
                                      Format strings take Envoy's `%COMMAND%`s and the `%KUMA_…%` ones. By default
                                      the line suits the protocol.
                                    properties:
                                      json:
                                        description: The fields of a JSON object.
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            value:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      omitEmptyValues:
                                        description: Writes nothing instead of `-` or `null` for a missing value.
                                        type: boolean
                                      plain:
                                        description: The line.
                                        type: string
                                      type:
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  path:
                                    description: A file on the proxy's machine, or `/dev/stdout`. Envoy must be able to open it.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              openTelemetry:
                                properties:
                                  attributes:
                                    description: Attributes of each record. Their values are format strings.
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        value:
                                          type: string
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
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
                                  body:
                                    description: A format string, or an OpenTelemetry `AnyValue` that holds some.
                                    x-kubernetes-preserve-unknown-fields: true
                                  endpoint:
                                    description: "The older form of `backendRef`: a gRPC collector's `HOST:PORT`."
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              tcp:
                                description: Sends lines over a plain TCP connection.
                                properties:
                                  address:
                                    description: "`HOST:PORT`."
                                    type: string
                                  format:
                                    description: >-
                                      Format strings take Envoy's `%COMMAND%`s and the `%KUMA_…%` ones. By default
                                      the line suits the protocol.
                                    properties:
                                      json:
                                        description: The fields of a JSON object.
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            value:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        type: array
                                      omitEmptyValues:
                                        description: Writes nothing instead of `-` or `null` for a missing value.
                                        type: boolean
                                      plain:
                                        description: The line.
                                        type: string
                                      type:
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
