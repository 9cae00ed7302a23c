## The values of Kuma's chart, with a few more. With none set, this installs a lone zone.
##
## values.schema.json and docs/reference/helm-values.md are generated from this file. A key with a comment is one
## value, of its default's type unless @schema says more: JSON Schema, or the name of one in schemas.yaml.

# What the objects' names start with. `kuma` keeps the names that Kuma's chart gave them.
# @schema {pattern: "^([a-z]([-a-z0-9]{0,30}[a-z0-9])?)?$"}
nameOverride: ""
global:
  image:
    # The registry and path that hold Ursa's images.
    registry: ""
    # Their tag. If empty, the chart's `appVersion`.
    tag: ""
  # The Secrets with which the chart's own pods pull them.
  # @schema {items: {type: string}}
  imagePullSecrets: []
# The only namespaces whose pods can get a sidecar. If empty, all but `kube-system`.
# @schema {items: {type: string}}
namespaceAllowList: []
# Create no ServiceAccount, role or binding.
skipRBAC: false
# Have an upgrade replace the control plane's pods if a Secret that these values name has changed.
restartOnSecretChange: true
installCrdsOnUpgrade:
  # Bring a zone's custom resource definitions up to date before each upgrade, with a Job.
  enabled: true
  # More Secrets with which that Job pulls its image.
  # @schema {items: {type: string}}
  imagePullSecrets: []
# Render no hook, and so no such Job.
noHelmHooks: false
# That Job's `annotations`, `nodeSelector`, `tolerations`, `podSecurityContext` and `containerSecurityContext`, over the control plane's.
hooks: {}

