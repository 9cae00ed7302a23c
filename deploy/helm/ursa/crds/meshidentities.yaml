# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshidentities.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshIdentity
    listKind: MeshIdentityList
    plural: meshidentities
    shortNames:
    - mid
    singular: meshidentity
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.kuma\.io/mesh
      name: Mesh
      type: string
    - jsonPath: .spec.provider.type
      name: Provider
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Gives Dataplanes a SPIFFE identity, and says who issues their certificates.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Gives Dataplanes a SPIFFE identity, and says who issues their certificates.
            properties:
              provider:
                description: Who issues the certificates. Give the field that `type` names.
                properties:
                  bundled:
                    description: The control plane issues them.
                    properties:
                      autogenerate:
                        properties:
                          enabled:
                            description: Has the control plane generate the authority.
                            type: boolean
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ca:
                        description: Your own authority, instead of `autogenerate`.
                        properties:
                          certificate:
                            description: Where a certificate or a key comes from. Give the field that `type` names.
                            properties:
                              envVar:
                                properties:
                                  name:
                                    description: A variable in the control plane's environment.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              file:
                                properties:
                                  path:
                                    description: An absolute path on the control plane's machine.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              insecureInline:
                                properties:
                                  value:
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              secretRef:
                                properties:
                                  kind:
                                    type: string
                                  name:
                                    description: A Secret in the same mesh.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          privateKey:
                            description: Where a certificate or a key comes from. Give the field that `type` names.
                            properties:
                              envVar:
                                properties:
                                  name:
                                    description: A variable in the control plane's environment.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              file:
                                properties:
                                  path:
                                    description: An absolute path on the control plane's machine.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              insecureInline:
                                properties:
                                  value:
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              secretRef:
                                properties:
                                  kind:
                                    type: string
                                  name:
                                    description: A Secret in the same mesh.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      certificateParameters:
                        properties:
                          expiry:
                            description: How long a certificate is valid. 24 hours by default.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      insecureAllowSelfSigned:
                        description: Accepts an authority that signed itself.
                        type: boolean
                      meshTrustCreation:
                        description: Whether a MeshTrust is made for the authority. Enabled by default.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  extension:
                    description: A plugin issues them.
                    properties:
                      config:
                        x-kubernetes-preserve-unknown-fields: true
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spire:
                    description: A SPIRE agent beside each proxy issues them.
                    properties:
                      agent:
                        properties:
                          timeout:
                            description: How long a proxy may take to connect to the agent.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              selector:
                properties:
                  dataplane:
                    description: Picks the Dataplanes. Without it, none is picked.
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
              spiffeID:
                description: Templates for the two parts of the ID.
                properties:
                  path:
                    description: By default the service account on Kubernetes, and the workload elsewhere.
                    type: string
                  trustDomain:
                    description: "`{{ .Mesh }}.{{ .Zone }}.mesh.local` by default."
                    type: string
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
