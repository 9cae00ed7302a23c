//! How `ursa-cp` starts, refuses to start, and stops.

use std::fs;

use anyhow::ensure;
use ursa_e2e::{ControlPlane, PostgresServer, eventually};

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
