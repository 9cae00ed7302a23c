//! How `ursa-cp` and `ursa-dp` start, refuse to start, and stop.

use std::fs;

use anyhow::{Context, ensure};
use serde_json::json;
use ursa_e2e::{ControlPlane, PostgresServer, Process, envoy, eventually, free_port};

/// What a control plane that must not start prints.
fn refusal(cp: &ControlPlane) -> String {
    let output = cp.process.command().arg("run").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_lone_zone_stops_cleanly_and_keeps_its_resources_and_certificate() {
    let mut cp = ControlPlane::lone_zone("solo").unwrap();
    cp.process.set("URSA_LOG_FORMAT", "json").set("KUMA_EXPERIMENTAL_GATEWAY_API", "true").set("KUMA_IPAM_X", "1");
    cp.start().await.unwrap();
    cp.apply("{type: Mesh, name: kept}").unwrap();
    let state = async |cp: &ControlPlane| {
        let cluster_id = cp.get("/").await.unwrap()["clusterId"].as_str().unwrap().to_owned();
        (cluster_id, cp.get("/meshes").await.unwrap(), fs::read(cp.certificate()).unwrap())
    };
    let before = state(&cp).await;
    assert_eq!(before.1["total"], 2);

    let mut twin = ControlPlane::lone_zone("solo").unwrap();
    twin.process.set("URSA_GENERAL_WORK_DIR", cp.process.home().join(".ursa").display());
    assert!(refusal(&twin).contains("in use by another control plane"));

    assert!(cp.process.terminate().await.unwrap().success());
    let lines: Vec<serde_json::Value> = cp.process.log().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let warnings: Vec<_> = lines.iter().filter(|line| line["level"] != "INFO").map(|line| &line["settings"]).collect();
    assert_eq!(warnings, ["KUMA_EXPERIMENTAL_GATEWAY_API, KUMA_IPAM_X"]);

    cp.start().await.unwrap();
    assert_eq!(state(&cp).await, before);
}

#[tokio::test]
async fn a_misspelt_setting_or_an_unmigrated_database_stops_start_up() {
    let mut cp = ControlPlane::global().unwrap();
    cp.process.set("URSA_STORE_TYEP", "memory");
    assert!(refusal(&cp).contains("the nearest is URSA_STORE_TYPE"));

    let postgres = PostgresServer::start().unwrap();
    cp.process.env.remove("URSA_STORE_TYEP");
    cp.use_postgres(&postgres);
    let message = refusal(&cp);
    assert!(message.contains("ursa-cp migrate up") && !message.contains(PostgresServer::PASSWORD), "{message}");
}

#[tokio::test]
async fn a_federated_zone_is_not_ready_before_its_first_sync_and_never_waits_again() {
    let mut global = ControlPlane::global().unwrap();
    global.start().await.unwrap();
    let mut east = global.zone("east").await.unwrap();
    assert!(global.process.terminate().await.unwrap().success());

    east.process.start(&["run"]).unwrap();
    let waiting = async || {
        ensure!(east.probe("/ready").await.is_err_and(|error| error.to_string().contains("first sync")));
        east.probe("/healthy").await
    };
    eventually(waiting).await.unwrap();
    assert!(std::net::TcpStream::connect(("127.0.0.1", east.xds_port)).is_err());

    global.start().await.unwrap();
    eventually(async || east.probe("/ready").await).await.unwrap();
    assert_eq!(east.get("/").await.unwrap()["clusterId"], global.get("/").await.unwrap()["clusterId"]);

    global.process.kill();
    east.start().await.unwrap();
    east.get("/meshes/default").await.unwrap();
}

#[tokio::test]
async fn a_proxy_says_why_its_token_is_refused_and_takes_up_a_new_one() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.process.set("URSA_DP_SERVER_AUTHN_ENABLE_RELOADABLE_TOKENS", true);
    zone.start().await.unwrap();
    let token =
        async |name| eventually(async || zone.token("dataplane", json!({"mesh": "default", "name": name})).await).await;
    let [port, admin, readiness] = [(); 3].map(|()| free_port().unwrap());
    let inbound = json!([{"port": port, "servicePort": 1, "tags": {"kuma.io/service": "web"}}]);
    let networking = json!({"address": "127.0.0.1", "inbound": inbound, "admin": {"port": admin}});
    let resource = json!({"type": "Dataplane", "mesh": "default", "name": "web", "networking": networking});
    let mut proxy = Process::new("web", "ursa-dp").unwrap();
    let flags = ["run", &format!("--binary-path={}", envoy().unwrap()), "--concurrency=1", "--work-dir=."];
    proxy
        .set("URSA_READINESS_PORT", readiness)
        .start_against(&zone, &resource, &token("db").await.unwrap(), &flags)
        .unwrap();

    let said =
        |line: &str| line.contains("the zone refuses the token in") && line.contains(r#"for name "db", not "web""#);
    eventually(async || proxy.log().lines().any(said).then_some(()).context("it has not said so")).await.unwrap();
    let wait = |timeout| {
        let url = format!("--url=http://127.0.0.1:{readiness}/ready");
        proxy.command().args(["wait", &url, timeout]).output().unwrap().status.success()
    };
    assert!(!wait("--timeout=300ms"));
    fs::write(proxy.home().join("token"), token("web").await.unwrap()).unwrap();
    assert!(wait("--timeout=60s"));
}
