//! Every setting of `ursa-cp`. The reference page is generated from this table.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use ipnet::IpNet;
use ursa_k8s::inject::{Amount, IpFamilies, Network, PullPolicy};
use ursa_kds::{global::Exemption, zone::Address};
use ursa_model::{Str, choices};

use super::value::{Secret, ZoneName};

choices! {
    pub enum Mode {
        Zone = "zone",
        Global = "global",
    }

    pub enum Environment {
        Universal = "universal",
        Kubernetes = "kubernetes",
    }

    pub enum StoreType {
        Sqlite = "sqlite",
        Postgres = "postgres",
        Memory = "memory",
        Kubernetes = "kubernetes",
    }

    pub enum PostgresTls {
        Disable = "disable",
        VerifyNone = "verifyNone",
        VerifyCa = "verifyCa",
        VerifyFull = "verifyFull",
    }

    pub enum Anonymous {
        Read = "read",
        None = "none",
        Write = "write",
    }

    pub enum KdsAuth {
        TokenOrLoopback = "token-or-loopback",
        Token = "token",
        None = "none",
    }

    pub enum ProxyAuth {
        DpToken = "dpToken",
        ServiceAccountToken = "serviceAccountToken",
        None = "none",
    }

    pub enum ZoneProxyAuth {
        ZoneToken = "zoneToken",
        ServiceAccountToken = "serviceAccountToken",
        None = "none",
    }

    pub enum LogLevel {
        Info = "info",
        Off = "off",
        Error = "error",
        Warn = "warn",
        Debug = "debug",
    }

    pub enum LogFormat {
        Text = "text",
        Json = "json",
    }
}

choice_values!(Mode Environment StoreType PostgresTls Anonymous KdsAuth ProxyAuth ZoneProxyAuth LogLevel LogFormat);
choice_values!(IpFamilies PullPolicy);

