# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostnamegenerators.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: HostnameGenerator
    listKind: HostnameGeneratorList
    plural: hostnamegenerators
    shortNames:
    - hg
    singular: hostnamegenerator
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template
      name: Template
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Gives host names to services.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Gives host names to services.
            properties:
              extension:
                description: Hands a resource to a plugin.
                properties:
                  config:
                    description: Settings that only the plugin reads.
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: The plugin's name.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              selector:
                description: Picks the services to name. Give one field.
                properties:
                  meshExternalService:
                    description: Picks resources by their labels.
                    properties:
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that a resource must all have. With none, every resource is picked.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  meshMultiZoneService:
                    description: Picks resources by their labels.
                    properties:
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that a resource must all have. With none, every resource is picked.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  meshService:
                    description: Picks resources by their labels.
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
              template:
                description: >-
                  The name, with `{{ .DisplayName }}`, `.Name`, `.Namespace`, `.Mesh`, `.Zone` or
                  `{{ label "key" }}` in it.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
