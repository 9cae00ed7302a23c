# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshzoneaddresses.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshZoneAddress
    listKind: MeshZoneAddressList
    plural: meshzoneaddresses
    shortNames:
    - mza
    singular: meshzoneaddress
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.kuma\.io/mesh
      name: Mesh
      type: string
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Where other zones reach one mesh's ingress in this zone.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Where other zones reach one mesh's ingress in this zone.
            properties:
              address:
                description: An IP address or a host name.
                type: string
              port:
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