// A variable's name is its path in capitals, unless `as` gives another.
settings! {
    /// Whether this is a zone or the global control plane.
    mode: Mode = "zone", "mode";
    /// Where the proxies run.
    environment: Environment = "universal", "environment";
    /// Where the SQLite database and the generated certificate are kept. `~/.ursa` if empty.
    work_dir: Option<PathBuf> = "", "general.workDir";
    /// The certificate of every TLS port that has none of its own. If empty, a self-signed one is made and kept.
    tls_cert_file: Option<PathBuf> = "", "general.tlsCertFile";
    /// Its key.
    tls_key_file: Option<PathBuf> = "", "general.tlsKeyFile";
    /// More host names and addresses for a certificate that the control plane makes.
    tls_names: Vec<String> = "", "general.tlsNames";
    /// How long a zone waits before its first attempt to reconnect to global.
    first_backoff: Duration = "100ms", "general.resilientComponentBaseBackoff";
    /// The longest that it waits between attempts.
    max_backoff: Duration = "5s", "general.resilientComponentMaxBackoff";
    /// How long a replica that is told to stop goes on serving while `/ready` fails.
    drain_time: ursa_model::Duration = "0s", "general.drainTime";
    /// How much is logged. `--log-level` wins.
    log_level: LogLevel = "info", "log.level";
    /// The form of each line on standard error.
    log_format: LogFormat = "text", "log.format";
    /// The port of `/healthy`, `/ready` and `/metrics`.
    diagnostics_port: u16 = "5680", "diagnostics.serverPort";
    /// The OpenTelemetry collector that gets a trace of each change, over gRPC: `HOST:PORT` or `https://HOST:PORT`.
    tracing_endpoint: Option<String> = "", "tracing.openTelemetry.endpoint" as "TRACING_OPENTELEMETRY_ENDPOINT";
    /// The CA of that collector's certificate; the system's by default.
    tracing_ca_file: Option<PathBuf> = "", "tracing.openTelemetry.caFile" as "TRACING_OPENTELEMETRY_CA_FILE";
    /// Do not create the mesh `default` at start-up.
    skip_mesh_creation: bool = "false", "defaults.skipMeshCreation";
    /// Do not create the default HostnameGenerators at start-up.
    skip_hostname_generators: bool = "false", "defaults.skipHostnameGenerators";

    /// Where resources are kept.
    store_type: StoreType = "sqlite", "store.type";
    /// Let a Mesh that has proxies, or a Zone that is connected, be deleted.
    unsafe_delete: bool = "false", "store.unsafeDelete";
    /// A file of [keys](../security.md#secrets-at-rest) with which SQLite or Postgres keeps secrets encrypted.
    encryption_key_file: Option<PathBuf> = "", "store.encryption.keyFile";
    /// How often the database is checked for lost rows, and synced copies for changes that their sender did not make. `0s` means never.
    drift_check_interval: ursa_model::Duration = "5m", "store.driftCheckInterval";
    /// How many of the latest operators' commits can be shown and [rolled back](../rollouts.md#retention). At least 1.
    history_commits: usize = "10000", "store.historyCommits";
    /// The database file. If empty, `global.db` or `zone-<name>.db` in the work directory.
    sqlite_path: Option<PathBuf> = "", "store.sqlite.path";
    /// On Kubernetes, the namespace of the control plane, its secrets, and what global sends.
    system_namespace: Str = "kuma-system", "store.kubernetes.systemNamespace";
    /// The Postgres server.
    postgres_host: String = "127.0.0.1", "store.postgres.host";
    /// Its port.
    postgres_port: u16 = "15432", "store.postgres.port";
    /// The user to connect as.
    postgres_user: String = "kuma", "store.postgres.user";
    /// That user's password.
    postgres_password: Secret = "kuma", "store.postgres.password";
    /// The database.
    postgres_database: String = "kuma", "store.postgres.dbName";
    /// Whether to use TLS, and how much of the server's certificate to check.
    postgres_tls: PostgresTls = "disable", "store.postgres.tls.mode";
    /// A CA to trust, beside the public ones.
    postgres_ca_file: Option<PathBuf> = "", "store.postgres.tls.caPath" as "STORE_POSTGRES_TLS_ROOT_CERT_PATH";
    /// A client certificate.
    postgres_cert_file: Option<PathBuf> = "", "store.postgres.tls.certPath";
    /// Its key.
    postgres_key_file: Option<PathBuf> = "", "store.postgres.tls.keyPath";

    /// Serve the REST API over plain HTTP.
    http_enabled: bool = "true", "apiServer.http.enabled";
    /// The address on which it listens.
    http_interface: String = "0.0.0.0", "apiServer.http.interface";
    /// Its port.
    http_port: u16 = "5681", "apiServer.http.port";
    /// Serve the REST API over HTTPS.
    https_enabled: bool = "true", "apiServer.https.enabled";
    /// The address on which it listens.
    https_interface: String = "0.0.0.0", "apiServer.https.interface";
    /// Its port.
    https_port: u16 = "5682", "apiServer.https.port";
    /// Its certificate.
    https_cert_file: Option<PathBuf> = "", "apiServer.https.tlsCertFile";
    /// Its key.
    https_key_file: Option<PathBuf> = "", "apiServer.https.tlsKeyFile";
    /// Refuse every write through the REST API.
    read_only: bool = "false", "apiServer.readOnly";
    /// Serve the [web UI](../gui.md) at `/gui`.
    gui_enabled: bool = "true", "apiServer.gui.enabled";
    /// What a caller with no token may do.
    anonymous: Anonymous = "read", "apiServer.authn.anonymous";
    /// Take a caller on loopback for an admin.
    localhost_is_admin: bool = "true", "apiServer.authn.localhostIsAdmin";
    /// Keep a token for the first admin in the GlobalSecret `admin-user-token`.
    bootstrap_admin_token: bool = "true", "apiServer.authn.tokens.bootstrapAdminToken";
    /// A file of [roles](../security.md#roles), which then decide what a user who is no admin may do.
    roles_file: Option<PathBuf> = "", "apiServer.authz.rolesFile";
    /// A file to which the [audit log](../security.md#the-audit-log) is appended, as JSON lines.
    audit_file: Option<PathBuf> = "", "apiServer.audit.file";
    /// The size of one resource, in bytes.
    limit_resource_bytes: usize = "4194304", "apiServer.limits.resourceBytes";
    /// The size of one apply, in bytes.
    limit_apply_bytes: usize = "67108864", "apiServer.limits.applyBytes";
    /// The number of documents in one apply.
    limit_apply_documents: usize = "20000", "apiServer.limits.applyDocuments";
    /// How deep a document may nest.
    limit_nesting_depth: usize = "64", "apiServer.limits.nestingDepth";

    /// The port on which global serves its zones.
    kds_port: u16 = "5685", "multizone.global.kds.grpcPort";
    /// Serve it over TLS.
    kds_tls_enabled: bool = "true", "multizone.global.kds.tlsEnabled";
    /// Its certificate.
    kds_cert_file: Option<PathBuf> = "", "multizone.global.kds.tlsCertFile";
    /// Its key.
    kds_key_file: Option<PathBuf> = "", "multizone.global.kds.tlsKeyFile";
    /// What a zone needs in order to join.
    kds_auth: KdsAuth = "token-or-loopback", "multizone.global.kds.auth";
    /// Zones that may join with no token, each from one range of addresses: `east=10.1.0.0/16`.
    kds_auth_exempt: Vec<Exemption> = "", "multizone.global.kds.authExempt";
    /// How often, at most, a zone's sync counters are written.
    zone_insight_flush_interval: Duration = "10s", "multizone.global.kds.zoneInsightFlushInterval";
    /// How often zones are asked to say that they are alive.
    zone_health_check_interval: Duration = "5m", "multizone.global.kds.zoneHealthCheck.pollInterval";
    /// The port on which global's replicas ask each other. If it is taken, any free one is used.
    replica_port: u16 = "5683", "interCp.server.port";
    /// The address at which the others reach this one. If empty, the machine's first.
    replica_address: Option<String> = "", "interCp.catalog.instanceAddress";

    /// This zone's name.
    zone_name: ZoneName = "default", "multizone.zone.name";
    /// Global's address, such as `grpcs://global.example.com:5685`. If empty, the zone runs alone.
    global_address: Option<Address> = "", "multizone.zone.globalAddress";
    /// Take a policy in a federated zone without the label `kuma.io/origin: zone`.
    origin_label_optional: bool = "false", "multizone.zone.disableOriginLabelValidation";
    /// The CA of global's certificate. If empty, the system's CAs are trusted.
    kds_root_ca_file: Option<PathBuf> = "", "multizone.zone.kds.rootCaFile";
    /// Trust any certificate that global shows.
    kds_skip_verify: bool = "false", "multizone.zone.kds.tlsSkipVerify";
    /// A zone token with the scope `cp`.
    kds_token: Option<Secret> = "", "multizone.zone.kds.token";
    /// A file that holds one. It is read for each connection.
    kds_token_file: Option<PathBuf> = "", "multizone.zone.kds.tokenFile";
    /// How often the other zones' ingresses are probed. One that fails for two intervals is left out. `0s` probes none.
    ingress_probe_interval: ursa_model::Duration = "2s", "multizone.zone.ingressProbeInterval";

    /// The port on which a zone serves bootstrap and xDS.
    dp_server_port: u16 = "5678", "dpServer.port";
    /// Its certificate.
    dp_server_cert_file: Option<PathBuf> = "", "dpServer.tlsCertFile";
    /// Its key.
    dp_server_key_file: Option<PathBuf> = "", "dpServer.tlsKeyFile";
    /// What a sidecar or gateway needs in order to connect. If empty, `serviceAccountToken` on Kubernetes and otherwise `dpToken`.
    proxy_auth: Option<ProxyAuth> = "", "dpServer.authn.dpProxy.type";
    /// What a zone ingress or egress needs. If empty, `serviceAccountToken` on Kubernetes and otherwise `zoneToken`.
    zone_proxy_auth: Option<ZoneProxyAuth> = "", "dpServer.authn.zoneProxy.type";
    /// Let a Dataplane offer only the services that its token lists in the tag `kuma.io/service`.
    tokens_list_services: bool = "false", "dpServer.authn.requireServiceTag";
    /// Make Envoy read its token's file on each connection, so that the token can be replaced while it runs. With
    /// service accounts' tokens it always does.
    reloadable_tokens: bool = "false", "dpServer.authn.enableReloadableTokens";
    /// How many proxies one replica serves. Any more are told to retry.
    max_proxies: usize = "20000", "dpServer.maxProxies";
    /// How many streams may wait for their first configuration at once. Any more are told to retry.
    max_waiting_proxies: usize = "8192", "dpServer.maxWaitingProxies";
    /// How long after a replica comes or goes the others start to move proxies, to even them out. `0s` moves none.
    rebalance_delay: ursa_model::Duration = "30s", "dpServer.rebalanceDelay";
    /// Have sidecars run their inbounds' `serviceProbe`s. Without this, an inbound that has one is never ready.
    hds_enabled: bool = "true", "dpServer.hds.enabled";
    /// How often a sidecar reports what they found.
    hds_interval: Duration = "5s", "dpServer.hds.interval";
    /// The time between checks, where a probe gives none.
    probe_interval: Duration = "1s", "dpServer.hds.checkDefaults.interval" as "DP_SERVER_HDS_CHECK_INTERVAL";
    /// How long one check may take.
    probe_timeout: Duration = "2s", "dpServer.hds.checkDefaults.timeout" as "DP_SERVER_HDS_CHECK_TIMEOUT";
    /// Successes in a row that make an inbound ready.
    probe_healthy_threshold: u16 = "1", "dpServer.hds.checkDefaults.healthyThreshold" as "DP_SERVER_HDS_CHECK_HEALTHY_THRESHOLD";
    /// Failures in a row that make it not ready.
    probe_unhealthy_threshold: u16 = "1", "dpServer.hds.checkDefaults.unhealthyThreshold" as "DP_SERVER_HDS_CHECK_UNHEALTHY_THRESHOLD";
    /// Give delta xDS to proxies that make no choice of their own.
    delta_xds: bool = "false", "experimental.deltaXds";
    /// The host at which Envoy dials xDS. If empty, the one at which the bootstrap was fetched.
    xds_host: String = "", "bootstrapServer.params.xdsHost";
    /// The port at which it does. If 0, `dpServer.port`.
    xds_port: u16 = "0", "bootstrapServer.params.xdsPort";
    /// How long Envoy waits for that connection.
    xds_connect_timeout: Duration = "1s", "bootstrapServer.params.xdsConnectTimeout";
    /// Put Envoy's own admin interface on a socket in the proxy's work directory, out of the workload's reach.
    envoy_admin_unix_socket: bool = "true", "bootstrapServer.params.envoyAdminUnixSocket";
    /// The networks whose clients Envoy treats as internal.
    internal_networks: Vec<IpNet> = "10.0.0.0/8,192.168.0.0/16,172.16.0.0/12,fc00::/7,fd00::/8,127.0.0.1/32,::1/128",
        "ipam.knownInternalCIDRs" as "IPAM_KNOWN_INTERNAL_CIDRS";
    /// The address of Envoy's admin interface when it has no socket.
    envoy_admin_address: String = "127.0.0.1", "bootstrapServer.params.adminAddress";
    /// Its port, for a proxy whose resource names none.
    envoy_admin_port: u16 = "9901", "bootstrapServer.params.adminPort";
    /// How often, at most, a proxy's xDS counters are written.
    status_flush_interval: Duration = "10s", "xdsServer.dataplaneStatusFlushInterval";
    /// How long a proxy that registered itself stays registered after it disconnects.
    deregistration_delay: Duration = "10s", "xdsServer.dataplaneDeregistrationDelay" as "XDS_DATAPLANE_DEREGISTRATION_DELAY";
    /// How long a Dataplane may be offline before it is deleted.
    dataplane_cleanup_age: Duration = "72h", "runtime.universal.dataplaneCleanupAge";
    /// The same, for a ZoneIngress or ZoneEgress.
    zone_proxy_cleanup_age: Duration = "72h", "runtime.universal.zoneResourceCleanupAge";
    /// Prefixes of the tags that an ingress publishes to other zones. If empty, all tags.
    ingress_tag_filters: Vec<Str> = "", "experimental.ingressTagFilters";
    /// How often, at most, a mesh's totals are written.
    mesh_insight_interval: Duration = "1s", "metrics.mesh.minResyncInterval";

    /// `0s` stops the generation of MeshServices. With any other value they follow Dataplanes at once.
    service_generation_interval: ursa_model::Duration = "2s", "meshService.generationInterval";
    /// How long a generated MeshService outlives its last Dataplane.
    service_grace_period: Duration = "1h", "meshService.deletionGracePeriod";
    /// Give a generated MeshService its Dataplanes' labels and tags.
    label_propagation: bool = "false", "meshService.labelPropagation.enabled";
    /// The keys that it is given. If empty, all but those of `kuma.io`.
    propagated_labels: Vec<Str> = "", "meshService.labelPropagation.allowedLabelKeys";
    /// Generate a MeshService for each `kuma.io/workload` label, instead of each `kuma.io/service` tag. Pods get no inbound tags.
    services_by_workload: bool = "false", "experimental.inboundTagsDisabled";
    /// `0s` stops the generation of Workloads. With any other value they follow Dataplanes at once.
    workload_generation_interval: ursa_model::Duration = "2s", "runtime.universal.workload.generationInterval";
    /// The range of MeshServices' virtual addresses.
    service_range: IpNet = "241.0.0.0/8", "ipam.meshService.cidr";
    /// That of MeshExternalServices'.
    external_service_range: IpNet = "242.0.0.0/8", "ipam.meshExternalService.cidr";
    /// That of MeshMultiZoneServices'.
    multi_zone_service_range: IpNet = "243.0.0.0/8", "ipam.meshMultiZoneService.cidr";
    /// Give each `kuma.io/service` tag a virtual address and a host name.
    tag_addresses: bool = "true", "dnsServer.serviceVipEnabled";
    /// The range of those addresses.
    tag_range: IpNet = "240.0.0.0/4", "dnsServer.CIDR" as "DNS_SERVER_CIDR";
    /// The domain of those names.
    tag_domain: Str = "mesh", "dnsServer.domain";
    /// The port at which those services are called.
    tag_port: u16 = "80", "dnsServer.serviceVipPort" as "DNS_SERVICE_SERVICE_VIP_PORT";

    /// The labels that a pod's inbounds take from its node.
    node_labels: Vec<Str> = "topology.kubernetes.io/zone,topology.kubernetes.io/region,kubernetes.io/hostname", "runtime.kubernetes.injector.nodeLabelsToCopy";
    /// A Service whose selector a pod misses only by these labels still counts towards the pod's identity.
    ignored_selector_labels: Vec<Str> = "", "runtime.kubernetes.injector.ignoredServiceSelectorLabels";
    /// The first of these labels that a pod has names its Workload. Otherwise its service account does.
    workload_labels: Vec<Str> = "", "runtime.kubernetes.workloadLabels";

    /// The control plane's Service, at which sidecars reach it.
    service_name: Str = "kuma-control-plane", "runtime.kubernetes.controlPlaneServiceName";
    /// A Secret in the system namespace, in which replicas make and share a CA and the general certificate.
    certificate_secret: Option<String> = "", "runtime.kubernetes.certificateSecret";
    /// A Secret there, to which a control plane on a database copies the admin's token.
    admin_token_secret: Option<String> = "", "runtime.kubernetes.adminTokenSecret";
    /// The name of a mutating and a validating webhook configuration, in which the control plane keeps its CA.
    webhook_configuration: Option<String> = "", "runtime.kubernetes.admissionServer.configuration";

    /// The CA of the control plane's certificate, for sidecars and webhooks. If empty, the certificate is its own CA.
    ca_file: Option<PathBuf> = "", "runtime.kubernetes.injector.caCertFile";
    /// The ContainerPatches that every pod gets, before its own.
    container_patches: Vec<String> = "", "runtime.kubernetes.injector.containerPatches";
    /// Labels that keep a pod from getting a sidecar. The value `*` stands for any.
    injection_exceptions: BTreeMap<String, String> = "openshift.io/build.name:*,openshift.io/deployer-pod-for.name:*", "runtime.kubernetes.injector.exceptions.labels"
        as "RUNTIME_KUBERNETES_EXCEPTIONS_LABELS";
    /// When the kubelet pulls the two injected images.
    pull_policy: PullPolicy = "IfNotPresent", "runtime.kubernetes.injector.imagePullPolicy";
    /// Inject the sidecar as an init container that keeps running, so that it starts first and stops last.
    native_sidecars: bool = "true", "experimental.sidecarContainers";
    /// Have the application wait for a sidecar that is not native.
    wait_for_sidecar: bool = "false", "runtime.kubernetes.injector.sidecarContainer.waitForDataplaneReady";
    /// The sidecar's image.
    sidecar_image: String = "ursa-dp:latest", "runtime.kubernetes.injector.sidecarContainer.image";
    /// Its user, whose traffic is not redirected.
    sidecar_uid: u32 = "5678", "runtime.kubernetes.injector.sidecarContainer.uid";
    /// Its group.
    sidecar_gid: u32 = "5678", "runtime.kubernetes.injector.sidecarContainer.gid"
        as "RUNTIME_KUBERNETES_INJECTOR_SIDECAR_CONTAINER_GUI";
    /// How long its connections get to finish.
    sidecar_drain_time: ursa_model::Duration = "30s", "runtime.kubernetes.injector.sidecarContainer.drainTime";
    /// More variables for it.
    sidecar_variables: BTreeMap<String, String> = "", "runtime.kubernetes.injector.sidecarContainer.envVars";
    /// Have it name Envoy's resources after the resources that they come from.
    sidecar_unified_names: bool = "false", "runtime.kubernetes.injector.unifiedResourceNamingEnabled";
    /// Have it pass OpenTelemetry data on to collectors.
    sidecar_telemetry_relay: bool = "true", "runtime.kubernetes.injector.otelPipeEnabled";
    /// The CPU that the sidecar requests.
    sidecar_cpu_request: Amount = "50m", "runtime.kubernetes.injector.sidecarContainer.resources.requests.cpu"
        as "INJECTOR_SIDECAR_CONTAINER_RESOURCES_REQUESTS_CPU";
    /// The memory.
    sidecar_memory_request: Amount = "64Mi", "runtime.kubernetes.injector.sidecarContainer.resources.requests.memory"
        as "INJECTOR_SIDECAR_CONTAINER_RESOURCES_REQUESTS_MEMORY";
    /// Its CPU limit; 0 for none.
    sidecar_cpu_limit: Amount = "0", "runtime.kubernetes.injector.sidecarContainer.resources.limits.cpu"
        as "INJECTOR_SIDECAR_CONTAINER_RESOURCES_LIMITS_CPU";
    /// Its memory limit.
    sidecar_memory_limit: Amount = "512Mi", "runtime.kubernetes.injector.sidecarContainer.resources.limits.memory"
        as "INJECTOR_SIDECAR_CONTAINER_RESOURCES_LIMITS_MEMORY";
    /// Seconds before the sidecar's first startup probe.
    startup_delay: u16 = "0", "runtime.kubernetes.injector.sidecarContainer.startupProbe.initialDelaySeconds";
    /// Seconds that one may take.
    startup_timeout: u16 = "3", "runtime.kubernetes.injector.sidecarContainer.startupProbe.timeoutSeconds";
    /// Seconds between them.
    startup_period: u16 = "1", "runtime.kubernetes.injector.sidecarContainer.startupProbe.periodSeconds";
    /// Failures in a row that count.
    startup_failures: u16 = "120", "runtime.kubernetes.injector.sidecarContainer.startupProbe.failureThreshold";
    /// Seconds before the sidecar's first readiness probe.
    readiness_delay: u16 = "1", "runtime.kubernetes.injector.sidecarContainer.readinessProbe.initialDelaySeconds";
    /// Seconds that one may take.
    readiness_timeout: u16 = "3", "runtime.kubernetes.injector.sidecarContainer.readinessProbe.timeoutSeconds";
    /// Seconds between them.
    readiness_period: u16 = "5", "runtime.kubernetes.injector.sidecarContainer.readinessProbe.periodSeconds";
    /// Failures in a row that count.
    readiness_failures: u16 = "12", "runtime.kubernetes.injector.sidecarContainer.readinessProbe.failureThreshold";
    /// Successes in a row that count.
    readiness_successes: u16 = "1", "runtime.kubernetes.injector.sidecarContainer.readinessProbe.successThreshold";
    /// Seconds before the sidecar's first liveness probe.
    liveness_delay: u16 = "60", "runtime.kubernetes.injector.sidecarContainer.livenessProbe.initialDelaySeconds";
    /// Seconds that one may take.
    liveness_timeout: u16 = "3", "runtime.kubernetes.injector.sidecarContainer.livenessProbe.timeoutSeconds";
    /// Seconds between them.
    liveness_period: u16 = "5", "runtime.kubernetes.injector.sidecarContainer.livenessProbe.periodSeconds";
    /// Failures in a row that count.
    liveness_failures: u16 = "12", "runtime.kubernetes.injector.sidecarContainer.livenessProbe.failureThreshold";
    /// The image of the init container, which redirects the pod's traffic.
    init_image: String = "ursa-init:latest", "runtime.kubernetes.injector.initContainer.image"
        as "INJECTOR_INIT_CONTAINER_IMAGE";
    /// The CPU that the init container requests.
    init_cpu_request: Amount = "20m", "runtime.kubernetes.injector.initContainer.resources.requests.cpu"
        as "INJECTOR_INIT_CONTAINER_RESOURCES_REQUESTS_CPU";
    /// The memory.
    init_memory_request: Amount = "20M", "runtime.kubernetes.injector.initContainer.resources.requests.memory"
        as "INJECTOR_INIT_CONTAINER_RESOURCES_REQUESTS_MEMORY";
    /// Its CPU limit; 0 for none.
    init_cpu_limit: Amount = "0", "runtime.kubernetes.injector.initContainer.resources.limits.cpu"
        as "INJECTOR_INIT_CONTAINER_RESOURCES_LIMITS_CPU";
    /// Its memory limit.
    init_memory_limit: Amount = "50M", "runtime.kubernetes.injector.initContainer.resources.limits.memory"
        as "INJECTOR_INIT_CONTAINER_RESOURCES_LIMITS_MEMORY";
    /// The IP versions that are redirected.
    ip_families: IpFamilies = "dualstack", "runtime.kubernetes.injector.sidecarContainer.ipFamilyMode";
    /// The port at which Envoy takes a pod's inbound traffic.
    inbound_redirect_port: u16 = "15006", "runtime.kubernetes.injector.sidecarContainer.redirectPortInbound";
    /// That for its outbound traffic.
    outbound_redirect_port: u16 = "15001", "runtime.kubernetes.injector.sidecarContainer.redirectPortOutbound";
    /// A pod's own ports that are not redirected.
    excluded_inbound_ports: Vec<u16> = "", "runtime.kubernetes.injector.sidecarTraffic.excludeInboundPorts"
        as "RUNTIME_KUBERNETES_SIDECAR_TRAFFIC_EXCLUDE_INBOUND_PORTS";
    /// Destination ports that are not.
    excluded_outbound_ports: Vec<u16> = "", "runtime.kubernetes.injector.sidecarTraffic.excludeOutboundPorts"
        as "RUNTIME_KUBERNETES_SIDECAR_TRAFFIC_EXCLUDE_OUTBOUND_PORTS";
    /// Callers' addresses and ranges that are not.
    excluded_inbound_ips: Vec<Network> = "", "runtime.kubernetes.injector.sidecarTraffic.excludeInboundIPs"
        as "RUNTIME_KUBERNETES_SIDECAR_TRAFFIC_EXCLUDE_INBOUND_IPS";
    /// Destination addresses and ranges that are not.
    excluded_outbound_ips: Vec<Network> = "", "runtime.kubernetes.injector.sidecarTraffic.excludeOutboundIPs"
        as "RUNTIME_KUBERNETES_SIDECAR_TRAFFIC_EXCLUDE_OUTBOUND_IPS";
    /// Have the sidecar answer its pod's DNS queries for the mesh's names.
    sidecar_dns: bool = "true", "runtime.kubernetes.injector.builtinDNS.enabled"
        as "RUNTIME_KUBERNETES_INJECTOR_BUILTIN_DNS_ENABLED";
    /// The port at which it does.
    sidecar_dns_port: u16 = "15053", "runtime.kubernetes.injector.builtinDNS.port"
        as "RUNTIME_KUBERNETES_INJECTOR_BUILTIN_DNS_PORT";
    /// Log each query.
    sidecar_dns_logging: bool = "false", "runtime.kubernetes.injector.builtinDNS.logging"
        as "RUNTIME_KUBERNETES_INJECTOR_BUILTIN_DNS_LOGGING";
    /// The port through which the kubelet probes applications; 0 leaves their probes as they are.
    probe_proxy_port: u16 = "9001", "runtime.kubernetes.injector.applicationProbeProxyPort"
        as "RUNTIME_KUBERNETES_APPLICATION_PROBE_PROXY_PORT";
    /// Give sidecars the SPIRE agent's socket, from SPIFFE's CSI driver.
    spire_enabled: bool = "false", "runtime.kubernetes.injector.spire.enabled";
    /// Where that volume is mounted.
    spire_folder: String = "/run/spire/sockets", "runtime.kubernetes.injector.spire.mountPath";
    /// The socket's name in it.
    spire_socket: String = "socket", "runtime.kubernetes.injector.spire.socketFileName";

    /// The port of the webhooks that the Kubernetes API server calls.
    webhook_port: u16 = "5443", "runtime.kubernetes.admissionServer.port";
    /// A folder with their `tls.crt` and `tls.key`. If empty, they use the general certificate.
    webhook_cert_dir: Option<PathBuf> = "", "runtime.kubernetes.admissionServer.certDir";
    /// The Kubernetes user that the control plane runs as, whose writes the webhooks let through.
    service_account_name: Str = "system:serviceaccount:kuma-system:kuma-control-plane", "runtime.kubernetes.serviceAccountName";
    /// More such users.
    allowed_users: Vec<Str> = "", "runtime.kubernetes.allowedUsers";
}

