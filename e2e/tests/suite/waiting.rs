//! `apply --wait`, `status`, and the rejections that stand on resources, with real Envoys.

use anyhow::{Result, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, Link, PostgresServer, Protocol, Relay, Service, Variant, Workload, eventually};

use crate::shop;

const APPLY: &str = "apply -f - --wait";
const APPLY_BRIEFLY: &str = "apply -f - --wait --timeout 1s";

/// Envoy wants the router to be the last filter.
const REFUSED_BY_ENVOY: &str = "
type: MeshProxyPatch
mesh: shop
name: broken
spec:
  default:
    appendModifications: [{httpFilter: {operation: Remove, match: {name: envoy.filters.http.router}}}, {httpFilter: {
      operation: AddLast,
      value: '{name: cors, typedConfig: {\"@type\": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}}'}}]";

const UNTRANSLATABLE: &str = "
type: MeshProxyPatch
mesh: shop
name: misfit
spec:
  default:
    appendModifications:
      - listener: {operation: Patch, match: {origin: inbound}, jsonPatches: [{op: replace, path: /nowhere, value: 1}]}";

/// It concerns the backends, and no client.
const BAN: &str = "
type: MeshTrafficPermission
mesh: shop
name: ban
spec:
  targetRef: {kind: MeshSubset, tags: {kuma.io/service: backend-http}}
  from: [{targetRef: {kind: MeshSubset, tags: {team: intruders}}, default: {action: Deny}}]";

/// It concerns the clients, and no backend.
fn all_to(colour: &str) -> String {
    shop::route("backend-http", &[("/", &[(colour, 1)])])
}

async fn backends(zone: &ControlPlane) -> [Workload; 2] {
    let backend = async |colour, variant| shop::backend(zone, colour, Protocol::Http, variant).await;
    [backend("blue", Variant::Delta).await, backend("green", Variant::StateOfTheWorld).await]
}

async fn reaches(client: &Workload, colour: &str) -> Result<()> {
    let answer = client.call("backend", Protocol::Http).await?;
    ensure!(answer.starts_with(&format!("backend.{colour} ")), "{answer} answers, and not {colour}");
    Ok(())
}

