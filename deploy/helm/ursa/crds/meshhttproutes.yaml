# Generated from the kind's descriptor. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: meshhttproutes.kuma.io
spec:
  group: kuma.io
  names:
    categories:
    - kuma
    kind: MeshHTTPRoute
    listKind: MeshHTTPRouteList
    plural: meshhttproutes
    shortNames:
    - mhttpr
    singular: meshhttproute
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.kuma\.io/mesh
      name: Mesh
      type: string
    - jsonPath: .metadata.labels.kuma\.io/policy-role
      name: Role
      type: string
    - jsonPath: .spec.targetRef.kind
      name: TargetRef Kind
      type: string
    - jsonPath: .spec.targetRef.name
      name: TargetRef Name
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Rejected
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Sends HTTP requests to other destinations, or changes them, by their path,
          method, headers and query.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Sends HTTP requests to other destinations, or changes them, by their path,
              method, headers and query.
            properties:
              targetRef:
                description: The callers that it configures; the whole mesh by default.
                properties:
                  kind:
                    description: What sort of thing is picked.
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels that the resource must have, instead of a name.
                    type: object
                  mesh:
                    description: The mesh of the resource, for a reference across meshes.
                    type: string
                  name:
                    description: The name of the resource, or a `kuma.io/service` value.
                    type: string
                  namespace:
                    description: The namespace of the named resource; by default the policy's own.
                    type: string
                  proxyTypes:
                    description: Limits the pick to sidecars or to gateways.
                    items:
                      description: The part that a Dataplane plays.
                      type: string
                    type: array
                  sectionName:
                    description: One port of the resource, by name or number.
                    type: string
                  tags:
                    additionalProperties:
                      type: string
                    description: Tags that an inbound must have, for MeshSubset and MeshServiceSubset.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              to:
                items:
                  properties:
                    hostnames:
                      description: "Has no effect: only a builtin gateway routes by host name."
                      items:
                        type: string
                      type: array
                    rules:
                      description: Rules with equal `matches` are merged across policies.
                      items:
                        properties:
                          default:
                            properties:
                              backendRefs:
                                description: Where the requests go; by default to the destination that they were sent to.
                                items:
                                  description: A destination for traffic.
                                  properties:
                                    kind:
                                      description: What sort of thing is picked.
                                      type: string
                                    labels:
                                      additionalProperties:
                                        type: string
                                      description: Labels that the resource must have, instead of a name.
                                      type: object
                                    mesh:
                                      description: The mesh of the resource, for a reference across meshes.
                                      type: string
                                    name:
                                      description: The name of the resource, or a `kuma.io/service` value.
                                      type: string
                                    namespace:
                                      description: The namespace of the named resource; by default the policy's own.
                                      type: string
                                    port:
                                      description: The port of a service resource.
                                      type: integer
                                    proxyTypes:
                                      description: Limits the pick to sidecars or to gateways.
                                      items:
                                        description: The part that a Dataplane plays.
                                        type: string
                                      type: array
                                    sectionName:
                                      description: One port of the resource, by name or number.
                                      type: string
                                    tags:
                                      additionalProperties:
                                        type: string
                                      description: Tags that an inbound must have, for MeshSubset and MeshServiceSubset.
                                      type: object
                                    weight:
                                      description: Its share of the traffic, against the other backends' weights.
                                      type: integer
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                type: array
                              filters:
                                description: Changes to the request or the response, in order.
                                items:
                                  description: Give the field that `type` names.
                                  properties:
                                    requestHeaderModifier:
                                      description: One header may appear only once in all three lists.
                                      properties:
                                        add:
                                          description: Headers to add beside any that are there.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        remove:
                                          description: Names of headers to remove.
                                          items:
                                            type: string
                                          type: array
                                        set:
                                          description: Headers to overwrite.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    requestMirror:
                                      description: Sends a copy of the request elsewhere, and ignores the answer.
                                      properties:
                                        backendRef:
                                          description: A destination for traffic.
                                          properties:
                                            kind:
                                              description: What sort of thing is picked.
                                              type: string
                                            labels:
                                              additionalProperties:
                                                type: string
                                              description: Labels that the resource must have, instead of a name.
                                              type: object
                                            mesh:
                                              description: The mesh of the resource, for a reference across meshes.
                                              type: string
                                            name:
                                              description: The name of the resource, or a `kuma.io/service` value.
                                              type: string
                                            namespace:
                                              description: The namespace of the named resource; by default the policy's own.
                                              type: string
                                            port:
                                              description: The port of a service resource.
                                              type: integer
                                            proxyTypes:
                                              description: Limits the pick to sidecars or to gateways.
                                              items:
                                                description: The part that a Dataplane plays.
                                                type: string
                                              type: array
                                            sectionName:
                                              description: One port of the resource, by name or number.
                                              type: string
                                            tags:
                                              additionalProperties:
                                                type: string
                                              description: Tags that an inbound must have, for MeshSubset and MeshServiceSubset.
                                              type: object
                                            weight:
                                              description: Its share of the traffic, against the other backends' weights.
                                              type: integer
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        percentage:
                                          description: "The share of requests to copy; all by default. Quote a fraction: \"0.5\"."
                                          x-kubernetes-int-or-string: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    requestRedirect:
                                      description: Answers with a redirect. Parts of the URL that are not given are kept.
                                      properties:
                                        hostname:
                                          type: string
                                        path:
                                          description: Give the field that `type` names.
                                          properties:
                                            replaceFullPath:
                                              description: The new path.
                                              type: string
                                            replacePrefixMatch:
                                              description: What replaces the prefix that the rule matched.
                                              type: string
                                            type:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        port:
                                          type: integer
                                        scheme:
                                          type: string
                                        statusCode:
                                          type: integer
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    responseHeaderModifier:
                                      description: One header may appear only once in all three lists.
                                      properties:
                                        add:
                                          description: Headers to add beside any that are there.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        remove:
                                          description: Names of headers to remove.
                                          items:
                                            type: string
                                          type: array
                                        set:
                                          description: Headers to overwrite.
                                          items:
                                            properties:
                                              name:
                                                description: The header's name, in lower case.
                                                type: string
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type:
                                      type: string
                                    urlRewrite:
                                      description: Changes the URL before the request is sent on.
                                      properties:
                                        hostToBackendHostname:
                                          description: Sets the Host header to the backend's host name. Only a builtin gateway can.
                                          type: boolean
                                        hostname:
                                          description: The new Host header.
                                          type: string
                                        path:
                                          description: Give the field that `type` names.
                                          properties:
                                            replaceFullPath:
                                              description: The new path.
                                              type: string
                                            replacePrefixMatch:
                                              description: What replaces the prefix that the rule matched.
                                              type: string
                                            type:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          matches:
                            description: A request must fit one of these.
                            items:
                              description: A request must fit every field that is given.
                              properties:
                                headers:
                                  items:
                                    description: A test of one HTTP header.
                                    properties:
                                      name:
                                        description: The header's name, in lower case.
                                        type: string
                                      type:
                                        type: string
                                      value:
                                        description: What to compare with. Present and Absent take none.
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                method:
                                  type: string
                                path:
                                  properties:
                                    type:
                                      type: string
                                    value:
                                      description: "A prefix fits whole segments: `/v1` fits `/v1/cart` but not `/v12`."
                                      type: string
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                queryParams:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      type:
                                        type: string
                                      value:
                                        type: string
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    targetRef:
                      description: The destination whose requests are routed.
                      properties:
                        kind:
                          description: What sort of thing is picked.
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels that the resource must have, instead of a name.
                          type: object
                        mesh:
                          description: The mesh of the resource, for a reference across meshes.
                          type: string
                        name:
                          description: The name of the resource, or a `kuma.io/service` value.
                          type: string
                        namespace:
                          description: The namespace of the named resource; by default the policy's own.
                          type: string
                        proxyTypes:
                          description: Limits the pick to sidecars or to gateways.
                          items:
                            description: The part that a Dataplane plays.
                            type: string
                          type: array
                        sectionName:
                          description: One port of the resource, by name or number.
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Tags that an inbound must have, for MeshSubset and MeshServiceSubset.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
