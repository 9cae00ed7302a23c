//! Zones and launchers of both makes in one mesh.

use std::{net::Ipv4Addr, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::{net::UdpSocket, time::timeout};
use ursa_e2e::{
    ControlPlane, Make, PostgresServer, Protocol, Proxy, Service, Variant, Workload, eventually, free_port,
    identified::{self, allow, share_trusts, site},
};

use crate::fleet::{self, app, on_postgres, started, swap};

async fn calls_cross_under_mesh_identity(make_of_global: Make) -> Result<()> {
    let global = started(fleet::global(make_of_global)?).await?;
    let east = started(fleet::zone(Make::Kuma, "east", &global)?).await?;
    let west = started(fleet::zone(Make::Ursa, "west", &global)?).await?;
    global.apply(&format!("{}---\n{}", identified::MESH, allow(&["east", "west"])))?;
    let port = free_port()?;
    let ((in_east, _one), (in_west, _other)) = tokio::try_join!(site(&east, "west", port), site(&west, "east", port))?;
    share_trusts(&global).await?;

    for (allowed, expected) in [
        (&["east", "west"][..], ["west in west", "east in east"]),
        (&["east"], ["west in west", "403"]),
        (&["west"], ["403", "east in east"]),
    ] {
        global.apply(&allow(allowed))?;
        eventually(async || {
            let answers = [in_east.call("west", Protocol::Http).await, in_west.call("east", Protocol::Http).await];
            let answers = answers.map(|it| it.unwrap_or_else(|error| error.root_cause().to_string()));
            ensure!(
                answers.iter().zip(expected).all(|(answer, start)| answer.starts_with(start)),
                "{allowed:?}: {answers:?}"
            );
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_cross_under_mesh_identity_and_kumas_global() -> Result<()> {
    calls_cross_under_mesh_identity(Make::Kuma).await
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_cross_under_mesh_identity_and_ursas_global() -> Result<()> {
    calls_cross_under_mesh_identity(Make::Ursa).await
}

#[tokio::test(flavor = "multi_thread")]
async fn each_global_shows_what_a_zone_of_the_other_make_cannot_do() -> Result<()> {
    let ursa = started(fleet::global(Make::Ursa)?).await?;
    let east = started(fleet::zone(Make::Kuma, "east", &ursa)?).await?;
    ursa.apply(
        "{type: MeshLoadBalancingStrategy, mesh: default, name: near,
          spec: {to: [{targetRef: {kind: Mesh}, default: {localityAwareness: {localZone: {topology: {mode: Balanced}}}}}]}}",
    )?;
    eventually(async || ursa.says("inspect zones -o wide", "", 0, "MeshLoadBalancingStrategy/near")).await?;
    let copy = async || east.get("/meshloadbalancingstrategies").await?["items"].get(0).cloned().context("no copy");
    assert_eq!(eventually(copy).await?["spec"]["to"][0]["default"], json!({"localityAwareness": {}}));

    let kuma = started(fleet::global(Make::Kuma)?).await?;
    let west = started(fleet::zone(Make::Ursa, "west", &kuma)?).await?;
    let all = json!([{"match": {"kuma.io/service": "*"}}]);
    let permission =
        json!({"type": "TrafficPermission", "mesh": "default", "name": "old", "sources": all, "destinations": all});
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    http.put(kuma.url("/meshes/default/traffic-permissions/old")).json(&permission).send().await?.error_for_status()?;
    eventually(async || {
        let stats = kuma.get("/zones/west/_overview").await?["zoneInsight"]["subscriptions"][0]["status"].clone();
        ensure!(
            stats["stat"]["TrafficPermission"]["responsesRejected"] == "1"
                && stats["total"]["responsesRejected"] == "1",
            "{stats}"
        );
        Ok(())
    })
    .await?;
    assert!(west.process.log().contains("TrafficPermission is not supported"));
    Ok(())
}

/// The first address that the DNS server on `port` has for `name`.
async fn resolve(port: u16, name: &str) -> Result<Ipv4Addr> {
    let labels = name.split('.').flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
    let query: Vec<u8> =
        [0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0].into_iter().chain(labels).chain([0, 0, 1, 0, 1]).collect();
    let (socket, mut answer) = (UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?, [0; 512]);
    socket.send_to(&query, (Ipv4Addr::LOCALHOST, port)).await?;
    let length = timeout(Duration::from_secs(1), socket.recv(&mut answer)).await??;
    ensure!(answer[7] > 0, "{name} has no address");
    Ok(<[u8; 4]>::try_from(&answer[length - 4..length])?.into())
}

#[tokio::test(flavor = "multi_thread")]
async fn kumas_launcher_serves_ursas_dns_records_with_the_addresses_that_kuma_gave() -> Result<()> {
    let (postgres, mut zone) = (PostgresServer::start()?, ControlPlane::lone_zone("east")?);
    zone.run_as(Make::Kuma)?;
    let mut zone = started(on_postgres(zone, &postgres)?).await?;
    zone.apply(fleet::MESH)?;
    let _db = app(&zone, "db", &[]).await?;
    let (dns, [inbound, outbound]) = (free_port()?, [free_port()?, free_port()?]);
    let service = Service { mesh: "shop", name: "web", protocols: &[Protocol::Http], ..Service::default() };
    let redirection = json!({"redirectPortInbound": inbound, "redirectPortOutbound": outbound, "ipFamilyMode": "IPv4"});
    let edit = |dataplane: &mut Value| dataplane["networking"]["transparentProxying"] = redirection;
    let mut web = Workload::start_with(&zone, service, Variant::StateOfTheWorld, edit).await?;
    let Proxy { process, .. } = &mut web.proxy;
    process.set("KUMA_DNS_ENABLED", true).set("KUMA_DNS_PROXY_PORT", dns).restart()?;
    let given = eventually(async || resolve(dns, "db-http.mesh").await).await?;

    zone.run_migrate(&["up"])?;
    let by_api = zone.run_migrate(&["import", "--from-api", &zone.url("")]);
    assert!(by_api.is_err_and(|error| error.to_string().contains("--from-postgres")));
    zone.run_migrate(&["import", "--from-postgres"])?;
    swap(&mut zone, Make::Ursa).await?;
    let _later = app(&zone, "later", &[]).await?;
    eventually(async || resolve(dns, "later-http.mesh").await).await?;
    assert_eq!(resolve(dns, "db-http.mesh").await?, given);
    Ok(())
}