async fn reaches_both(client: &Workload) -> Result<()> {
    eventually(async || reaches(client, "blue").await).await?;
    eventually(async || reaches(client, "green").await).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_covers_every_replica_and_zone_and_names_whoever_is_behind() -> Result<()> {
    let (database, mut global) = (PostgresServer::start()?, ControlPlane::global()?);
    global.start().await?;
    global.apply(&shop::mesh("1h"))?;
    let (mut leader, mut west) = (global.zone("east").await?, global.zone("west").await?);
    let link = Relay::to(&[global.kds_port]).await?;
    leader.process.set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpcs://localhost:{}", link.port));
    leader.use_postgres(&database);
    leader.migrate()?;
    tokio::try_join!(leader.start(), west.start())?;
    let mut follower = leader.replica()?;
    follower.start().await?;
    let (_backends, client) = (backends(&leader).await, shop::client(&follower, Variant::Delta).await);
    reaches_both(&client).await?;
    eventually(async || global.says("status", "", 0, "live")).await?;

    for colour in ["blue", "green", "blue"] {
        global.says(APPLY, &all_to(colour), 0, "west: live")?;
        reaches(&client, colour).await?;
    }
    let mut local: Value = serde_json::from_str(&all_to("green"))?;
    local["labels"] = json!({"kuma.io/origin": "zone"});
    follower.says(APPLY, &local.to_string(), 0, "east: live")?;
    reaches(&client, "green").await?;
    leader.says("rollback meshhttproute colours -m shop --wait", "", 0, "east: live")?;
    reaches(&client, "blue").await?;

    client.proxy.process.signal_all(Signal::STOP)?;
    let report = global.says_json(APPLY_BRIEFLY, &all_to("green"), 4, "east: pending")?;
    let status = format!("status {}", report["revision"]);
    let said = eventually(async || global.says(&status, "", 4, "client has not answered")).await?;
    assert!(!said.contains("backend"), "{said}");
    global.says(APPLY, BAN, 0, "east: live")?;
    global.says(APPLY_BRIEFLY, &all_to("green"), 4, "east: pending")?;
    follower.says("status", "", 4, "east")?;

    // The zone gets a change and its undoing in one sync, and so sees neither.
    link.set(Link::Cut);
    global.apply(&all_to("blue"))?;
    let undone = global.says_json(APPLY_BRIEFLY, &all_to("green"), 4, "east: pending")?;
    link.set(Link::Sound);
    eventually(async || global.says(&format!("status {}", undone["revision"]), "", 4, "client has not answered"))
        .await?;
    client.proxy.process.signal_all(Signal::CONT)?;
    global.says(&format!("{status} --wait"), "", 0, "")?;
    reaches(&client, "green").await?;

    west.process.kill();
    let report = global.says_json(APPLY_BRIEFLY, &all_to("blue"), 4, "west: pending")?;
    let status = format!("status {}", report["revision"]);
    eventually(async || global.says(&status, "", 4, "west: pending; it is offline")).await?;
    west.start().await?;
    global.says(&format!("{status} --wait"), "", 0, "west: live")?;

    a_rejection_reaches_global_and_stands_until_it_is_mended(&global, &follower).await?;

    // The client still has the old route, and only the replica that has died knew that.
    follower.process.kill();
    global.says(APPLY_BRIEFLY, &all_to("green"), 4, "east: pending")?;
    reaches(&client, "blue").await
}

async fn a_rejection_reaches_global_and_stands_until_it_is_mended(
    global: &ControlPlane,
    zone: &ControlPlane,
) -> Result<()> {
    const BLAME: &str = "MeshProxyPatch shop/broken is refused by Envoy in zone east";
    let said = global.says(APPLY, REFUSED_BY_ENVOY, 3, BLAME)?;
    assert!(said.contains("terminal filter"), "{said}");
    for plane in [global, zone] {
        eventually(async || plane.says("get meshproxypatches -m shop -o wide", "", 0, "terminal filter")).await?;
        eventually(async || plane.says("inspect dataplanes -m shop", "", 0, "Stuck")).await?;
        plane.says("status", "", 3, BLAME)?;
    }
    let said = global.says(APPLY, &BAN.replace("intruders", "strangers"), 3, BLAME)?;
    assert!(said.contains("is stuck on old configuration") && !said.contains("shop/ban is"), "{said}");

    global.says("delete meshproxypatch broken -m shop --wait", "", 0, "is live")?;
    global.says("status --wait", "", 0, "")?;
    eventually(async || {
        let listed = global.says("inspect dataplanes -m shop", "", 0, "Online")?;
        ensure!(!listed.contains("Stuck"), "{listed}");
        Ok(())
    })
    .await?;

    zone.apply("{type: Secret, mesh: shop, name: taken, labels: {kuma.io/origin: zone}, data: YQ==}")?;
    global.says(APPLY, "{type: Secret, mesh: shop, name: taken, data: Yg==}", 3, "did not sync in zone east")?;
    eventually(async || global.says("get secret taken -m shop -o json", "", 0, "another origin has this name")).await?;
    global.says("delete secret taken -m shop --wait", "", 0, "is live").map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_holds_on_each_transport_and_tells_what_cannot_be_translated() -> Result<()> {
    let zone = shop::lone_zone().await;
    let (_backends, mut clients) = (backends(&zone).await, Vec::new());
    for variant in [Variant::StateOfTheWorld, Variant::SeparateStateOfTheWorld, Variant::SeparateDelta, Variant::Rest] {
        let name = &format!("client.{variant:?}").to_lowercase();
        let service = Service { mesh: "shop", name, protocols: &[Protocol::Http], tags: &[], calls: &["backend"] };
        clients.push(Workload::start(&zone, service, variant).await?);
    }
    for client in &clients {
        reaches_both(client).await?;
    }
    for colour in ["blue", "green"] {
        zone.says(APPLY, &all_to(colour), 0, "is live")?;
        for client in &clients {
            reaches(client, colour).await.map_err(|error| error.context(client.proxy.path.clone()))?;
        }
    }

    const BLAME: &str = "MeshProxyPatch shop/misfit cannot be translated";
    zone.says(APPLY, UNTRANSLATABLE, 3, BLAME)?;
    eventually(async || zone.says("get meshproxypatch misfit -m shop -o json", "", 0, "/nowhere")).await?;
    zone.says(APPLY, BAN, 3, BLAME)?;
    zone.says(APPLY, &all_to("blue"), 0, "is live")?;
    zone.says("rollback meshproxypatch misfit -m shop --wait", "", 0, "is live")?;
    zone.says("status --wait", "", 0, "live").map(drop)
}
