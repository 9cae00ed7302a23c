use ursa_model::{
    MeshOpenTelemetryBackend, Spec, Str,
    common::Protocol,
    sockets,
    telemetry_backend::{EnvPolicy, ExportProtocol},
};
use ursa_translate::{
    envoy::{
        build,
        core::{
            DataSource, GrpcService, HttpService, HttpUri,
            data_source::Specifier,
            grpc_service::{EnvoyGrpc, TargetSpecifier},
            http_uri::HttpUpstreamType,
        },
        tls::{
            CertificateValidationContext, CommonTlsContext, UpstreamTlsContext,
            common_tls_context::ValidationContextType, subject_alt_name_matcher::SanType,
        },
    },
    mtls::san,
    plan::{ClusterPlan, Endpoint, Origin, matchers},
    policy::{Context, Local},
    world::labelled,
};

use super::BackendRef;
use crate::checks::host_and_port;

const DEFAULT_PORT: u32 = 4317;

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Logs,
    Metrics,
    Traces,
}

#[derive(Clone, Default, PartialEq)]
pub struct Collector {
    /// The backend's display name, or the endpoint as written.
    pub name: Str,
    /// Empty for the proxy's own machine.
    pub host: Str,
    pub port: u32,
    /// Whether Envoy hands its data to `ursa-dp`, always over gRPC, instead of calling the collector itself.
    pub relayed: bool,
    pub(super) over_http: bool,
    pub(super) path: Str,
    pub(super) env: Option<EnvPolicy>,
}

impl Collector {
    /// `None` while no backend has the labels.
    pub fn find(cx: &Context<'_>, endpoint: &Str, backend: Option<&BackendRef>) -> Option<Self> {
        let Some(backend) = backend else {
            let (host, port) = host_and_port(endpoint)?;
            let port = port.unwrap_or(DEFAULT_PORT);
            return Some(Self { name: endpoint.clone(), host: host.into(), port, ..Self::default() });
        };
        let found = labelled(cx.view, MeshOpenTelemetryBackend::kind(), &cx.scope.mesh.name, &backend.labels);
        let oldest = found.iter().min_by_key(|each| each.created)?;
        let spec = oldest.spec::<MeshOpenTelemetryBackend>()?;
        let endpoint = spec.endpoint.clone().unwrap_or_default();
        Some(Self {
            name: oldest.display_name().clone(),
            host: endpoint.address.unwrap_or_default(),
            port: endpoint.port.unwrap_or(DEFAULT_PORT),
            relayed: cx.scope.traits.relays_telemetry,
            over_http: spec.protocol == Some(ExportProtocol::Http),
            path: endpoint.path.unwrap_or_default(),
            env: spec.env.clone(),
        })
    }

    pub fn takes_grpc(&self) -> bool {
        self.relayed || !self.over_http
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.over_http && self.port == 443
    }

    pub(super) fn authority(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    pub fn grpc_service(&self, cluster: &str) -> Option<GrpcService> {
        // Envoy sends the cluster's name by default, and a strict server refuses an authority with two colons.
        let authority = if cluster.matches(':').count() > 1 { cluster.replace(':', "-") } else { String::new() };
        let target =
            TargetSpecifier::EnvoyGrpc(EnvoyGrpc { cluster_name: cluster.into(), authority, ..Default::default() });
        self.takes_grpc().then(|| GrpcService { target_specifier: Some(target), ..Default::default() })
    }

    pub fn http_service(&self, cluster: &str, signal: Signal) -> Option<HttpService> {
        let scheme = if self.uses_tls() { "https" } else { "http" };
        let host = if self.host.is_empty() { "localhost" } else { "" };
        let signal = match signal {
            Signal::Logs => "logs",
            Signal::Metrics => "metrics",
            Signal::Traces => "traces",
        };
        let http_uri = HttpUri {
            uri: format!("{scheme}://{host}{}{}/v1/{signal}", self.authority(), self.path.trim_end_matches('/')),
            timeout: build::seconds(10),
            http_upstream_type: Some(HttpUpstreamType::Cluster(cluster.into())),
        };
        (!self.takes_grpc()).then(|| HttpService { http_uri: Some(http_uri), ..Default::default() })
    }

    pub fn cluster(&self, cx: &Local<'_>, name: &str, origin: Origin) -> ClusterPlan {
        if self.relayed {
            let socket = sockets::open_telemetry(&cx.node.work_dir, &self.name);
            return ClusterPlan::unix_socket(name, origin, &socket).speaking(Protocol::Grpc);
        }
        let host = [&self.host, &cx.node.host_ip].into_iter().find(|host| !host.is_empty());
        let host = host.map_or("127.0.0.1", Str::as_str);
        let mut plan = remote_cluster(cx, name, origin, (host, self.port), self.uses_tls());
        if let Some(tls) = &mut plan.tls {
            tls.common_tls_context = Some(trusting_system(cx, host));
        }
        if self.over_http { plan } else { plan.speaking(Protocol::Grpc) }
    }
}

/// A cluster for a server outside the mesh. With `tls`, its certificate is not yet checked.
pub fn remote_cluster(cx: &Local<'_>, name: &str, origin: Origin, (host, port): (&str, u32), tls: bool) -> ClusterPlan {
    let mut plan = ClusterPlan::fixed(name, origin, vec![Endpoint::at(host, port)], cx.ip.contains(':'));
    let sni = if ursa_model::syntax::is_ip(host) { String::new() } else { host.into() };
    plan.tls = tls.then(|| UpstreamTlsContext { sni, ..Default::default() });
    plan
}

fn trusting_system(cx: &Local<'_>, host: &str) -> CommonTlsContext {
    let bundle = Specifier::Filename(cx.node.system_ca_path.to_string());
    let checks = CertificateValidationContext {
        trusted_ca: Some(DataSource { specifier: Some(bundle), ..Default::default() }),
        match_typed_subject_alt_names: [SanType::Dns, SanType::IpAddress]
            .map(|of| san(of, matchers::exact(host)))
            .into(),
        ..Default::default()
    };
    let checks = Some(ValidationContextType::ValidationContext(checks)).filter(|_| !cx.node.system_ca_path.is_empty());
    CommonTlsContext { validation_context_type: checks, ..Default::default() }
}
