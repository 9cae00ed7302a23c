# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshmultizoneservices.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshMultiZoneService
    listKind: MeshMultiZoneServiceList
    plural: meshmultizoneservices
    shortNames:
    - mzsvc
    singular: meshmultizoneservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.kuma\.io/mesh
      name: Mesh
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
        description: MeshServices of several zones that can be called as one destination.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: MeshServices of several zones that can be called as one destination.
            properties:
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
                      description: The port that callers dial, which the MeshServices must have too.
                      type: integer
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              selector:
                properties:
                  meshService:
                    description: Picks the MeshServices.
                    properties:
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that a resource must all have. With none, every resource is picked.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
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
