//! The control planes' own metrics and traces, and the discovery of the proxies' pages.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::{Router, body::Bytes};
use prost::Message;
use tokio::{net::TcpListener, sync::Mutex};
use ursa_e2e::{ControlPlane, Protocol, Service, Variant, Workload, eventually, free_port};

const MESH: &str = "{type: Mesh, name: default, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}";
const TIMEOUT: &str = "{type: MeshTimeout, mesh: default, name: a, spec: {to: [{targetRef: {kind: Mesh}, default: {connectionTimeout: 9s}}]}}";
const BROKEN: &str = "
type: MeshProxyPatch
mesh: default
name: broken
spec: {default: {appendModifications: [{cluster: {operation: Add, value: '{name: bad, type: STATIC, lbPolicy: CLUSTER_PROVIDED}'}}]}}";
const WEB: Service = Service { mesh: "default", name: "web", protocols: &[Protocol::Http], calls: &["web"], tags: &[] };

async fn mesh(prepare: impl Fn(&mut ControlPlane)) -> Result<(ControlPlane, ControlPlane, Workload)> {
    let mut global = ControlPlane::global()?;
    prepare(&mut global);
    global.start().await?;
    global.apply(MESH)?;
    let mut zone = global.zone("east").await?;
    prepare(&mut zone);
    zone.start().await?;
    let web = Workload::start(&zone, WEB, Variant::Delta).await?;
    web.proxy.wait_until_ready().await?;
    Ok((global, zone, web))
}

async fn comes_to_be_positive(plane: &ControlPlane, series: &str) -> Result<()> {
    eventually(async || {
        let page = plane.probe("/metrics").await?;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse::<f64>().ok());
        ensure!(value.is_some_and(|value| value > 0.0), "{series} is {value:?} on {}", plane.process.name);
        Ok(())
    })
    .await
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|word| word.starts_with("ursa_")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn metrics_follow_the_mesh_and_have_every_name_that_the_dashboard_and_the_alerts_use() -> Result<()> {
    let (global, zone, _web) = mesh(|_| {}).await?;
    global.ctl(&["apply", "-f", "-", "--wait"], TIMEOUT)?;
    global.apply(BROKEN)?;
    for (plane, series) in [
        (&zone, "ursa_propagation_seconds_count"),
        (&zone, "ursa_xds_pushes_total{type=\"cds\"}"),
        (&zone, "ursa_xds_nacks_total{type=\"cds\"}"),
        (&zone, "ursa_xds_streams"),
        (&zone, "ursa_kds_connected"),
        (&zone, "ursa_resident_memory_bytes"),
        (&global, "ursa_store_write_seconds_count"),
        (&global, "ursa_kds_sync_seconds_count{direction=\"down\"}"),
        (&global, "ursa_zones{state=\"online\"}"),
        (&global, "ursa_proxies{state=\"stuck\"}"),
        (&global, "ursa_rejected_resources{by=\"envoy\"}"),
        (&global, "ursa_server_certificate_expiry_seconds"),
        (&global, "ursa_authority_expiry_seconds{mesh=\"default\"}"),
        (&global, "ursa_proxy_certificate_expiry_seconds{mesh=\"default\"}"),
    ] {
        comes_to_be_positive(plane, series).await?;
    }
    let mut pages = zone.probe("/metrics").await?;
    zone.process.signal(rustix::process::Signal::STOP)?;
    global.apply(&TIMEOUT.replace("9s", "8s"))?;
    comes_to_be_positive(&global, "ursa_kds_unacknowledged_since_seconds{zone=\"east\"}").await?;
    pages += &global.probe("/metrics").await?;

    let samples: String = pages.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
    assert!(!samples.contains("web"), "a label has the name of a proxy or a service");
    let used = [
        include_str!("../../../deploy/monitoring/alerts.yaml"),
        include_str!("../../../deploy/monitoring/dashboard.json"),
    ];
    for used in used.map(metric_names) {
        assert!(used.len() > 10);
        assert_eq!(Vec::from_iter(used.difference(&metric_names(&samples))), Vec::<&&str>::new());
    }
    Ok(())
}

