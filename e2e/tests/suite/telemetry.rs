//! Logs, traces and metrics reach their collectors by each of the ways there are.

use std::{fs, sync::Arc, time::Duration};

use anyhow::ensure;
use axum::{Router, body::Bytes, http::Uri};
use reqwest::{Certificate, Client, Identity};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Mutex};
use ursa_e2e::{ControlPlane, Protocol, Service, Variant, Workload, eventually, free_port};
use ursa_identity::{Authority, Certified, San};
use ursa_model::Timestamp;

const POLICIES: &str = "
type: MeshAccessLog
mesh: default
name: logs
spec: {rules: [{default: {backends: [{type: OpenTelemetry, openTelemetry: {body: 'served by %KUMA_DESTINATION_SERVICE%', TO}}]}}]}
---
type: MeshTrace
mesh: default
name: traces
spec: {default: {tags: [{name: team, literal: checkout}], backends: [{type: OpenTelemetry, openTelemetry: {TO}}]}}
---
type: MeshMetric
mesh: default
name: metrics
spec: {default: {backends: [{type: OpenTelemetry, openTelemetry: {refreshInterval: 1s, TO}}]}}";

const APP: Service<'static> =
    Service { mesh: "default", name: "app", protocols: &[Protocol::Http], calls: &["app"], tags: &[] };

/// The path and the body of each export.
type Exports = Arc<Mutex<Vec<(String, String)>>>;

async fn collector() -> (u16, Exports) {
    let (listener, exports) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Exports::default());
    let (port, seen) = (listener.local_addr().unwrap().port(), exports.clone());
    let record = async move |uri: Uri, body: Bytes| {
        seen.lock().await.push((uri.path().into(), String::from_utf8_lossy(&body).into()));
        [("content-type", "application/grpc"), ("grpc-status", "0")]
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(record)).into_future());
    (port, exports)
}

#[tokio::test]
async fn all_three_signals_follow_their_collector() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    let app = Workload::start(&zone, APP, Variant::Delta).await.unwrap();

    let by_label = "backendRef: {kind: MeshOpenTelemetryBackend, labels: {kuma.io/display-name: main}}";
    let over_grpc = ["LogsService/Export", "TraceService/Export", "MetricsService/Export"];
    for (protocol, to, paths) in [
        ("grpc", by_label, over_grpc),
        ("http", by_label, ["/v1/logs", "/v1/traces", "/v1/metrics"]),
        ("grpc", "endpoint: '127.0.0.1:PORT'", over_grpc),
    ] {
        let (port, exports) = collector().await;
        let backend = format!(
            "type: MeshOpenTelemetryBackend\nmesh: default\nname: main\n\
             spec: {{protocol: {protocol}, endpoint: {{address: 127.0.0.1, port: {port}}}}}\n---"
        );
        zone.apply(&(backend + &POLICIES.replace("TO}", &format!("{to}}}")).replace("PORT", &port.to_string())))
            .unwrap();

        let arrived = async || {
            app.call("app", Protocol::Http).await?;
            let exports = exports.lock().await;
            for (path, text) in paths.iter().zip(["served by app-http", "checkout", "envoy_server_uptime"]) {
                ensure!(
                    exports.iter().any(|(to, body)| to.ends_with(path) && body.contains(text)),
                    "no {text} at {path}"
                );
            }
            Ok(())
        };
        eventually(arrived).await.unwrap();
    }
    assert_eq!(app.proxy.count(&zone, "", ".update_rejected").await.unwrap(), 0);
}

fn policy(kind: &str, conf: Value) -> String {
    json!({"type": kind, "mesh": "default", "name": "only", "spec": {"default": conf}}).to_string()
}

