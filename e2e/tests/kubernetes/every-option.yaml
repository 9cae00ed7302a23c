# A zone with as much of the chart switched on as a bare API server takes.
nameOverride: kuma
global:
  image: {registry: registry.example.com/mesh, tag: "1.0"}
  imagePullSecrets: [registry]
namespaceAllowList: [shop]
hooks:
  podSecurityContext: {runAsUser: 1000}
controlPlane:
  zone: "123"
  kdsGlobalAddress: grpcs://global.example.com:5685
  kdsToken: {secretName: global}
  config: |
    runtime:
      kubernetes:
        injector:
          sidecarTraffic: {excludeOutboundPorts: [5432]}
          sidecarContainer: {envVars: {GREETING: "a,b:c"}}
  envVars: {URSA_API_SERVER_LIMITS_APPLY_BYTES: 100000000, KUMA_API_SERVER_READ_ONLY: true}
  envVarEntries: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
  secrets:
    mine: {Secret: own, Key: key, Env: OWN}
  extraConfigMaps: [{name: notes, mountPath: /notes, values: {note: "yes"}}]
  extraSecrets:
    extraConfig: {name: own, mountPath: /own}
  extraLabels: {team: "7"}
  tls:
    general: {secretName: own-tls, caSecretName: own-ca}
    apiServer: {secretName: api-tls}
    kdsZoneClient: {create: true, cert: PEM}
  service: {type: NodePort}
  ingress: {enabled: true, hostname: mesh.example.com, ingressClassName: nginx}
  autoscaling: {enabled: true}
  podDisruptionBudget: {enabled: true, maxUnavailable: 25%}
  tolerations: [{operator: Exists}]
  priorityClassName: system-cluster-critical
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app: '{{ include "kuma.name" . }}-control-plane'}
  dns: {config: {searches: [example.com]}}
dataPlane:
  image: {registry: mirror.example.com}
  sidecarContainer:
    resources: {limits: {cpu: 2}}
ingress:
  enabled: true
  replicas: 2
  automountServiceAccountToken: false
  service: {name: door, loadBalancerSourceRanges: [192.0.2.0/24]}
  startupProbe: {enabled: true}
  podDisruptionBudget: {enabled: true}
  topologySpreadConstraints: |
    - {topologyKey: rack, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: kuma-ingress}}}
egress:
  enabled: true
  autoscaling: {enabled: true}
meshes:
  - name: shop
    ingress:
      enabled: true
      service: {name: shop-door, port: 443, spec: {externalTrafficPolicy: Local}}
      hpa: {enabled: true, targetCPUUtilizationPercentage: 50}
      pdb: {enabled: true}
    egress:
      enabled: true
      deployment: {replicas: 3, podSpec: {nodeSelector: {edge: "true"}}}
experimental: {deltaXds: true}
