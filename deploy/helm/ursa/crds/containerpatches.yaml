# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: containerpatches.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: ContainerPatch
    listKind: ContainerPatchList
    plural: containerpatches
    singular: containerpatch
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Changes the containers that are injected into the pods that name it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          mesh:
            description: Has no effect.
            type: string
          metadata:
            type: object
          spec:
            properties:
              initPatch:
                description: Changes to the container kuma-init.
                items:
                  properties:
                    from:
                      description: The source of a move or a copy.
                      type: string
                    op:
                      enum:
                      - add
                      - remove
                      - replace
                      - move
                      - copy
                      type: string
                    path:
                      description: A JSON pointer into the container.
                      type: string
                    value:
                      description: JSON, as text.
                      type: string
                  required:
                  - op
                  - path
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              sidecarPatch:
                description: Changes to the container kuma-sidecar.
                items:
                  properties:
                    from:
                      description: The source of a move or a copy.
                      type: string
                    op:
                      enum:
                      - add
                      - remove
                      - replace
                      - move
                      - copy
                      type: string
                    path:
                      description: A JSON pointer into the container.
                      type: string
                    value:
                      description: JSON, as text.
                      type: string
                  required:
                  - op
                  - path
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
