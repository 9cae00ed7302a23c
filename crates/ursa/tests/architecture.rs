//! Holds the crates to the arrows in docs/architecture.md.
#![cfg(test)]

use std::{collections::BTreeMap, process::Command};

use serde_json::Value;

/// Each crate, with the crates of this workspace that it may depend on. `ursa` joins them all.
const ARROWS: &[(&str, &str)] = &[
    ("model", ""),
    ("engine", ""),
    ("envoy", ""),
    ("identity", ""),
    ("net", ""),
    ("observe", ""),
    ("gui", ""),
    ("e2e", ""),
    ("simulation", ""),
    ("bench", "e2e net"),
    ("translate", "engine envoy model"),
    ("policies", "envoy model translate"),
    ("store", "model observe"),
    ("store-sql", "model store"),
    ("xds", "envoy"),
    ("kds", "identity model net observe store"),
    ("k8s", "engine model store"),
    ("api", "model store"),
    ("control", "engine envoy identity model net observe store translate"),
    ("migrate", "model"),
    ("cli", "identity migrate model net"),
    ("sidecar", "envoy model net"),
    ("demo", "net"),
];

const PURE: [&str; 6] = ["model", "migrate", "engine", "envoy", "translate", "policies"];

/// Crates that do I/O, are async, or are random.
const IMPURE: &str = "async-trait axum fastrand futures getrandom hyper hyper-util kube rand reqwest rustix socket2 \
    sqlx tempfile tokio tokio-stream tokio-util tonic tower uuid";

/// The standard library's ways to the same things, and to the clock.
const IMPURE_CODE: [&str; 7] =
    ["std::fs", "std::env", "std::process", "std::thread", "TcpStream", "UdpSocket", "::now()"];

/// By short name: a crate's folder, and what it depends on outside its tests.
fn crates() -> BTreeMap<String, (String, Vec<String>)> {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let metadata: Value =
        serde_json::from_slice(&Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |package: &Value| {
        let name = text(&package["name"]).strip_prefix("ursa-")?.to_owned();
        let dependencies = package["dependencies"].as_array()?.iter().filter(|it| it["kind"].is_null());
        let folder = text(&package["manifest_path"]).replace("Cargo.toml", "src");
        Some((name, (folder, dependencies.map(|it| text(&it["name"])).collect())))
    };
    metadata["packages"].as_array().unwrap().iter().filter_map(describe).collect()
}

#[test]
fn dependencies_follow_the_arrows() {
    let (crates, arrows) = (crates(), BTreeMap::from_iter(ARROWS.iter().copied()));
    assert_eq!(crates.keys().collect::<Vec<_>>(), arrows.keys().collect::<Vec<_>>(), "list every crate in ARROWS");
    for (name, (_, dependencies)) in &crates {
        for own in dependencies.iter().filter_map(|dependency| dependency.strip_prefix("ursa-")) {
            assert!(arrows[name.as_str()].split(' ').any(|it| it == own), "{name} must not depend on {own}");
        }
    }
}

#[test]
fn pure_crates_have_no_io_clock_randomness_or_async() {
    let crates = crates();
    for name in PURE {
        let (folder, dependencies) = &crates[name];
        for impure in IMPURE.split_whitespace() {
            assert!(!dependencies.iter().any(|it| it == impure), "{name} must not depend on {impure}");
        }
        let mut paths = vec![std::path::PathBuf::from(folder)];
        while let Some(path) = paths.pop() {
            if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("test")) {
            } else if path.is_dir() {
                paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let source = std::fs::read_to_string(&path).unwrap();
                let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
                let found = IMPURE_CODE.iter().find(|word| code.contains(**word));
                assert_eq!(found, None, "in {}", path.display());
            }
        }
    }
}
