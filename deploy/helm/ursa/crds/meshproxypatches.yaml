# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshproxypatches.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshProxyPatch
    listKind: MeshProxyPatchList
    plural: meshproxypatches
    shortNames:
    - mpp
    singular: meshproxypatch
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
        description: Edits the Envoy configuration that all other policies have made.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Edits the Envoy configuration that all other policies have made.
            properties:
              default:
                properties:
                  appendModifications:
                    description: The lists of all policies are joined, and applied in order.
                    items:
                      description: Give one field.
                      properties:
                        cluster:
                          properties:
                            jsonPatches:
                              description: For Patch, instead of `value`.
                              items:
                                description: >-
                                  A step of RFC 6902. `add` makes missing parents, and `remove` lets a missing
                                  path pass.
                                properties:
                                  from:
                                    description: For move and copy.
                                    type: string
                                  op:
                                    type: string
                                  path:
                                    description: >-
                                      A JSON pointer, with field names in camel case. A negative index counts from
                                      the end.
                                    type: string
                                  value:
                                    description: For add and replace.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            match:
                              description: What to change; everything by default.
                              properties:
                                name:
                                  type: string
                                origin:
                                  description: What made it, such as inbound, outbound or transparent.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            operation:
                              type: string
                            value:
                              description: "Envoy YAML: what to add, or the fields to merge in. Lists are appended to."
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        httpFilter:
                          properties:
                            jsonPatches:
                              description: For Patch, instead of `value`. Paths start inside the filter's `typedConfig`.
                              items:
                                description: >-
                                  A step of RFC 6902. `add` makes missing parents, and `remove` lets a missing
                                  path pass.
                                properties:
                                  from:
                                    description: For move and copy.
                                    type: string
                                  op:
                                    type: string
                                  path:
                                    description: >-
                                      A JSON pointer, with field names in camel case. A negative index counts from
                                      the end.
                                    type: string
                                  value:
                                    description: For add and replace.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            match:
                              description: What to change; everything by default.
                              properties:
                                listenerName:
                                  type: string
                                listenerTags:
                                  additionalProperties:
                                    type: string
                                  description: Tags of the inbound or outbound that the listener serves.
                                  type: object
                                name:
                                  description: The filter to patch or remove, or to add the new one beside.
                                  type: string
                                origin:
                                  description: What made the listener, such as inbound, outbound or transparent.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            operation:
                              type: string
                            value:
                              description: "Envoy YAML: the filter to add, or one whose `typedConfig` is merged in."
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        listener:
                          properties:
                            jsonPatches:
                              description: For Patch, instead of `value`.
                              items:
                                description: >-
                                  A step of RFC 6902. `add` makes missing parents, and `remove` lets a missing
                                  path pass.
                                properties:
                                  from:
                                    description: For move and copy.
                                    type: string
                                  op:
                                    type: string
                                  path:
                                    description: >-
                                      A JSON pointer, with field names in camel case. A negative index counts from
                                      the end.
                                    type: string
                                  value:
                                    description: For add and replace.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            match:
                              description: What to change; everything by default.
                              properties:
                                name:
                                  type: string
                                origin:
                                  description: What made it, such as inbound, outbound or transparent.
                                  type: string
                                tags:
                                  additionalProperties:
                                    type: string
                                  description: Tags of the inbound or outbound that it serves.
                                  type: object
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            operation:
                              type: string
                            value:
                              description: "Envoy YAML: what to add, or the fields to merge in. Lists are appended to."
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        networkFilter:
                          properties:
                            jsonPatches:
                              description: For Patch, instead of `value`. Paths start inside the filter's `typedConfig`.
                              items:
                                description: >-
                                  A step of RFC 6902. `add` makes missing parents, and `remove` lets a missing
                                  path pass.
                                properties:
                                  from:
                                    description: For move and copy.
                                    type: string
                                  op:
                                    type: string
                                  path:
                                    description: >-
                                      A JSON pointer, with field names in camel case. A negative index counts from
                                      the end.
                                    type: string
                                  value:
                                    description: For add and replace.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            match:
                              description: What to change; everything by default.
                              properties:
                                listenerName:
                                  type: string
                                listenerTags:
                                  additionalProperties:
                                    type: string
                                  description: Tags of the inbound or outbound that the listener serves.
                                  type: object
                                name:
                                  description: The filter to patch or remove, or to add the new one beside.
                                  type: string
                                origin:
                                  description: What made the listener, such as inbound, outbound or transparent.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            operation:
                              type: string
                            value:
                              description: "Envoy YAML: the filter to add, or one whose `typedConfig` is merged in."
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        virtualHost:
                          properties:
                            jsonPatches:
                              description: For Patch, instead of `value`.
                              items:
                                description: >-
                                  A step of RFC 6902. `add` makes missing parents, and `remove` lets a missing
                                  path pass.
                                properties:
                                  from:
                                    description: For move and copy.
                                    type: string
                                  op:
                                    type: string
                                  path:
                                    description: >-
                                      A JSON pointer, with field names in camel case. A negative index counts from
                                      the end.
                                    type: string
                                  value:
                                    description: For add and replace.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            match:
                              description: What to change; everything by default.
                              properties:
                                name:
                                  type: string
                                origin:
                                  description: What made the listener, such as inbound, outbound or transparent.
                                  type: string
                                routeConfigurationName:
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            operation:
                              type: string
                            value:
                              description: "Envoy YAML: what to add, or the fields to merge in. Lists are appended to."
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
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