controlPlane:
  # Whether this is a zone or global.
  # @schema {enum: [zone, global]}
  mode: zone
  # Where resources are kept: as custom resources, or with `universal` in Postgres. Global needs `universal`.
  # @schema {enum: [kubernetes, universal]}
  environment: kubernetes
  # The zone's name. It is `default` if empty, but a zone that joins global must have one.
  # @schema {pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$", maxLength: 63}
  zone: ""
  # Global's address, such as `grpcs://global.example.com:5685`. If empty, the zone runs alone.
  # @schema {pattern: "^(grpcs?://[^/ ]+/?)?$"}
  kdsGlobalAddress: ""
  kdsToken:
    # The Secret with the token by which the zone joins global. A new token is used without a restart.
    secretName: ""
    # The token's key in it.
    key: token
  defaults:
    # Do not create the mesh `default`.
    skipMeshCreation: false
  # How much it logs.
  # @schema {enum: ["off", error, warn, info, debug]}
  logLevel: info
  # Settings as the file would have them, or that file's text. They win over the chart's.
  # @schema {type: [object, string]}
  config:
  # Variables, by name. `URSA_*` and `KUMA_*` ones win over `config`.
  # @schema {additionalProperties: {type: [string, number, boolean]}}
  envVars: {}
  # Variables as a container has them, for those with `valueFrom`.
  envVarEntries: []
  # Variables from Secrets, as a list or map of `{Secret, Key, Env}`.
  # @schema secretVariables
  secrets:
  # ConfigMaps to mount, as `{name, mountPath}`. One with `values` is also created.
  # @schema mounts
  extraConfigMaps:
  # Secrets to mount, as `{name, mountPath}`.
  # @schema mounts
  extraSecrets:
  tls:
    general:
      # A Secret with `tls.crt`, `tls.key` and `ca.crt`, for every port. If empty, the control plane makes and keeps one.
      secretName: ""
      # More host names and addresses for a certificate that is made, such as the one at which zones dial global.
      # @schema {items: {type: string, pattern: "^[-A-Za-z0-9.:*]+$"}}
      names: []
      # The Secret with `ca.crt`, if that is another.
      caSecretName: ""
      # That CA in base64, for the webhooks. If empty, the control plane gives it to them.
      caBundle: ""
      certManager:
        # Have cert-manager issue the certificate.
        enabled: false
        # The `name` and `kind` of its issuer, which must fill in `ca.crt`. With no name, the chart adds a CA of its own.
        issuerRef: {name: "", kind: Issuer}
        # More host names for it. Each is a template.
        dnsNames: []
    apiServer:
      # A Secret with `tls.crt` and `tls.key`, for the REST API alone.
      secretName: ""
      # Not supported, so it must be empty: users have tokens.
      clientCertsSecretName: ""
    kdsGlobalServer:
      # A Secret with `tls.crt` and `tls.key`, for global's KDS port alone.
      secretName: ""
      # Create such a Secret from `cert` and `key`.
      create: false
      # The certificate, as PEM.
      cert: ""
      # Its key.
      key: ""
    kdsZoneClient:
      # A Secret whose `ca.crt` the zone checks global by. If empty, the public CAs.
      secretName: ""
      # Create such a Secret from `cert`.
      create: false
      # The CA, as PEM.
      cert: ""
      # Trust any certificate that global shows.
      skipVerify: false
  service:
    # Create the Service through which proxies, webhooks and users reach it.
    enabled: true
    # Its name. If empty, `ursa-control-plane`.
    name: ""
    # Its type.
    # @schema {enum: [ClusterIP, NodePort, LoadBalancer]}
    type: ClusterIP
    # Its annotations.
    annotations: {prometheus.io/scrape: "true", prometheus.io/port: "5680"}
    apiServer:
      http:
        # The REST API's port on each node, if the type is NodePort.
        # @schema port
        nodePort: 30681
      https:
        # The same, for HTTPS.
        # @schema port
        nodePort: 30682
  globalZoneSyncService:
    # On global, create the Service that zones dial.
    enabled: true
    # Its name. If empty, `ursa-global-zone-sync`.
    name: ""
    # Its type.
    # @schema {enum: [ClusterIP, NodePort, LoadBalancer]}
    type: LoadBalancer
    # Its port.
    # @schema port
    port: 5685
    # Its port on each node, if its type is NodePort.
    # @schema port
    nodePort: 30685
    # The address to ask its load balancer for.
    loadBalancerIP: ""
    # The ranges that its load balancer lets in. If empty, all.
    loadBalancerSourceRanges: []
    # Its annotations.
    annotations: {}
    # Its port's `appProtocol`.
    protocol: grpc
  ingress:
    # Add a Kubernetes Ingress for the REST API.
    enabled: false
    # Its class.
    ingressClassName: ""
    # Its host.
    hostname: ""
    # Its path.
    path: /
    # How that path is matched.
    # @schema {enum: [ImplementationSpecific, Prefix, Exact]}
    pathType: ImplementationSpecific
    # The Service's port that it leads to.
    # @schema {enum: [5681, 5682]}
    servicePort: 5681
    # Its `tls` entries.
    tls: []
    # Its annotations.
    annotations: {}
  serviceMonitor:
    # Add a ServiceMonitor, for the Prometheus operator.
    enabled: false
    # Its labels, by which a Prometheus picks it.
    labels: {}
    # Its annotations.
    annotations: {}
  # What becomes of a pod that wants a sidecar while no replica answers: it is refused, or starts outside the mesh.
  # @schema {enum: [Fail, Ignore]}
  injectorFailurePolicy: Fail
  # The pod's port for the webhooks.
  # @schema port
  admissionServerPort: 5443
  # Run on the node's network, for an API server that cannot reach pods.
  hostNetwork: false
  # Create no ClusterRole, but still bind the one called `ursa-control-plane`.
  skipClusterRoleCreation: false
  image:
    # The image's name in the registry.
    repository: ursa-cp
    # Its registry, if not the global one.
    registry: ""
    # Its tag, if not the global one.
    tag: ""
    # When it is pulled.
    # @schema {enum: [IfNotPresent, Always, Never]}
    pullPolicy: IfNotPresent
  # The container's resources.
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 512Mi}
  # How long a new pod must be ready before an old one is stopped, in seconds.
  minReadySeconds: 0
  # The pods' security context.
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  # How many pods run, unless they are autoscaled.
  # @schema {minimum: 0}
  replicas: 1
  autoscaling:
    # Add a HorizontalPodAutoscaler.
    enabled: false
    # The fewest pods that it leaves.
    # @schema {minimum: 1}
    minReplicas: 2
    # The most that it starts.
    # @schema {minimum: 1}
    maxReplicas: 5
    # What it scales by. If empty, 80% of the CPU that is requested.
    metrics: []
    # How quickly it does.
    behavior: {}
  podDisruptionBudget:
    # Add a PodDisruptionBudget.
    enabled: false
    # How many pods may be evicted at once, or what percentage.
    # @schema {type: [integer, string]}
    maxUnavailable: 1
  # The labels of the nodes that the pods run on.
  nodeSelector: {kubernetes.io/os: linux}
  # The taints that they tolerate.
  tolerations: []
  # Their affinity. It is a template.
  affinity: {}
  # How they are spread; a template too. If empty, over nodes and then topology zones, as far as possible.
  # @schema {type: [array, string]}
  topologySpreadConstraints: []
  # Their PriorityClass.
  priorityClassName: ""
  # More labels for its objects and pods.
  extraLabels: {}
  # Annotations for the pods.
  podAnnotations: {}
  # Annotations for the Deployment.
  deploymentAnnotations: {}
  # Annotations for the ServiceAccount.
  serviceAccountAnnotations: {}
  # Mount the service account's token.
  automountServiceAccountToken: true
  # The container's lifecycle hooks. If empty, a pod that is stopped first serves for five more seconds.
  lifecycle: {}
  # How long a pod gets to stop, in seconds.
  terminationGracePeriodSeconds: 30
  # The container's security context.
  containerSecurityContext:
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  dns:
    # The pods' `dnsPolicy`.
    # @schema {enum: ["", ClusterFirst, ClusterFirstWithHostNet, Default, None]}
    policy: ""
    # Their `dnsConfig`.
    config: {}
  # A Deployment has no other.
  # @schema {enum: [Always]}
  restartPolicy: Always
  # Kuma's. It has no effect.
  # @schema {type: [string]}
  logOutputPath:
  # Kuma's. It has no effect.
  # @schema {type: [object]}
  madsServer:
  # Kuma's. It has no effect.
  # @schema {type: [object]}
  runtime:
  # Kuma's. It has no effect.
  # @schema {type: [boolean]}
  supportGatewaySecretsInAllNamespaces:
  # Kuma's. It has no effect.
  # @schema {type: [object]}
  webhooks:

