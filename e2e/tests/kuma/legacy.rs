//! Legacy policies, converted and replaced on a running Kuma.

use anyhow::{Result, ensure};
use ursa_e2e::{ControlPlane, Make, Protocol, Service, Variant, Workload, eventually};

use crate::fleet::{Calls, PROTOCOLS, app, sees_stamp, started, swap};

const MESH: &str = "{type: Mesh, name: shop, skipCreatingInitialPolicies: ['*'], mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}";
const TO_V2: &str = "destination: {kuma.io/service: '*', version: v2}";

/// Each policy's path, type, source, destination and settings.
fn policies() -> [(&'static str, &'static str, &'static str, &'static str, String); 9] {
    let stamped = format!(
        "{{match: {{path: {{prefix: /}}}}, modify: {{responseHeaders: {{add: [{{name: x-stamp, value: old}}]}}}}, {TO_V2}}}"
    );
    let probe = "interval: 1s, timeout: 5s, unhealthyThreshold: 5, healthyThreshold: 1, http: {path: /}";
    [
        ("traffic-permissions/only-web", "TrafficPermission", "web-http", "api-http", String::new()),
        ("traffic-permissions/allow-all", "TrafficPermission", "*", "*", String::new()),
        ("traffic-routes/stamped", "TrafficRoute", "web-http", "api-http", format!("http: [{stamped}], {TO_V2}")),
        (
            "traffic-routes/tcp",
            "TrafficRoute",
            "web-http",
            "api-tcp",
            format!("loadBalancer: {{random: {{}}}}, {TO_V2}"),
        ),
        ("traffic-routes/route-all", "TrafficRoute", "*", "*", "destination: {kuma.io/service: '*'}".into()),
        ("timeouts/all", "Timeout", "*", "*", "connectTimeout: 7s, http: {requestTimeout: 20s}".into()),
        (
            "retries/all",
            "Retry",
            "*",
            "*",
            "http: {numRetries: 2, retryOn: [retriable_4xx], retriableMethods: [GET]}".into(),
        ),
        (
            "circuit-breakers/all",
            "CircuitBreaker",
            "*",
            "*",
            "thresholds: {maxRequests: 77}, detectors: {failure: {}}".into(),
        ),
        ("health-checks/api", "HealthCheck", "web-http", "api-http", probe.into()),
    ]
}

async fn put(zone: &ControlPlane, path: &str, yaml: &str) -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let document: serde_json::Value = serde_saphyr::from_str(yaml)?;
    let answer = http.put(zone.url(&format!("/meshes/shop/{path}"))).json(&document).send().await?;
    ensure!(answer.status().is_success(), "{path}: {}", answer.text().await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn equivalents_replace_legacy_policies_with_no_change_to_the_calls() -> Result<()> {
    let mut zone = ControlPlane::lone_zone("east")?;
    zone.run_as(Make::Kuma)?;
    let mut zone = started(zone).await?;
    zone.apply(MESH)?;
    for (path, kind, source, destination, conf) in policies() {
        let [source, destination] = [source, destination].map(|it| format!("[{{match: {{kuma.io/service: '{it}'}}}}]"));
        let (name, conf) =
            (path.rsplit('/').next().unwrap(), if conf.is_empty() { conf } else { format!(", conf: {{{conf}}}") });
        let rest = format!("sources: {source}, destinations: {destination}{conf}");
        put(&zone, path, &format!("{{type: {kind}, mesh: shop, name: {name}, {rest}}}")).await?;
    }
    let external = "{type: ExternalService, mesh: shop, name: pay, tags: {kuma.io/service: pay}, networking: {address: '127.0.0.1:9'}}";
    put(&zone, "external-services/pay", external).await?;
    let api = async |name, version| {
        let service = Service { mesh: "shop", name, protocols: &PROTOCOLS, tags: &[("version", version)], calls: &[] };
        Workload::start(&zone, service, Variant::StateOfTheWorld).await
    };
    let (web, cron, _one, _two) = tokio::try_join!(
        app(&zone, "web", &["api"]),
        app(&zone, "cron", &["api"]),
        api("api.1", "v1"),
        api("api.2", "v2")
    )?;

    let behaves = async |zone: &ControlPlane, more: &[&str]| {
        sees_stamp(&web, "api", Protocol::Http, "old").await?;
        eventually(async || cron.call("api", Protocol::Tcp).await).await?;
        for protocol in PROTOCOLS.into_iter().cycle().take(20) {
            ensure!(
                web.call("api", protocol).await? == "api.2 in east" && cron.call("api", Protocol::Http).await.is_err()
            );
        }
        let held = eventually(async || zone.get(&format!("{}/xds", web.proxy.path)).await).await?.to_string();
        for setting in [r#""max_requests":77"#, "retriable-4xx", "http_health_check"].iter().chain(more) {
            ensure!(held.contains(setting), "Envoy lacks {setting}");
        }
        anyhow::Ok(())
    };
    eventually(async || behaves(&zone, &[]).await).await?;
    // Kuma overrides a legacy Timeout.
    let timeouts = [r#""connect_timeout":"7s""#, r#""timeout":"20s""#];

    let import = ["import", "--from-api", &zone.url("")];
    assert!(zone.run_migrate(&import).is_err_and(|error| error.to_string().contains("TrafficRoute shop/stamped")));
    let file = zone.process.home().join("equivalents.yaml").display().to_string();
    zone.says(&format!("migrate check --write {file}"), "", 1, "10 refusals")?;
    zone.ctl(&["apply", "-f", &file], "")?;
    for path in policies().map(|(path, ..)| path).into_iter().chain(["external-services/pay"]) {
        reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()?
            .delete(zone.url(&format!("/meshes/shop/{path}")))
            .send()
            .await?
            .error_for_status()?;
    }
    eventually(async || behaves(&zone, &timeouts).await).await?;
    let calls = Calls::start(&[(&web, "api")]).await?;

    zone.says("migrate check", "", 0, "0 refusals")?;
    zone.run_migrate(&import)?;
    swap(&mut zone, Make::Ursa).await?;
    eventually(async || zone.get_text(&format!("{}/stats", web.proxy.path)).await).await?;
    calls.none_failed("under Ursa").await?;
    behaves(&zone, &timeouts).await
}