/// Kuma's settings for polling, caching and reporting. Ursa does none of those, so it takes them without a word.
pub(crate) const NEEDLESS: &[&str] = &[
    "dpServer.hds.refreshInterval",
    "coreResources.status.meshIdentityInterval",
    "coreResources.status.meshMultiZoneServiceInterval",
    "coreResources.status.meshOpenTelemetryBackendInterval",
    "coreResources.status.meshServiceInterval",
    "coreResources.status.workloadInterval",
    "ipam.allocationInterval",
    "metrics.mesh.fullResyncInterval",
    "multizone.global.kds.nackBackoff",
    "multizone.global.kds.refreshInterval",
    "multizone.zone.ingressUpdateInterval",
    "multizone.zone.kds.nackBackoff",
    "multizone.zone.kds.refreshInterval",
    "reports.enabled",
    "store.cache.enabled",
    "store.cache.expirationTime",
    "xdsServer.dataplaneConfigurationRefreshInterval",
    "xdsServer.nackBackoff",
];

/// The sections of Kuma's file. An unknown key in one of them is taken for a setting that Ursa lacks.
pub(super) const KUMA_SECTIONS: &str = "access apiServer bootstrapServer coreResources defaults diagnostics dnsServer \
    dpServer eventBus experimental general interCp ipam meshService metrics monitoringAssignmentServer multizone \
    policies proxy reports runtime store tracing xdsServer";
