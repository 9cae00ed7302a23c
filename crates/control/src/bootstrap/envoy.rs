//! Envoy's bootstrap. It leaves as text, so it is written as JSON from the start, which spares a control plane
//! the descriptor pool. The tests hold it to Envoy's schema.

use std::net::IpAddr;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use ursa_model::{Key, Object, feature};

use super::{Settings, request::Request};
use crate::proxies::{RESOURCE_FIELD, Role};

const HTTP_OPTIONS: &str = "extensions.upstreams.http.v3.HttpProtocolOptions";
const VALIDATION_SECRET: &str = "cp_validation_ctx";
/// The longest stem that, with `.sock`, fits a Unix socket address everywhere.
const MAX_SOCKET_STEM: usize = 98;

/// The tags that Kuma's dashboards expect on Envoy's statistics.
const STATS_TAGS: [(&str, &str); 6] = [
    ("name", r"^grpc\.((.+)\.)"),
    ("status", r"^grpc.*streams_closed(_([0-9]+))"),
    ("kafka_name", r"^kafka(\.(\S*[0-9]))\."),
    ("kafka_type", r"^kafka\..*\.(.*?(?=_duration|$))"),
    ("worker", r"(worker_([0-9]+)\.)"),
    // Without the anchor this is quadratic, and Envoy spends most of a new cluster's time on it.
    ("listener", r"^((.+?)\.)rbac\."),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Aggregated,
    /// A stream for each subscription.
    Separate,
    Rest,
}

pub struct Plan<'a> {
    pub settings: &'a Settings,
    pub request: &'a Request,
    pub key: &'a Key,
    pub service: &'a str,
    pub host: &'a str,
    pub ca_pem: &'a str,
    pub admin_port: u32,
    pub transport: Transport,
    pub delta: bool,
    pub probes: bool,
    pub unified_names: bool,
}

