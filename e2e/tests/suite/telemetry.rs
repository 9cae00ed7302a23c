//! Logs, traces and metrics reach an OpenTelemetry collector by each of the ways there are.

use std::sync::Arc;

use anyhow::ensure;
use axum::{Router, body::Bytes, http::Uri};
use tokio::{net::TcpListener, sync::Mutex};
use ursa_e2e::{ControlPlane, Protocol, Service, Variant, Workload, eventually};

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
    let service = Service { mesh: "default", name: "app", protocols: &[Protocol::Http], calls: &["app"], tags: &[] };
    let app = Workload::start(&zone, service, Variant::Delta).await.unwrap();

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
