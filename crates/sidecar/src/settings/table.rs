//! Every setting, with its flag, its variable and its place in the config file.

pub struct Setting {
    /// Follows `URSA_` or `KUMA_`.
    pub variable: &'static str,
    /// Empty for none.
    pub flag: &'static str,
    pub path: &'static str,
    pub default: &'static str,
    pub help: &'static str,
}

macro_rules! settings {
    ($($name:ident = $variable:literal, $flag:literal, $path:literal, $default:literal, $help:literal;)*) => {
        $(pub const $name: &Setting =
            &Setting { variable: $variable, flag: $flag, path: $path, default: $default, help: $help };)*
        pub const ALL: &[&Setting] = &[$($name),*];
    };
}
pub(crate) use settings;

settings! {
    URL = "CONTROL_PLANE_URL", "cp-address", "controlPlane.url", "https://localhost:5678",
        "The zone's address for proxies";
    CA_CERT = "CONTROL_PLANE_CA_CERT", "", "controlPlane.caCert", "",
        "The CA of the zone's certificate, as PEM";
    CA_CERT_FILE = "CONTROL_PLANE_CA_CERT_FILE", "ca-cert-file", "controlPlane.caCertFile", "",
        "A file with the CA of the zone's certificate";
    SKIP_VERIFY = "CONTROL_PLANE_TLS_SKIP_VERIFY", "skip-verify", "controlPlane.tlsSkipVerify", "false",
        "Trust whichever server answers the bootstrap request";
    RETRY_BACKOFF = "CONTROL_PLANE_RETRY_BACKOFF", "", "controlPlane.retry.backoff", "3s",
        "The longest pause between bootstrap requests";
    RETRY_FOR = "CONTROL_PLANE_RETRY_MAX_DURATION", "", "controlPlane.retry.maxDuration", "5m",
        "How long to keep asking for the bootstrap";
    NAME = "DATAPLANE_NAME", "name", "dataplane.name", "",
        "The name of a proxy resource that already exists; in a pod, $POD_NAME.$POD_NAMESPACE";
    MESH = "DATAPLANE_MESH", "mesh", "dataplane.mesh", "",
        "The mesh of that Dataplane, if not `default`";
    PROXY_TYPE = "DATAPLANE_PROXY_TYPE", "proxy-type", "dataplane.proxyType", "",
        "dataplane, ingress or egress; by default what the resource is, or dataplane";
    DRAIN_TIME = "DATAPLANE_DRAIN_TIME", "drain-time", "dataplane.drainTime", "30s",
        "How long connections get to finish, on stopping and when a listener changes";
    READINESS_PORT = "READINESS_PORT", "", "dataplane.readinessPort", "9902",
        "The port that serves /ready; 0 for none";
    READINESS_ADDRESS = "READINESS_ADDRESS", "", "dataplane.readinessAddress", "127.0.0.1",
        "The address that serves /ready; in a pod, every address";
    RESOURCE = "DATAPLANE_RUNTIME_RESOURCE", "dataplane", "dataplaneRuntime.resource", "",
        "The proxy's resource, which exists for as long as the proxy is connected";
    RESOURCE_FILE = "DATAPLANE_RUNTIME_RESOURCE_PATH", "dataplane-file", "dataplaneRuntime.resourcePath", "",
        "A file with that resource, or - for standard input";
    TOKEN = "DATAPLANE_RUNTIME_TOKEN", "dataplane-token", "dataplaneRuntime.dataplaneToken", "",
        "The proxy's token. Other users can see flags, so prefer a file";
    TOKEN_FILE = "DATAPLANE_RUNTIME_TOKEN_PATH", "dataplane-token-file", "dataplaneRuntime.dataplaneTokenPath", "",
        "A file with the proxy's token";
    BINARY = "DATAPLANE_RUNTIME_BINARY_PATH", "binary-path", "dataplaneRuntime.binaryPath", "envoy",
        "Envoy's path, or a name to find beside this program or on PATH";
    WORK_DIR = "DATAPLANE_RUNTIME_WORK_DIR", "work-dir", "dataplaneRuntime.workDir", "",
        "Where the bootstrap and sockets go; by default a temporary directory";
    CONFIG_DIR = "DATAPLANE_RUNTIME_CONFIG_DIR", "config-dir", "dataplaneRuntime.configDir", "",
        "The older name of the work directory";
    CONCURRENCY = "DATAPLANE_RUNTIME_CONCURRENCY", "concurrency", "dataplaneRuntime.concurrency", "0",
        "Envoy's worker threads; 0 for one per CPU";
    ENVOY_LOG_LEVEL = "DATAPLANE_RUNTIME_ENVOY_LOG_LEVEL", "envoy-log-level", "dataplaneRuntime.envoyLogLevel", "",
        "Envoy's log level; by default --log-level";
    ENVOY_COMPONENT_LOG_LEVEL = "DATAPLANE_RUNTIME_ENVOY_COMPONENT_LOG_LEVEL", "envoy-component-log-level",
        "dataplaneRuntime.envoyComponentLogLevel", "",
        "Log levels for parts of Envoy, such as upstream:debug,http:trace";
    XDS_VARIANT = "DATAPLANE_RUNTIME_ENVOY_XDS_TRANSPORT_PROTOCOL_VARIANT", "xds-variant",
        "dataplaneRuntime.envoyXdsTransportProtocolVariant", "",
        "GRPC or DELTA_GRPC; by default the zone decides";
    XDS_TRANSPORT = "DATAPLANE_RUNTIME_ENVOY_XDS_TRANSPORT", "xds-transport", "dataplaneRuntime.envoyXdsTransport",
        "aggregated", "aggregated, separate (a stream for each subscription) or rest (polling)";
    METRICS_CERT = "DATAPLANE_RUNTIME_METRICS_CERT_PATH", "metrics-cert-path",
        "dataplaneRuntime.metrics.metricsCertPath", "",
        "The certificate that Envoy serves metrics with";
    METRICS_KEY = "DATAPLANE_RUNTIME_METRICS_KEY_PATH", "metrics-key-path",
        "dataplaneRuntime.metrics.metricsKeyPath", "",
        "The key of that certificate";
    TELEMETRY_RELAY = "DATAPLANE_RUNTIME_OTEL_PIPE_ENABLED", "", "dataplaneRuntime.otelPipeEnabled", "true",
        "Pass OpenTelemetry data on to collectors, instead of leaving that to Envoy";
    SYSTEM_CA = "DATAPLANE_RUNTIME_DYNAMIC_SYSTEM_CA_PATH", "", "dataplaneRuntime.systemCaPath", "",
        "The system's CA bundle, if it is not in a usual place";
    BIND_OUTBOUNDS = "DATAPLANE_RUNTIME_BIND_OUTBOUNDS", "bind-outbounds", "dataplaneRuntime.bindOutbounds", "false",
        "Listen on each service's own virtual address";
    UNIFIED_NAMES = "DATAPLANE_RUNTIME_UNIFIED_RESOURCE_NAMING_ENABLED", "",
        "dataplaneRuntime.unifiedResourceNamingEnabled", "false",
        "Name Envoy resources after the resources that they come from";
    IPV6 = "DATAPLANE_RUNTIME_IPV6_ENABLED", "", "dataplaneRuntime.IPv6Enabled", "true",
        "Use IPv6 where the host has it";
    STRICT_INBOUND_PORTS = "DATAPLANE_RUNTIME_STRICT_INBOUND_PORTS_ENABLED", "",
        "dataplaneRuntime.strictInboundPortsEnabled", "true",
        "Take traffic only on declared inbound ports";
    REUSE_PORT = "DATAPLANE_RUNTIME_REUSE_PORT_ENABLED", "", "dataplaneRuntime.reusePortEnabled", "true",
        "Give each Envoy worker its own listening socket";
    SPIRE = "DATAPLANE_RUNTIME_SPIRE_SUPPORTED", "", "dataplaneRuntime.spire.supported", "false",
        "A SPIRE agent can give this proxy its identity";
    SPIRE_SOCKET = "DATAPLANE_RUNTIME_SPIRE_SOCKET_PATH", "", "dataplaneRuntime.spire.socketPath", "",
        "That agent's socket";
    TRANSPARENT = "DATAPLANE_RUNTIME_TRANSPARENT_PROXY_ENABLED", "transparent-proxy",
        "dataplaneRuntime.transparentProxy.enabled", "false",
        "Take the traffic that `ursactl install transparent-proxy` redirects, on its default ports";
    TRANSPARENT_FILES = "DATAPLANE_RUNTIME_TRANSPARENT_PROXY_CONFIG", "transparent-proxy-config",
        "dataplaneRuntime.transparentProxy.config", "[]",
        "The same, with the files that it was given in --config";
    DNS = "DNS_ENABLED", "dns-enabled", "dns.enabled", "false",
        "Answer DNS queries. Left unset, a proxy that is transparent or is given a DNS port does too";
    DNS_PORT = "DNS_PROXY_PORT", "dns-proxy-port", "dns.proxyPort", "",
        "The port for DNS queries; by default the one that they are redirected to, 15053";
    OLDER_DNS_PORT = "DNS_CORE_DNS_PORT", "dns-coredns-port", "dns.coreDnsPort", "",
        "The older name of that port";
    DNS_SERVERS = "DNS_UPSTREAM_SERVERS", "", "dns.upstreamServers", "[]",
        "Where other names are asked for, as IP or IP:PORT; by default the servers in /etc/resolv.conf";
    DNS_LOG = "DNS_ENABLE_LOGGING", "dns-enable-logging", "dns.coreDNSLogging", "false",
        "Log each DNS query";
    _CORE_DNS = "DNS_CORE_DNS_BINARY_PATH", "dns-coredns-path", "dns.coreDnsBinaryPath", "", "";
    _ENVOY_DNS_PORT = "DNS_ENVOY_DNS_PORT", "dns-envoy-port", "dns.envoyDnsPort", "", "";
    PROBE_PROXY_PORT = "APPLICATION_PROBE_PROXY_PORT", "", "applicationProbeProxyServer.port", "0",
        "The port on which Kubernetes' probes are passed on to the application; 0 for none";
}

impl Setting {
    pub fn is_switch(&self) -> bool {
        matches!(self.default, "true" | "false")
    }

    pub fn is_list(&self) -> bool {
        self.default == "[]"
    }

    /// Whether it is only accepted so that Kuma's command lines and files go on working.
    pub fn is_inert(&self) -> bool {
        self.help.is_empty()
    }
}
