# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servicevips.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: ServiceVip
    listKind: ServiceVipList
    plural: servicevips
    singular: servicevip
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
          Where a zone's transparent proxies call a `kuma.io/service`, after which it is
          named.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Where a zone's transparent proxies call a `kuma.io/service`, after which it is
              named.
            properties:
              hostnames:
                items:
                  type: string
                type: array
              ip:
                type: string
              port:
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
