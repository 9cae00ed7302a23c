//! `ursactl demo`, run from outside the checkout.

use std::{fs, net::TcpStream};

use anyhow::{Context, ensure};
use ursa_e2e::{Process, envoy, eventually};

#[tokio::test]
async fn the_demo_tells_its_story_keeps_running_and_leaves_nothing_behind() {
    let mut demo = Process::new("demo", "ursactl").unwrap();
    demo.start(&["demo", "--keep", "--envoy", envoy().unwrap()]).unwrap();
    let told = async || {
        let log = demo.log();
        assert!(!log.contains("Error"), "{log}");
        ensure!(log.contains("Each process has a log"), "{log}");
        Ok(log)
    };
    let log = eventually(told).await.unwrap();
    for effect in ["denied: 403 Forbidden, ", "allowed: 200 OK, ", "split, "] {
        assert!(log.lines().any(|line| line.contains(effect) && line.ends_with("ms after the write.")), "{log}");
    }
    let (previewed, rest) = log.split_once("$ ursactl apply").unwrap();
    let (applied, undone) = rest.split_once("$ ursactl rollback").unwrap();
    assert!(previewed.split_once("$ ursactl diff").unwrap().1.contains("in zone east: web"), "{log}");
    assert!(applied.contains("is live") && applied.contains("calls: 200 api-v2."), "{log}");
    assert!(undone.contains("is live") && undone.contains("api-v1"), "{log}");
    let word_after =
        |start: &str| log.split_once(start).and_then(|(_, rest)| rest.split_whitespace().next()).context(log.clone());
    let (sidecar, config) =
        (word_after("curl http://").unwrap(), word_after("--config-file ").unwrap().trim_end_matches('\''));
    let listed = demo.command().args(["--config-file", config, "inspect", "dataplanes"]).output().unwrap();
    assert!(String::from_utf8_lossy(&listed.stdout).contains("api-v2"), "{listed:?}");
    TcpStream::connect(sidecar).unwrap();

    assert!(demo.terminate().await.unwrap().success());
    assert!(TcpStream::connect(sidecar).is_err() && !fs::exists(config).unwrap());
}