postgres:
  # The server's port. Its host, database, user and password are the variables `URSA_STORE_POSTGRES_*`; see `controlPlane.secrets`.
  # @schema {type: [integer, string], pattern: "^[0-9]{1,5}$", minimum: 1, maximum: 65535}
  port: 5432
  tls:
    # Whether to use TLS, and how much of the server's certificate to check.
    # @schema {enum: [disable, verifyNone, verifyCa, verifyFull]}
    mode: disable
    # A Secret whose `ca.crt` is trusted beside the public CAs.
    caSecretName: ""
    # A Secret with a client's `tls.crt` and `tls.key`.
    secretName: ""
    # Kuma's. It has no effect.
    # @schema {type: [boolean]}
    disableSSLSNI:

dataPlane:
  image:
    # The name of the image of sidecars, the ingress and the egress.
    repository: ursa-dp
    # Its registry, if not the global one.
    registry: ""
    # Its tag, if not the global one.
    tag: ""
    # When it and the init container's are pulled.
    # @schema {enum: [IfNotPresent, Always, Never]}
    pullPolicy: IfNotPresent
  initImage:
    # The name of the init container's image.
    repository: ursa-init
    # Its registry, if not the global one.
    registry: ""
    # Its tag, if not the global one.
    tag: ""
  sidecarContainer:
    resources:
      # What it requests.
      # @schema amounts
      requests: {cpu: 50m, memory: 64Mi}
      # Its limits; 0 for none.
      # @schema amounts
      limits: {cpu: 0, memory: 512Mi}
  initContainer:
    resources:
      # What it requests.
      # @schema amounts
      requests: {cpu: 20m, memory: 20M}
      # Its limits; 0 for none.
      # @schema amounts
      limits: {cpu: 0, memory: 50M}
  # Have sidecars log each DNS query.
  dnsLogging: false
  features:
    # Name Envoy's resources after the resources that they come from.
    unifiedResourceNaming: false
  # Kuma's. It has no effect.
  # @schema {type: [object]}
  validationContainer:

ingress:
  # Run a zone ingress, through which other zones call this one.
  enabled: false
  service:
    # Create the Service.
    enabled: true
    # Its name. If empty, `ursa-ingress`.
    name: ""
    # Its type.
    # @schema {enum: [ClusterIP, NodePort, LoadBalancer]}
    type: LoadBalancer
    # Its port.
    # @schema port
    port: 10001
    # Its port on each node, if its type is NodePort.
    # @schema port
    nodePort:
    # The address to ask its load balancer for.
    loadBalancerIP: ""
    # The ranges that its load balancer lets in. If empty, all.
    loadBalancerSourceRanges: []
    # Its annotations.
    annotations: {}
  # How much it logs.
  # @schema {enum: ["off", error, warn, info, debug]}
  logLevel: info
  # How long connections get to finish when a pod stops.
  # @schema duration
  drainTime: 30s
  # The container's resources. Envoy runs a worker for each CPU of the limit.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: 1000m, memory: 512Mi}
  # Whether there is a startup probe, and its timing.
  # @schema probe
  startupProbe: {enabled: false, periodSeconds: 5, timeoutSeconds: 3, failureThreshold: 60}
  # The same, for readiness.
  # @schema probe
  readinessProbe: {enabled: true, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 3}
  # The same, for liveness.
  # @schema probe
  livenessProbe: {enabled: true, initialDelaySeconds: 60, periodSeconds: 5, timeoutSeconds: 3, failureThreshold: 12}
  # The pods' security context.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 5678
    runAsGroup: 5678
    seccompProfile: {type: RuntimeDefault}
  # An older name for `podAnnotations`.
  annotations: {}
  # How many pods run, unless they are autoscaled.
  # @schema {minimum: 0}
  replicas: 1
  autoscaling:
    # Add a HorizontalPodAutoscaler.
    enabled: false
    # The fewest pods that it leaves.
    # @schema {minimum: 1}
    minReplicas: 2
    # The most that it starts.
    # @schema {minimum: 1}
    maxReplicas: 5
    # What it scales by. If empty, 80% of the CPU that is requested.
    metrics: []
    # How quickly it does.
    behavior: {}
  podDisruptionBudget:
    # Add a PodDisruptionBudget.
    enabled: false
    # How many pods may be evicted at once, or what percentage.
    # @schema {type: [integer, string]}
    maxUnavailable: 1
  # The labels of the nodes that the pods run on.
  nodeSelector: {kubernetes.io/os: linux}
  # The taints that they tolerate.
  tolerations: []
  # Their affinity. It is a template.
  affinity: {}
  # How they are spread; a template too. If empty, over nodes and then topology zones, as far as possible.
  # @schema {type: [array, string]}
  topologySpreadConstraints: []
  # Their PriorityClass.
  priorityClassName: ""
  # More labels for its objects and pods.
  extraLabels: {}
  # Annotations for the pods.
  podAnnotations: {}
  # Annotations for the Deployment.
  deploymentAnnotations: {}
  # Annotations for the ServiceAccount.
  serviceAccountAnnotations: {}
  # Mount the service account's token in the pod. The proxy, which needs one, is otherwise given its own.
  automountServiceAccountToken: true
  # The container's lifecycle hooks.
  lifecycle: {}
  # How long a pod gets to stop, in seconds.
  terminationGracePeriodSeconds: 40
  # The container's security context.
  containerSecurityContext:
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  dns:
    # The pods' `dnsPolicy`.
    # @schema {enum: ["", ClusterFirst, ClusterFirstWithHostNet, Default, None]}
    policy: ""
    # Their `dnsConfig`.
    config: {}
  # A Deployment has no other.
  # @schema {enum: [Always]}
  restartPolicy: Always

