# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshtrusts.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshTrust
    listKind: MeshTrustList
    plural: meshtrusts
    shortNames:
    - mtrust
    singular: meshtrust
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.kuma\.io/mesh
      name: Mesh
      type: string
    - jsonPath: .spec.trustDomain
      name: Trust Domain
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The authorities that a mesh's proxies trust for one trust domain.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The authorities that a mesh's proxies trust for one trust domain.
            properties:
              caBundles:
                items:
                  properties:
                    pem:
                      description: The certificates.
                      properties:
                        value:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              origin:
                description: The older place of `status.origin`.
                properties:
                  kri:
                    description: The MeshIdentity that the trust was made for.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              trustDomain:
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