impl Plan<'_> {
    pub fn bootstrap(&self) -> Value {
        let names = ["DNS", "IP_ADDRESS"].map(|kind| json!({"sanType": kind, "matcher": {"exact": self.host}}));
        let clusters = [Some(self.access_log_cluster()), (!self.reloads_token()).then(|| self.xds_cluster())];
        let mut bootstrap = json!({
            "node": {
                "id": format!("{}.{}", self.key.mesh, self.key.name),
                "cluster": self.service,
                "metadata": self.metadata(),
            },
            "dynamicResources": self.dynamic_resources(),
            "staticResources": {
                "clusters": clusters.into_iter().flatten().collect::<Vec<_>>(),
                "secrets": [{
                    "name": VALIDATION_SECRET,
                    "validationContext": {"matchTypedSubjectAltNames": names, "trustedCa": self.ca()},
                }],
            },
            "statsConfig": {"statsTags": STATS_TAGS.map(|(name, regex)| json!({"tagName": name, "regex": regex}))},
            "layeredRuntime": {"layers": [{"name": "kuma", "staticLayer": {
                "re2.max_program_size.error_level": u32::MAX,
                "re2.max_program_size.warn_level": 1000,
            }}]},
            "defaultRegexEngine": {
                "name": "envoy.regex_engines.google_re2",
                "typedConfig": {"@type": type_url("extensions.regex_engines.v3.GoogleRE2")},
            },
        });
        if self.admin_port != 0 {
            bootstrap["admin"] = self.admin();
        }
        if self.probes {
            bootstrap["hdsConfig"] = self.grpc_source("GRPC");
        }
        bootstrap
    }

    fn dynamic_resources(&self) -> Value {
        // No timeout: a proxy that started without its listeners would pass for ready.
        let source = |how: &str, config| json!({how: config, "initialFetchTimeout": "0s", "resourceApiVersion": "V3"});
        let grpc = self.grpc_source(if self.delta { "DELTA_GRPC" } else { "GRPC" });
        let api = match self.transport {
            Transport::Aggregated => {
                let ads = source("ads", json!({}));
                return json!({"adsConfig": grpc, "cdsConfig": ads, "ldsConfig": ads});
            }
            Transport::Separate => grpc,
            Transport::Rest => json!({
                "apiType": "REST",
                "transportApiVersion": "V3",
                "clusterNames": [self.xds_cluster_name()],
                "refreshDelay": "1s",
                "requestTimeout": "15s",
            }),
        };
        let own = source("apiConfigSource", api);
        json!({"cdsConfig": own, "ldsConfig": own})
    }

    fn grpc_source(&self, api_type: &str) -> Value {
        json!({
            "apiType": api_type,
            "transportApiVersion": "V3",
            "setNodeOnFirstMessageOnly": true,
            "grpcServices": [self.xds_service()],
        })
    }

    fn metadata(&self) -> Object {
        let request = self.request;
        let port = |port: u32| (port != 0).then(|| port.to_string().into());
        let admin = |value: Option<String>| value.filter(|_| self.admin_port != 0).map(Value::from);
        let mut features = request.features.clone();
        features.extend((request.proxy_type != Role::Dataplane).then(|| feature::CHAIN_MATCHER.into()));
        let fields: [(&str, Option<Value>); _] = [
            ("version", Some(json!(request.version))),
            ("features", Some(json!(features))),
            ("workdir", Some(json!(request.workdir))),
            ("metricsCertPath", Some(json!(request.metrics_resources.cert_path))),
            ("metricsKeyPath", Some(json!(request.metrics_resources.key_path))),
            ("systemCaPath", Some(json!(request.system_ca_path))),
            ("ipv6Enabled", Some(request.ipv6_enabled.into())),
            ("spireAgent.socketPath", Some(json!(request.spire_resources.socket_path))),
            ("dataplane.proxyType", Some(request.proxy_type.as_str().into())),
            (RESOURCE_FIELD, (!request.dataplane_resource.is_empty()).then(|| json!(request.dataplane_resource))),
            ("dataplane.admin.port", port(self.admin_port)),
            ("dataplane.admin.address", admin(Some(self.settings.admin_address.clone()))),
            ("dataplane.admin.socketPath", admin(self.admin_socket())),
            ("dataplane.dns.port", port(request.dns_port.into())),
            ("dataplane.readinessReporter.port", port(request.readiness_port.into())),
            ("dataplane.appProbeProxy.enabled", request.app_probe_proxy_enabled.then(|| "true".into())),
            ("xds.cluster", (self.transport != Transport::Aggregated).then(|| self.xds_cluster_name().into())),
            ("dynamicMetadata", (!request.dynamic_metadata.is_empty()).then(|| json!(request.dynamic_metadata))),
            ("transparentProxy", request.transparent_proxy.clone().map(Value::Object)),
            ("otelEnvInventory", request.otel_env.clone().map(Value::Object)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    fn admin(&self) -> Value {
        let address = match self.admin_socket() {
            Some(path) => json!({"pipe": {"path": path, "mode": 0o600}}),
            None => json!({"socketAddress": {"address": self.settings.admin_address, "portValue": self.admin_port}}),
        };
        json!({"address": address})
    }

    fn admin_socket(&self) -> Option<String> {
        (self.settings.admin_unix_socket && !self.request.workdir.is_empty()).then(|| self.socket("kuma-envoy-admin"))
    }

    /// Kuma's launcher works out the same paths for itself.
    fn socket(&self, name: &str) -> String {
        let stem = std::path::Path::new(&self.request.workdir).join(name).display().to_string();
        format!("{}.sock", &stem[..stem.floor_char_boundary(MAX_SOCKET_STEM)])
    }

    fn reloads_token(&self) -> bool {
        self.settings.reloadable_tokens
            && !self.request.dataplane_token_path.is_empty()
            && self.transport == Transport::Aggregated
    }

    /// Only Google's gRPC client can take its credentials from a file.
    fn xds_service(&self) -> Value {
        const FROM_FILE: &str = "envoy.grpc_credentials.file_based_metadata";
        if !self.reloads_token() {
            let mut service = json!({"envoyGrpc": {"clusterName": self.xds_cluster_name()}});
            if !self.request.dataplane_token.is_empty() {
                service["initialMetadata"] = json!([{"key": "authorization", "value": self.request.dataplane_token}]);
            }
            return service;
        }
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.to_owned() };
        json!({"googleGrpc": {
            "targetUri": format!("{host}:{}", self.settings.xds_port),
            "statPrefix": "ads",
            "channelCredentials": {"sslCredentials": {"rootCerts": self.ca()}},
            "credentialsFactoryName": FROM_FILE,
            "callCredentials": [{"fromPlugin": {"name": FROM_FILE, "typedConfig": {
                "@type": type_url("config.grpc_credential.v3.FileBasedMetadataConfig"),
                "secretData": {"filename": self.request.dataplane_token_path},
            }}}],
            "channelArgs": {"args": {
                "grpc.keepalive_time_ms": {"intValue": "10000"},
                "grpc.keepalive_timeout_ms": {"intValue": "30000"},
                "grpc.http2.max_pings_without_data": {"intValue": "0"},
                "grpc.max_receive_message_length": {"intValue": i32::MAX.to_string()},
            }},
        }})
    }

    fn xds_cluster_name(&self) -> &'static str {
        if self.unified_names { "system_ads" } else { "ads_cluster" }
    }

    fn xds_cluster(&self) -> Value {
        let address = json!({"socketAddress": {"address": self.host, "portValue": self.settings.xds_port}});
        let mut cluster = self.grpc_cluster(self.xds_cluster_name(), &address);
        let mut tls = json!({
            "@type": type_url("extensions.transport_sockets.tls.v3.UpstreamTlsContext"),
            "commonTlsContext": {
                "tlsParams": {"tlsMinimumProtocolVersion": "TLSv1_2"},
                "validationContextSdsSecretConfig": {"name": VALIDATION_SECRET},
            },
        });
        if self.host.parse::<IpAddr>().is_err() {
            cluster["type"] = "STRICT_DNS".into();
            // Envoy's default prefers IPv6 even on a host that has no route for it.
            cluster["dnsLookupFamily"] = "V4_PREFERRED".into();
            tls["sni"] = self.host.into();
        }
        cluster["transportSocket"] = json!({"name": "envoy.transport_sockets.tls", "typedConfig": tls});
        if self.transport != Transport::Aggregated {
            cluster["typedExtensionProtocolOptions"][format!("envoy.{HTTP_OPTIONS}")]["httpFilters"] =
                self.token_filters();
            // Each cluster, route and secret has a request of its own.
            let limits = json!({"maxRequests": u32::MAX, "maxPendingRequests": u32::MAX});
            cluster["circuitBreakers"] = json!({"thresholds": [limits]});
        }
        cluster
    }

    /// The cluster adds the token, since a poll has no place for one, and so that no resource need hold it.
    fn token_filters(&self) -> Value {
        let header = json!({"key": "authorization", "value": self.request.dataplane_token.replace('%', "%%")});
        let add = json!({"append": {"header": header, "appendAction": "OVERWRITE_IF_EXISTS_OR_ADD"}});
        json!([
            {"name": "envoy.filters.http.header_mutation", "typedConfig": {
                "@type": type_url("extensions.filters.http.header_mutation.v3.HeaderMutation"),
                "mutations": {"requestMutations": [add]},
            }},
            {"name": "envoy.filters.http.upstream_codec", "typedConfig": {
                "@type": type_url("extensions.filters.http.upstream_codec.v3.UpstreamCodec"),
            }},
        ])
    }

    fn access_log_cluster(&self) -> Value {
        let name = if self.unified_names { "system_access_log_sink" } else { "access_log_sink" };
        let path = self.socket(&format!("kuma-al-{}-{}", self.key.name, self.key.mesh));
        self.grpc_cluster(name, &json!({"pipe": {"path": path}}))
    }

    fn grpc_cluster(&self, name: &str, address: &Value) -> Value {
        json!({
            "name": name,
            "type": "STATIC",
            "connectTimeout": format!("{}s", self.settings.xds_connect_timeout.as_secs_f64()),
            "loadAssignment": {"clusterName": name, "endpoints": [{"lbEndpoints": [{"endpoint": {"address": address}}]}]},
            "typedExtensionProtocolOptions": {format!("envoy.{HTTP_OPTIONS}"): {
                "@type": type_url(HTTP_OPTIONS),
                "explicitHttpConfig": {"http2ProtocolOptions": {}},
            }},
            "upstreamConnectionOptions": {
                "tcpKeepalive": {"keepaliveProbes": 3, "keepaliveTime": 10, "keepaliveInterval": 10},
            },
        })
    }

    fn ca(&self) -> Value {
        json!({"inlineBytes": STANDARD.encode(self.ca_pem)})
    }
}

fn type_url(name: &str) -> String {
    format!("type.googleapis.com/envoy.{name}")
}
