# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshservices.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshService
    listKind: MeshServiceList
    plural: meshservices
    shortNames:
    - msvc
    singular: meshservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.kuma\.io/mesh
      name: Mesh
      type: string
    - jsonPath: .metadata.labels.kuma\.io/zone
      name: Zone
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .status.addresses[0].hostname
      name: Hostname
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of Dataplanes in one zone that can be called as one destination.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A set of Dataplanes in one zone that can be called as one destination.
            properties:
              identities:
                description: What callers accept in the endpoints' certificates. The control plane sets it.
                items:
                  properties:
                    type:
                      type: string
                    value:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              ports:
                items:
                  properties:
                    appProtocol:
                      description: What a port speaks.
                      type: string
                    name:
                      description: The name by which a `sectionName` picks this port.
                      type: string
                    port:
                      description: The port that callers dial.
                      type: integer
                    targetPort:
                      description: The inbound that serves it, by number or name; `port` by default.
                      x-kubernetes-int-or-string: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              selector:
                description: Picks the service's Dataplanes. Give one field.
                properties:
                  dataplaneLabels:
                    description: By their labels.
                    properties:
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that a resource must all have. With none, every resource is picked.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  dataplaneRef:
                    description: One, by name.
                    properties:
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  dataplaneTags:
                    additionalProperties:
                      type: string
                    description: By the tags of their inbounds.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              state:
                description: Whether any endpoint is ready. The control plane sets it.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
