//! Replays the sync scenarios and hashed names that were recorded from Kuma. `KUMA_CORPUS` names their folder.
#![cfg(test)]

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use ursa_identity::token::ZoneClaims;
use ursa_kds::{AdminQuery, EnvoyAdmin, global, hashed_name, zone};
use ursa_model::{Key, Registry, Resource, read::Decoder};
use ursa_net::tls::{Trust, client_config};
use ursa_store::{Commit, Snapshot, Store};

fn corpus() -> PathBuf {
    Path::new(&std::env::var_os("KUMA_CORPUS").expect("set KUMA_CORPUS")).join("kds")
}

fn registry() -> Registry {
    Registry::new(ursa_model::core_kinds().into_iter().chain(ursa_policies::kinds()))
}

#[test]
fn names_hash_as_recorded() {
    let lines = fs::read_to_string(corpus().join("hashed-names.jsonl")).unwrap();
    assert!(!lines.is_empty());
    for case in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let text = |field: &str| case[field].as_str().unwrap_or_default();
        assert_eq!(hashed_name(text("mesh"), text("displayName"), text("zone"), text("namespace")), text("syncedName"));
    }
}

#[tokio::test]
async fn stores_settle_as_recorded() {
    let folders = fs::read_dir(corpus()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let folders: Vec<_> = folders.collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let (mut stores, mut port, stop) = (Vec::new(), 0, CancellationToken::new());
        for name in ["global", "zone-1", "zone-2"] {
            let store = Store::memory(registry()).await.unwrap();
            let input = load(&folder.join(format!("{name}.input.yaml")));
            store.commit(input.into_iter().fold(&mut Commit::new(), Commit::put)).await.unwrap();
            match name {
                "global" => port = start_global(&store, &stop),
                _ => start_zone(name, &store, port, &stop),
            }
            stores.push((store, folder.join(format!("{name}.golden.yaml"))));
        }
        for (store, golden) in stores {
            let (expected, mut snapshots) = (content(&load(&golden).into_iter().collect()), store.watch());
            let settled = snapshots.wait_for(|now| content(now) == expected);
            let _ = tokio::time::timeout(Duration::from_secs(20), settled).await;
            assert_eq!(content(&store.snapshot()), expected, "{}", golden.display());
        }
        stop.cancel();
    }
}

fn load(path: &Path) -> Vec<Resource> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(&fs::read_to_string(path).unwrap()).unwrap();
    let read = |document: Value| {
        let mut resource = Decoder::new(registry()).decode(document.clone()).unwrap().resource;
        let parse = resource.key.kind.codec.status_from_json;
        let status = document.get("status").map(|status| parse(&status.to_string()).unwrap());
        resource.status = status.filter(|status| *status != parse("{}").unwrap());
        resource
    };
    documents.into_iter().filter(|document| document["type"] != "ZoneInsight").map(read).collect()
}

/// The recording has no owners, internal entries or subscriptions.
fn content(snapshot: &Snapshot) -> Vec<String> {
    let recorded = snapshot.iter().filter(|it| !matches!(it.key.kind.name, "Config" | "ZoneInsight"));
    recorded.map(|it| format!("{} {:?} {:?} {:?}", it.key, it.labels, it.spec, it.status)).collect()
}

struct Nothing;

#[async_trait]
impl global::ZoneTokens for Nothing {
    async fn verify(&self, _token: &str) -> Result<ZoneClaims, String> {
        Err("there are no tokens".into())
    }
}

#[async_trait]
impl EnvoyAdmin for Nothing {
    async fn fetch(&self, _proxy: &Key, _query: AdminQuery) -> Result<Vec<u8>, String> {
        Err("there are no proxies".into())
    }
}

fn start_global(store: &Store, stop: &CancellationToken) -> u16 {
    let auth = global::Auth { mode: global::AuthMode::None, exemptions: Vec::new(), tokens: Arc::new(Nothing) };
    let minute = Duration::from_secs(60);
    let settings = global::Settings {
        auth,
        insight_flush_interval: minute,
        health_check_interval: minute,
        drift_check_interval: minute,
        replica_address: Default::default(),
    };
    let server = global::Server::new(store.clone(), settings, stop.clone());
    let listener = ursa_net::bind("127.0.0.1", 0).unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(ursa_net::serve(listener, None, server.router(), stop.clone()));
    tokio::spawn(server.run());
    port
}

fn start_zone(name: &str, store: &Store, port: u16, stop: &CancellationToken) {
    let settings = zone::Settings {
        drift_check_interval: Duration::from_secs(60),
        name: name.into(),
        global: format!("grpc://127.0.0.1:{port}").parse().unwrap(),
        tls: Arc::new(client_config(&Trust::SkipVerify, None).unwrap()),
        token: None,
        config: String::new(),
        first_backoff: Duration::from_millis(10),
        max_backoff: Duration::from_secs(1),
        answerers: Default::default(),
    };
    let store = store.clone();
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move { zone::run(store, &settings, &Nothing).await }));
}