#[derive(Message)]
struct Export {
    #[prost(message, repeated, tag = 1)]
    sources: Vec<Source>,
}

#[derive(Message)]
struct Source {
    #[prost(message, repeated, tag = 2)]
    scopes: Vec<Scope>,
}

#[derive(Message)]
struct Scope {
    #[prost(message, repeated, tag = 2)]
    spans: Vec<Span>,
}

#[derive(Message)]
struct Span {
    #[prost(bytes, tag = 1)]
    trace: Vec<u8>,
    #[prost(bytes, tag = 2)]
    id: Vec<u8>,
    #[prost(bytes, tag = 4)]
    parent: Vec<u8>,
    #[prost(string, tag = 5)]
    name: String,
    #[prost(bytes, tag = 15)]
    status: Vec<u8>,
}

#[tokio::test(flavor = "multi_thread")]
async fn one_trace_follows_a_change_from_its_write_to_the_push_and_shows_a_rejection() -> Result<()> {
    let (listener, spans) = (TcpListener::bind("127.0.0.1:0").await?, Arc::new(Mutex::new(Vec::new())));
    let (address, seen) = (listener.local_addr()?, spans.clone());
    let collect = async move |frame: Bytes| {
        let sources = Export::decode(&frame[5..]).unwrap().sources;
        seen.lock().await.extend(sources.into_iter().flat_map(|it| it.scopes).flat_map(|it| it.spans));
        [("content-type", "application/grpc"), ("grpc-status", "0")]
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(collect)).into_future());
    let (global, _zone, _web) = mesh(|it| _ = it.process.set("KUMA_TRACING_OPENTELEMETRY_ENDPOINT", address)).await?;

    for (policy, status) in [(TIMEOUT, ""), (BROKEN, "MeshProxyPatch default/broken is rejected")] {
        spans.lock().await.clear();
        global.apply(policy)?;
        eventually(async || {
            let spans = spans.lock().await;
            let push = spans.iter().find(|span| span.name == "xds push").context("no push")?;
            let parent_of = |span: &&Span| spans.iter().find(|it| it.trace == span.trace && it.id == span.parent);
            let chain: Vec<_> = std::iter::successors(Some(push), parent_of).map(|span| span.name.as_str()).collect();
            ensure!(chain == ["xds push", "translate", "kds store", "kds send", "write"], "{chain:?}");
            let said = String::from_utf8_lossy(&push.status);
            ensure!(said.contains(status) && said.is_empty() == status.is_empty(), "{said}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn discovery_lists_the_pages_that_proxies_really_serve() -> Result<()> {
    let (global, zone, _web) = mesh(|_| {}).await?;
    assert_eq!(zone.get_text("/_prometheus-targets").await?, "[]");
    let backends = [format!("port: {}, path: all", free_port()?), format!("port: {}, clientId: other", free_port()?)];
    let backends = backends.map(|fields| format!("{{type: Prometheus, prometheus: {{{fields}}}}}")).join(", ");
    let policy = format!("{{type: MeshMetric, mesh: default, name: m, spec: {{default: {{backends: [{backends}]}}}}}}");
    global.ctl(&["apply", "-f", "-", "--wait"], &policy)?;

    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    for (plane, query, path) in
        [(&zone, "", "/all"), (&global, "zone=east", "/all"), (&zone, "clientId=other", "/metrics")]
    {
        eventually(async || {
            let groups = plane.get(&format!("/_prometheus-targets?{query}")).await?;
            ensure!(groups[1].is_null() && groups[0]["labels"]["__metrics_path__"] == path, "{groups}");
            let url = format!("http://{}{path}", groups[0]["targets"][0].as_str().context("no target")?);
            ensure!(http.get(url).send().await?.text().await?.contains("envoy_server_live"));
            Ok(())
        })
        .await?;
    }
    assert_eq!(global.get_text("/_prometheus-targets?zone=west").await?, "[]");
    Ok(())
}