egress:
  # Run a zone egress, through which calls leave the zone.
  enabled: false
  service:
    # Create the Service.
    enabled: true
    # Its name. If empty, `ursa-egress`.
    name: ""
    # Its type.
    # @schema {enum: [ClusterIP, NodePort, LoadBalancer]}
    type: ClusterIP
    # Its port.
    # @schema port
    port: 10002
    # Its port on each node, if its type is NodePort.
    # @schema port
    nodePort:
    # The address to ask its load balancer for.
    loadBalancerIP: ""
    # The ranges that its load balancer lets in. If empty, all.
    loadBalancerSourceRanges: []
    # Its annotations.
    annotations: {}
  # How much it logs.
  # @schema {enum: ["off", error, warn, info, debug]}
  logLevel: info
  # How long connections get to finish when a pod stops.
  # @schema duration
  drainTime: 30s
  # The container's resources. Envoy runs a worker for each CPU of the limit.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: 1000m, memory: 512Mi}
  # Whether there is a startup probe, and its timing.
  # @schema probe
  startupProbe: {enabled: false, periodSeconds: 5, timeoutSeconds: 3, failureThreshold: 60}
  # The same, for readiness.
  # @schema probe
  readinessProbe: {enabled: true, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 3}
  # The same, for liveness.
  # @schema probe
  livenessProbe: {enabled: true, initialDelaySeconds: 60, periodSeconds: 5, timeoutSeconds: 3, failureThreshold: 12}
  # The pods' security context.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 5678
    runAsGroup: 5678
    seccompProfile: {type: RuntimeDefault}
  # An older name for `podAnnotations`.
  annotations: {}
  # How many pods run, unless they are autoscaled.
  # @schema {minimum: 0}
  replicas: 1
  autoscaling:
    # Add a HorizontalPodAutoscaler.
    enabled: false
    # The fewest pods that it leaves.
    # @schema {minimum: 1}
    minReplicas: 2
    # The most that it starts.
    # @schema {minimum: 1}
    maxReplicas: 5
    # What it scales by. If empty, 80% of the CPU that is requested.
    metrics: []
    # How quickly it does.
    behavior: {}
  podDisruptionBudget:
    # Add a PodDisruptionBudget.
    enabled: false
    # How many pods may be evicted at once, or what percentage.
    # @schema {type: [integer, string]}
    maxUnavailable: 1
  # The labels of the nodes that the pods run on.
  nodeSelector: {kubernetes.io/os: linux}
  # The taints that they tolerate.
  tolerations: []
  # Their affinity. It is a template.
  affinity: {}
  # How they are spread; a template too. If empty, over nodes and then topology zones, as far as possible.
  # @schema {type: [array, string]}
  topologySpreadConstraints: []
  # Their PriorityClass.
  priorityClassName: ""
  # More labels for its objects and pods.
  extraLabels: {}
  # Annotations for the pods.
  podAnnotations: {}
  # Annotations for the Deployment.
  deploymentAnnotations: {}
  # Annotations for the ServiceAccount.
  serviceAccountAnnotations: {}
  # Mount the service account's token in the pod. The proxy, which needs one, is otherwise given its own.
  automountServiceAccountToken: true
  # The container's lifecycle hooks.
  lifecycle: {}
  # How long a pod gets to stop, in seconds.
  terminationGracePeriodSeconds: 40
  # The container's security context.
  containerSecurityContext:
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  dns:
    # The pods' `dnsPolicy`.
    # @schema {enum: ["", ClusterFirst, ClusterFirstWithHostNet, Default, None]}
    policy: ""
    # Their `dnsConfig`.
    config: {}
  # A Deployment has no other.
  # @schema {enum: [Always]}
  restartPolicy: Always

# Ingresses and egresses that serve one mesh each: `{name, ingress, egress}`. See the guide.
# @schema meshes
meshes: []
# The `service.type`, `port` and `targetPort` of those that give none.
meshZoneProxyDefaults:
  ingress:
    service: {type: LoadBalancer, port: 10001, targetPort: 10001}
  egress:
    service: {type: ClusterIP, port: 10002, targetPort: 10002}
# The image that idles beside the sidecar in their pods.
zoneProxyImage: {registry: registry.k8s.io, repository: pause, tag: "3.10"}

experimental:
  # Give delta xDS to proxies without the annotation `kuma.io/xds-transport-protocol-variant`.
  deltaXds: false
  # Inject native sidecars, which start before the application and stop after it.
  sidecarContainers: true
  # Put Envoy's admin interface on a socket, out of the application's reach.
  envoyAdminUnixSocket: true
  # Select a service's pods by their labels, and give inbounds no tags.
  inboundTagsDisabled: false
  # Not supported, so `enabled` must be false.
  ebpf: {}
  # Kuma's. It has no effect.
  # @schema {type: [boolean]}
  exposeZoneProxyMetrics:
# Not supported, so `enabled` must be false.
cni: {}
# Not supported, so `configMap.enabled` must be false.
transparentProxy: {}
# Kuma's. It has no effect.
# @schema {type: [string]}
fullnameOverride:
# Kuma's. It has no effect.
# @schema {type: [object]}
kubectl:
# Kuma's. It has no effect.
# @schema {type: [object]}
kumactl:
# Kuma's. It has no effect.
# @schema {type: [boolean]}
patchSystemNamespace:
# Kuma's. It has no effect.
# @schema {type: [object]}
plugins:
