//! Whatever the API accepts, Envoy accepts. `SEEDS=100..500` tries other seeds than the usual few.

mod client_certificates;
mod formats;
mod generate;
mod patches;
mod values;
mod verdict;

use std::ops::Range;

use anyhow::{Result, ensure};
use generate::Generator;
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, Protocol, Service, Variant, Workload, eventually, free_port};

const MESH: &str = "
type: Mesh
name: any
mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}
skipCreatingInitialPolicies: ['*']";

pub fn seeds() -> Range<u64> {
    seeds_or(0..8)
}

pub fn seeds_or(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let (first, end) = text.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"type": kind, "mesh": "any", "name": name, "spec": spec})
}

/// Leaves `mark` in what the policies shape, so that Envoy's dump shows when it has all of a round. It also keeps the
/// transparent proxy on loopback.
fn marker(mark: &str) -> Value {
    let patch = |origin: &str, value: Value| json!({"operation": "Patch", "match": {"origin": origin}, "value": value.to_string()});
    let metadata = json!({"metadata": {"filterMetadata": {mark: {}}}});
    let mut changes = vec![
        json!({"listener": patch("transparent", json!({"address": {"socketAddress": {"address": "127.0.0.1"}}}))}),
        json!({"listener": patch("transparent", metadata.clone())}),
    ];
    for origin in ["inbound", "outbound"] {
        changes
            .extend(["listener", "cluster", "virtualHost"].map(|part| json!({part: patch(origin, metadata.clone())})));
    }
    resource("MeshProxyPatch", "marker", json!({"default": {"appendModifications": changes}}))
}

fn mark(seed: u64) -> String {
    format!("round-{seed}-mark")
}

/// Waits until Envoy has either taken the whole round or refused a part of it, and returns its refusals or its crash.
async fn refusals(zone: &ControlPlane, workload: &Workload, seed: u64) -> Result<Vec<String>> {
    eventually(async || {
        let log = workload.proxy.process.log();
        let is_refusal = |line: &&str| line.contains(" rejected: ") || line.contains("[critical]");
        let refusals: Vec<_> = log.lines().filter(is_refusal).map(String::from).collect();
        if refusals.is_empty() {
            let dump = zone.get_text(&format!("{}/xds", workload.proxy.path)).await?;
            let current = dump.matches(&mark(seed)).count();
            ensure!(current > 0 && current == dump.matches("-mark\"").count(), "an earlier round is still there");
            ensure!(!dump.contains("warming_"), "something is still warming");
            ensure!(workload.proxy.count(zone, "", ".update_rejected").await? == 0, "Envoy has refused an update");
        }
        Ok(refusals)
    })
    .await
}

#[tokio::test]
async fn envoy_loads_valid_policies_of_every_kind() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    zone.apply(MESH).unwrap();
    zone.apply(&marker("no mark yet").to_string()).unwrap();

    // Every address that a policy can name is this one, which hangs up on all callers.
    let sink = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let sink_port = sink.local_addr().unwrap().port();
    tokio::spawn(async move { while sink.accept().await.is_ok() {} });
    for protocol in ["grpc", "http"] {
        let spec = json!({"protocol": protocol, "endpoint": {"address": "127.0.0.1", "port": sink_port}});
        zone.apply(&resource("MeshOpenTelemetryBackend", protocol, spec).to_string()).unwrap();
    }

    let service = |name, protocols, calls| Service { mesh: "any", name, protocols, calls, tags: &[("version", "v1")] };
    let app = Workload::start(&zone, service("app", &Protocol::ALL, &["app"]), Variant::Delta).await.unwrap();
    let ports = json!({"redirectPortInbound": free_port().unwrap(), "redirectPortOutbound": free_port().unwrap(),
        "ipFamilyMode": "IPv4", "reachableServices": ["app-http"]});
    let intercept = |dataplane: &mut Value| dataplane["networking"]["transparentProxying"] = ports;
    let transparent = service("transparent", &[Protocol::Http], &[]);
    let transparent = Workload::start_with(&zone, transparent, Variant::StateOfTheWorld, intercept).await.unwrap();

    let folder = tempfile::tempdir().unwrap();
    let generator = Generator::new(values::Surroundings { sink_port, folder: folder.path().to_owned() });
    for seed in seeds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut documents = vec![marker(&mark(seed)).to_string()];
        // Two of each kind, so that they are merged.
        for (kind, name) in ursa_policies::kinds().into_iter().flat_map(|kind| [(kind, "a"), (kind, "b")]) {
            let document = generator.valid(kind, resource(kind.name, name, json!({})), &mut random);
            documents.push(document.to_string());
        }
        let documents = documents.join("\n");
        zone.apply(&documents).unwrap();
        for workload in [&app, &transparent] {
            let outcome = refusals(&zone, workload, seed).await;
            assert!(outcome.as_ref().is_ok_and(Vec::is_empty), "seed {seed}: {outcome:#?}\n{documents}");
        }
    }
}
