use ursa_model::{Duration, sockets};
use ursa_translate::{
    envoy::{
        core::{DataSource, data_source::Specifier},
        tls::{CommonTlsContext, DownstreamTlsContext, TlsCertificate},
    },
    feature,
    plan::{ChainPlan, ClusterPlan, HttpPlan, ListenerPlan, Origin, RoutePlan},
    policy::{Local, Policy, ProxyPlan, Sections},
};

use super::{BackendType, Conf, MeshMetric, OpenTelemetry, Prometheus, TlsMode, page};
use crate::telemetry::{self, Collector, Signal};

impl Policy for MeshMetric {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 1500;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).default(&self.default)
    }

    fn proxy(cx: &Local<'_>, plan: &mut ProxyPlan) {
        let Some(conf) = cx.default::<Self>() else { return };
        let Some(backends) = conf.backends.as_ref().filter(|backends| !backends.is_empty()) else { return };
        let of_type = |wanted| backends.iter().filter(move |backend| backend.r#type == wanted);

        let pages = of_type(BackendType::Prometheus).filter_map(|backend| backend.prometheus.as_ref());
        pages.clone().for_each(|page| serve(cx, page, plan));
        let mut told: Vec<_> = pages.take(1).map(|_| page::Backend::default()).collect();
        let collectors = of_type(BackendType::OpenTelemetry).filter_map(|backend| backend.open_telemetry.as_ref());
        told.extend(collectors.filter_map(|collector| push(cx, collector, plan)));
        plan.pages.extend(page::body(cx, &conf, &told).map(|body| (page::PATH, body)));
    }
}

/// Envoy takes each scrape, and hands it to `ursa-dp`.
fn serve(cx: &Local<'_>, conf: &Prometheus, plan: &mut ProxyPlan) {
    let (origin, client) = (Origin::Policy("prometheus"), conf.client_id.as_deref().unwrap_or("default-backend"));
    let unified = telemetry::system_name("meshmetric_prometheus", client);
    let name = cx.scope.name(&unified, format_args!("_kuma:metrics:prometheus:{client}"));
    let cluster = cx.scope.name(&unified, "_kuma:metrics:hijacker");

    let mut listener = ListenerPlan::inbound(&name, origin, cx.ip, conf.port, cx.node.has(feature::REUSE_PORT));
    listener.listener.stat_prefix = cx.scope.name(&unified, "");
    let socket = sockets::metrics(&cx.node.work_dir, &cx.scope.mesh.name, &cx.dataplane.key().name);
    listener.clusters.push(ClusterPlan::unix_socket(&cluster, origin, &socket));

    let mut http = HttpPlan::local(&name, cx.node.ipv6);
    let route = RoutePlan::forward(&format!("/{}", conf.path.trim_start_matches('/')), &[(&cluster, 1)]);
    http.routes.push(route.with_action(|action| action.prefix_rewrite = page::PATH.into()));
    let mode = conf.tls.as_ref().map(|tls| tls.mode).unwrap_or_default();
    let tls = match mode {
        TlsMode::Disabled => None,
        TlsMode::Provided => provided_tls(cx),
        TlsMode::Mesh => cx.scope.mtls.as_ref().map(|mtls| mtls.server()),
    };
    // A page that asks for TLS is never served without it.
    if tls.is_none() && mode != TlsMode::Disabled {
        return;
    }
    listener.chains.push(ChainPlan { tls, ..http.into() });
    add(listener, plan);
}

fn provided_tls(cx: &Local<'_>) -> Option<DownstreamTlsContext> {
    let [certificate_chain, private_key] = [&cx.node.metrics_cert_path, &cx.node.metrics_key_path].map(|path| {
        let specifier = Some(Specifier::Filename(path.to_string()));
        (!path.is_empty()).then(|| DataSource { specifier, ..Default::default() })
    });
    certificate_chain.as_ref().and(private_key.as_ref())?;
    let tls_certificates = vec![TlsCertificate { certificate_chain, private_key, ..Default::default() }];
    let common_tls_context = Some(CommonTlsContext { tls_certificates, ..Default::default() });
    Some(DownstreamTlsContext { common_tls_context, ..Default::default() })
}

/// `ursa-dp` pushes to a collector that it relays to itself, and to any other through Envoy.
fn push(cx: &Local<'_>, conf: &OpenTelemetry, plan: &mut ProxyPlan) -> Option<page::Backend> {
    let collector = Collector::find(cx, &conf.endpoint, conf.backend_ref.as_ref()).filter(Collector::takes_grpc)?;
    let refresh_interval = conf.refresh_interval.unwrap_or(Duration::from_secs(60));
    if collector.relayed {
        collector.relay(cx, Signal::Metrics, Some(refresh_interval), plan);
        return None;
    }
    let (origin, backend) = (Origin::Policy("open-telemetry"), collector.name.replace(':', "-"));
    let unified = telemetry::system_name("meshmetric_otel", &backend);
    let name = cx.scope.name(&unified, format_args!("_kuma:metrics:opentelemetry:{backend}"));
    let endpoint = sockets::open_telemetry(&cx.node.work_dir, &backend);

    let mut listener = ListenerPlan::unix_socket(&name, origin, &endpoint);
    listener.listener.stat_prefix = cx.scope.name(&unified, "");
    listener.clusters.push(collector.cluster(cx, &name, origin));
    let mut http = HttpPlan::local(&name, cx.node.ipv6);
    http.routes.push(RoutePlan::forward("/", &[(&name, 1)]));
    http.count_grpc_calls();
    listener.chains.push(http.into());

    let open_telemetry = Some(page::Push { endpoint, refresh_interval });
    add(listener, plan).then_some(page::Backend {
        r#type: BackendType::OpenTelemetry,
        name: Some(backend),
        open_telemetry,
    })
}

/// Leaves out a listener whose name or address is taken, as Envoy would refuse it.
fn add(mut new: ListenerPlan, plan: &mut ProxyPlan) -> bool {
    let clashes = |old: &ListenerPlan| old.name() == new.name() || old.listener.address == new.listener.address;
    let free = !plan.listeners.iter().any(clashes);
    new.clusters.iter_mut().for_each(|cluster| cluster.cluster.circuit_breakers = None);
    plan.listeners.extend(free.then_some(new));
    free
}
