//! The steps of docs/migration.md, under traffic within a zone and both ways between two.

use anyhow::{Result, ensure};
use serde_json::json;
use ursa_e2e::{ControlPlane, Make, PostgresServer, Proxy, Variant, Workload, eventually, free_port};

use crate::fleet::{self, Calls, MESH, STAMPED, app, on_postgres, sees_stamp, stamp, started, swap};

struct Apps {
    web: Workload,
    api: Workload,
    _others: (Workload, Proxy, Proxy),
}

impl Apps {
    /// `web` and `db` are in east, and `api` is in west.
    async fn start(global: &ControlPlane, east: &ControlPlane, west: &ControlPlane) -> Result<(Self, Calls)> {
        global.apply(MESH)?;
        let ingress = |zone| Proxy::ingress(global, zone, Variant::StateOfTheWorld);
        let (web, db, api, one, other) = tokio::try_join!(
            app(east, "web", &["db", "api"]),
            app(east, "db", &[]),
            app(west, "api", &["db"]),
            ingress(east),
            ingress(west)
        )?;
        let calls = Calls::start(&[(&web, "db"), (&web, "api"), (&api, "db")]).await?;
        Ok((Self { web, api, _others: (db, one, other) }, calls))
    }

    async fn see(&self, value: &str) -> Result<()> {
        tokio::try_join!(sees_stamp(&self.web, "db", STAMPED, value), sees_stamp(&self.api, "db", STAMPED, value))
            .map(drop)
    }

    /// A change on global reaches both zones' proxies.
    async fn follow(&self, global: &ControlPlane, value: &str) -> Result<()> {
        global.apply(&stamp("db", value))?;
        self.see(value).await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn global_is_swapped_and_swapped_back() -> Result<()> {
    let postgres = PostgresServer::start()?;
    let mut global = started(on_postgres(fleet::global(Make::Kuma)?, &postgres)?).await?;
    let east = started(fleet::zone(Make::Ursa, "east", &global)?).await?;
    let west = started(fleet::zone(Make::Kuma, "west", &global)?).await?;
    let (apps, calls) = Apps::start(&global, &east, &west).await?;
    let user = global.token("user", json!({"name": "ada", "groups": ["mesh-system:admin"]})).await?;
    let cluster = global.get("/").await?["clusterId"].take();

    global.says("migrate check", "", 0, "KDS_AUTH_EXEMPT")?;
    global.run_migrate(&["up"])?;
    global.run_migrate(&["import", "--from-api", &global.url("")])?;
    apps.follow(&global, "kuma").await?;
    let again = global.run_migrate(&["import", "--from-postgres"])?;
    ensure!(again.contains("1 created") && again.contains(" 0 deleted"), "{again}");
    swap(&mut global, Make::Ursa).await?;
    assert_eq!(global.get("/").await?["clusterId"], cluster);
    assert!(global.send(&user, "GET /who-am-i", "").await?.contains("ada"));
    apps.follow(&global, "ursa").await?;
    let proxies = global.get("/meshes/shop/dataplanes").await?;
    for item in proxies["items"].as_array().into_iter().flatten() {
        let path = format!("/meshes/shop/dataplanes/{}/stats", item["name"].as_str().unwrap_or_default());
        eventually(async || global.get_text(&path).await).await?;
    }
    assert_eq!(proxies["total"], 3);
    calls.none_failed("under Ursa").await?;

    // Kuma is given Ursa's edits before any zone can reach it.
    let edits = global.ctl(&["export", "--profile=federation-with-policies"], "")?;
    global.process.set("URSA_MULTIZONE_GLOBAL_KDS_GRPC_PORT", free_port()?);
    swap(&mut global, Make::Kuma).await?;
    let generators = global.get("/hostnamegenerators").await?["total"].take();
    global.apply(&edits)?;
    assert_eq!(global.get("/hostnamegenerators").await?["total"], generators, "no zone's own became global's");
    assert!(global.get_text("/meshes/shop/meshhttproutes/stamp-db").await?.contains("ursa"));
    global.process.set("URSA_MULTIZONE_GLOBAL_KDS_GRPC_PORT", global.kds_port);
    swap(&mut global, Make::Kuma).await?;
    apps.follow(&global, "back").await?;
    calls.none_failed("under Kuma again").await
}

async fn swap_a_zone_and_back(make_of_global: Make, source: &str) -> Result<()> {
    let (postgres, global) = (PostgresServer::start()?, started(fleet::global(make_of_global)?).await?);
    let mut east = started(on_postgres(fleet::zone(Make::Kuma, "east", &global)?, &postgres)?).await?;
    let west = started(fleet::zone(Make::Kuma, "west", &global)?).await?;
    let (apps, calls) = Apps::start(&global, &east, &west).await?;

    east.says("migrate check", "", 0, "0 refusals")?;
    east.run_migrate(&["up"])?;
    east.run_migrate(&["import", &source.replace("URL", &east.url(""))])?;
    swap(&mut east, Make::Ursa).await?;
    apps.follow(&global, "ursa").await?;
    all_connect(&east).await?;
    calls.none_failed("with an Ursa zone").await?;
    apps.web.proxy.has_no_complaint(&east).await?;

    swap(&mut east, Make::Kuma).await?;
    apps.follow(&global, "back").await?;
    all_connect(&east).await?;
    calls.none_failed("with a Kuma zone again").await
}

/// Waits until this very process holds the streams of the zone's proxies.
async fn all_connect(zone: &ControlPlane) -> Result<()> {
    let instance = zone.get("/").await?["instanceId"].to_string();
    for path in ["/meshes/shop/dataplanes/web", "/meshes/shop/dataplanes/db", "/zoneingresses/ingress"] {
        eventually(async || {
            ensure!(zone.get_text(&format!("{path}/_overview")).await?.contains(&instance), "{path} is not connected");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_is_swapped_and_swapped_back_under_kumas_global() -> Result<()> {
    swap_a_zone_and_back(Make::Kuma, "--from-postgres").await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_is_swapped_and_swapped_back_under_ursas_global() -> Result<()> {
    swap_a_zone_and_back(Make::Ursa, "--from-api=URL").await
}
