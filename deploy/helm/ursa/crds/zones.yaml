# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zones.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: Zone
    listKind: ZoneList
    plural: zones
    shortNames:
    - z
    singular: zone
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A zone that has joined global.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          mesh:
            type: string
          metadata:
            type: object
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
