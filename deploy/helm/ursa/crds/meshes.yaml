# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshes.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: Mesh
    listKind: MeshList
    plural: meshes
    shortNames:
    - m
    singular: mesh
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mtls.enabledBackend
      name: mTLS
      type: string
    - jsonPath: .spec.meshServices.mode
      name: MeshServices
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A set of proxies that may talk to each other, with its own certificate
          authority and policies.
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
