# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshexternalservices.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshExternalService
    listKind: MeshExternalServiceList
    plural: meshexternalservices
    shortNames:
    - extsvc
    singular: meshexternalservice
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
        description: A destination outside the mesh, reached through the zone's egress.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A destination outside the mesh, reached through the zone's egress.
            properties:
              endpoints:
                description: Where the traffic goes.
                items:
                  properties:
                    address:
                      description: An IP address or a host name.
                      type: string
                    port:
                      type: integer
                    priority:
                      description: Lower numbers get the traffic first; 0 by default.
                      type: integer
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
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
              match:
                description: How workloads call it.
                properties:
                  port:
                    description: The port that workloads dial.
                    type: integer
                  protocol:
                    description: What a port speaks.
                    type: string
                  type:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tls:
                description: TLS from the egress to the endpoints.
                properties:
                  allowRenegotiation:
                    description: Lets the server renegotiate the session.
                    type: boolean
                  enabled:
                    type: boolean
                  verification:
                    properties:
                      caCert:
                        description: The authorities to trust; by default the system's.
                        properties:
                          file:
                            description: A file on the control plane's machine. Only a Mesh's provided CA may use it.
                            type: string
                          inline:
                            description: The content, as base64.
                            type: string
                          inlineString:
                            description: The content, as text.
                            type: string
                          secret:
                            description: The name of a Secret in the same mesh.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      clientCert:
                        description: The certificate to present.
                        properties:
                          file:
                            description: A file on the control plane's machine. Only a Mesh's provided CA may use it.
                            type: string
                          inline:
                            description: The content, as base64.
                            type: string
                          inlineString:
                            description: The content, as text.
                            type: string
                          secret:
                            description: The name of a Secret in the same mesh.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      clientKey:
                        description: The key of `clientCert`.
                        properties:
                          file:
                            description: A file on the control plane's machine. Only a Mesh's provided CA may use it.
                            type: string
                          inline:
                            description: The content, as base64.
                            type: string
                          inlineString:
                            description: The content, as text.
                            type: string
                          secret:
                            description: The name of a Secret in the same mesh.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      mode:
                        description: What is checked in the server's certificate.
                        type: string
                      serverName:
                        description: The SNI to send; by default the endpoint's address.
                        type: string
                      subjectAltNames:
                        description: >-
                          Names of which the server's certificate must have one; by default the
                          endpoint's address.
                        items:
                          properties:
                            type:
                              type: string
                            value:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: The TLS versions to allow.
                    properties:
                      max:
                        description: The newest.
                        type: string
                      min:
                        description: The oldest.
                        type: string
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