#[tokio::test]
async fn traces_reach_a_datadog_agent_under_one_service_or_several() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    let app = Workload::start(&zone, APP, Variant::Delta).await.unwrap();
    for is_split in [false, true] {
        let (port, exports) = collector().await;
        let agent = json!({"url": format!("http://127.0.0.1:{port}"), "splitService": is_split});
        let tags = json!([{"name": "team", "literal": "checkout"}]);
        zone.apply(&policy("MeshTrace", json!({"tags": tags, "backends": [{"type": "Datadog", "datadog": agent}]})))
            .unwrap();

        let arrived = async || {
            app.call("app", Protocol::Http).await?;
            let exports = exports.lock().await;
            let traces = exports.iter().filter(|(path, _)| path == "/v0.4/traces");
            let spans = String::from_iter(traces.map(|(_, body)| body.as_str()));
            ensure!(spans.contains("checkout") && spans.contains("app-http"), "no spans");
            for service in ["app-http_INBOUND", "app-http_OUTBOUND_app-http"] {
                ensure!(spans.contains(service) == is_split, "{service} in {spans}");
            }
            Ok(())
        };
        eventually(arrived).await.unwrap();
        let about_itself = exports.lock().await.iter().any(|(path, _)| path.contains("telemetry"));
        assert!(!about_itself, "the tracer's last report on itself can crash Envoy");
    }
    assert_eq!(app.proxy.count(&zone, "", ".update_rejected").await.unwrap(), 0);
}

/// A mesh's certificates name no host, so only their issuer is checked.
async fn scrape(url: &str, trusted: &Certified, own: Option<&Certified>) -> anyhow::Result<()> {
    let client = Client::builder().no_proxy().timeout(Duration::from_secs(20));
    let mut client = client
        .tls_certs_only([Certificate::from_pem(trusted.cert_pem.as_bytes())?])
        .tls_danger_accept_invalid_hostnames(true);
    if let Some(own) = own {
        client = client.identity(Identity::from_pem(own.bundle().as_bytes())?);
    }
    let page = client.build()?.get(url).send().await?.text().await?;
    ensure!(page.contains("envoy_server_uptime"), "the page is {page}");
    Ok(())
}

#[tokio::test]
async fn a_metrics_page_is_served_only_over_the_tls_that_it_asks_for() {
    let (now, day) = (Timestamp::now(), Duration::from_secs(86_400));
    let [mesh_ca, other_ca] = [(); 2].map(|()| ursa_identity::generate_mesh_ca("default", 2048, now, day).unwrap());
    let [member, outsider] = [&mesh_ca, &other_ca].map(|ca| {
        let authority = Authority::load(ca.cert_pem.as_bytes(), ca.key_pem.as_bytes()).unwrap();
        authority.issue(&[San::Uri("spiffe://default/prometheus".into())], now, day).unwrap()
    });
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    let conf = json!({"cert": {"inlineString": mesh_ca.cert_pem}, "key": {"inlineString": mesh_ca.key_pem}});
    let mtls = json!({"enabledBackend": "ca", "backends": [{"name": "ca", "type": "provided", "conf": conf}]});
    zone.apply(&json!({"type": "Mesh", "name": "default", "mtls": mtls}).to_string()).unwrap();

    let mut app = Workload::start(&zone, APP, Variant::Delta).await.unwrap();
    let sidecar = &mut app.proxy.process;
    for (part, pem) in [("CERT", &outsider.cert_pem), ("KEY", &outsider.key_pem)] {
        let file = sidecar.home().join(part);
        fs::write(&file, pem).unwrap();
        sidecar.set(&format!("URSA_DATAPLANE_RUNTIME_METRICS_{part}_PATH"), file.display());
    }
    sidecar.restart().unwrap();
    let dataplane = eventually(async || zone.get(&app.proxy.path).await).await.unwrap();
    let host = dataplane["networking"]["address"].as_str().unwrap();

    for (mode, issuer, own) in [("ProvidedTLS", &other_ca, None), ("ActiveMTLSBackend", &mesh_ca, Some(&member))] {
        let port = free_port().unwrap();
        let page = json!({"clientId": mode.to_lowercase(), "port": port, "tls": {"mode": mode}});
        let backends = json!([{"type": "Prometheus", "prometheus": page}]);
        zone.apply(&policy("MeshMetric", json!({"backends": backends}))).unwrap();

        let url = format!("https://{host}:{port}/metrics");
        eventually(async || scrape(&url, issuer, own).await).await.unwrap();
        assert!(scrape(&url.replace("https", "http"), issuer, own).await.is_err(), "{mode} serves plain text");
        for stranger in [None, Some(&outsider)] {
            assert_eq!(scrape(&url, issuer, stranger).await.is_ok(), own.is_none(), "{mode}");
        }
    }
}
