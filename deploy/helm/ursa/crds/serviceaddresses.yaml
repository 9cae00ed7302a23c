# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceaddresses.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: ServiceAddress
    listKind: ServiceAddressList
    plural: serviceaddresses
    singular: serviceaddress
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Where Kubernetes' own DNS sends the callers of a `kuma.io/service`, after which
          it is named.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Where Kubernetes' own DNS sends the callers of a `kuma.io/service`, after which
              it is named.
            properties:
              addresses:
                items:
                  properties:
                    instance:
                      description: For a headless Service, the one pod that has this address.
                      type: string
                    ip:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              port:
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
