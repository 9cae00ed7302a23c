# The schemas that values.yaml refers to by name.
port: {type: [integer], minimum: 1, maximum: 65535}
duration: {pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'}
amounts:
  additionalProperties: false
  properties:
    cpu: &amount {type: [string, number], pattern: '^[0-9]*\.?[0-9]+(m|[kMGT]|[KMGT]i)?$'}
    memory: *amount
probe:
  additionalProperties: false
  properties:
    enabled: {type: boolean}
    initialDelaySeconds: &count {type: integer, minimum: 0}
    periodSeconds: *count
    timeoutSeconds: *count
    successThreshold: *count
    failureThreshold: *count
secretVariables:
  type: [array, object]
  items: &variable
    type: object
    required: [Secret, Key, Env]
    additionalProperties: false
    properties: {Secret: {type: string}, Key: {type: string}, Env: {type: string}}
  additionalProperties: *variable
mounts:
  type: [array, object]
  items: &mount
    type: object
    required: [name, mountPath]
    additionalProperties: false
    properties:
      name: {type: string}
      mountPath: {type: string}
      readOnly: {type: boolean}
      values: {type: object, additionalProperties: {type: string}}
  additionalProperties: *mount
meshes:
  items:
    type: object
    required: [name]
    additionalProperties: false
    properties:
      name: {type: string, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
      ingress: &proxy
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean}
          image: {type: object}
          service:
            type: object
            additionalProperties: false
            properties:
              name: {type: string}
              type: {enum: [ClusterIP, NodePort, LoadBalancer, null]}
              port: &port {type: [integer, "null"], minimum: 1, maximum: 65535}
              targetPort: *port
              spec: {type: object}
              labels: {type: object}
              annotations: {type: object}
          deployment:
            type: object
            additionalProperties: false
            properties:
              replicas: *count
              labels: {type: object}
              annotations: {type: object}
              podSpec: {type: object}
          hpa:
            type: object
            additionalProperties: false
            properties:
              enabled: {type: boolean}
              minReplicas: *count
              maxReplicas: *count
              targetCPUUtilizationPercentage: *count
          pdb:
            type: object
            additionalProperties: false
            properties:
              enabled: {type: boolean}
              maxUnavailable: {type: [integer, string]}
      egress: *proxy
