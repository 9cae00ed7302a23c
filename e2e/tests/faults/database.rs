//! Postgres crashes, stalls, moves, goes back in time, or hides behind a pooler.

use anyhow::{Context, ensure};
use ursa_e2e::{ControlPlane, Link, Protocol, eventually};

use crate::{
    net::{self, Net, Plan, leads, logged},
    traffic,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_of_postgres_fails_writes_and_no_call() {
    let mut net = Net::start().await;
    let traffic = net.traffic().await;
    net.postgres.kill();
    traffic.until("a write to fail", |now| !now.failed_writes.is_empty()).await.unwrap();
    traffic.goes_on().await.unwrap();

    net.postgres.restart().unwrap();
    net.database.aim_at(&[net.postgres.port()]);
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stall_of_postgres_that_outlasts_every_lease_fails_no_call() {
    let net = Net::start().await;
    let traffic = net.traffic().await;
    net.database.set(Link::Stalled);
    for cp in net.global.iter().chain(&net.east) {
        let stepped_down = async || {
            ensure!(!leads(cp).await?, "it still leads");
            cp.probe("/ready").await
        };
        eventually(stepped_down).await.unwrap();
    }
    net.database.set(Link::Sound);
    net.settle(traffic).await.unwrap();
}

/// The old server's connections, those that listen for changes among them, are never closed.
#[tokio::test(flavor = "multi_thread")]
async fn a_failover_that_leaves_every_connection_silent_loses_nothing() {
    let mut net = Net::start().await;
    let traffic = net.traffic().await;
    net.database.forget();
    net.postgres.kill();
    net.postgres.restart().unwrap();
    net.database.aim_at(&[net.postgres.port()]);
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn everything_works_through_a_pooler_in_transaction_mode() {
    let net = Net::start_as(Plan { through_pooler: true, ..Plan::default() }).await;
    let traffic = net.traffic().await;
    traffic.goes_on().await.unwrap();
    assert_eq!(traffic.tally().unwrap().failed_writes, [""; 0]);
    net.settle(traffic).await.unwrap();
    for cp in net.global.iter().chain(&net.east) {
        logged(cp, "no notification comes through").await;
        assert!(!cp.process.log().contains("the store is unavailable"), "{}", cp.process.log());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_under_a_running_global_takes_no_zone_back_until_it_is_accepted() {
    let net = Net::start().await;
    let backup = net.postgres.back_up("global").unwrap();
    let traffic = net.traffic().await;
    traffic.rest().await.unwrap();

    eventually(async || net.postgres.sql("global", &backup)).await.unwrap();
    let held_back = async |expected| {
        let zones = net.global[0].ctl(&["inspect", "zones"], "")?;
        ensure!(zones.matches("Held back").count() == expected, "{zones}");
        Ok(())
    };
    eventually(async || held_back(2).await).await.unwrap();
    traffic.goes_on().await.unwrap();
    let latest = traffic.stop().await.unwrap();

    net.west.ctl(&["accept-global"], "").unwrap();
    eventually(async || held_back(1).await).await.unwrap();
    for (zone, expected) in [(&net.west, 0), (&net.east[0], latest)] {
        let has_it = async || {
            ensure!(traffic::stamp_of(&zone.get("/meshhttproutes").await?["items"][0])? == expected);
            Ok(())
        };
        eventually(has_it).await.unwrap();
    }
}

async fn knows_later(plane: &ControlPlane) -> anyhow::Result<()> {
    let ingresses = plane.get_text("/zoneingresses").await?;
    ensure!(ingresses.contains("later-http"), "{ingresses}");
    Ok(())
}

/// No operator writes after the backup, so no zone lacks a commit.
#[tokio::test(flavor = "multi_thread")]
async fn a_restored_global_relays_nothing_old_of_a_zone_that_has_yet_to_return() {
    for stops_first in [false, true] {
        let mut net = Net::start().await;
        let backup = net.postgres.back_up("global").unwrap();
        let _later = net::backend(&net.west, "later").await.unwrap();
        eventually(async || knows_later(&net.east[0]).await).await.unwrap();
        net.west.process.kill();
        net.global.iter_mut().filter(|_| stops_first).for_each(|replica| replica.process.kill());
        eventually(async || net.postgres.sql("global", &backup)).await.unwrap();
        for replica in net.global.iter_mut().filter(|_| stops_first) {
            replica.start().await.unwrap();
        }

        eventually(async || net.global[0].says("inspect zones", "", 0, "Held back")).await.unwrap();
        eventually(async || net.global[0].says("inspect zones", "", 0, "Offline")).await.unwrap();
        knows_later(&net.east[0]).await.unwrap();

        // Neither side may know it from memory alone.
        net.global.iter_mut().chain(&mut net.east).for_each(|replica| replica.process.kill());
        for replica in &mut net.global {
            replica.start().await.unwrap();
        }
        let alarms = |zone: &ControlPlane| zone.process.log().matches("may be from a backup").count();
        let before = alarms(&net.east[0]);
        net.east[0].start().await.unwrap();
        let alarmed = async || (alarms(&net.east[0]) > before).then_some(()).context("east has raised no alarm");
        eventually(alarmed).await.unwrap();
        knows_later(&net.east[0]).await.unwrap();

        net.west.start().await.unwrap();
        eventually(async || net.global[0].says("status", "", 0, "live")).await.unwrap();
        knows_later(&net.east[0]).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_goes_on_at_a_restored_replica_that_started_after_the_others_had_synced() {
    let mut net = Net::start().await;
    let backup = net.postgres.back_up("global").unwrap();
    let _later = net::backend(&net.west, "later").await.unwrap();
    eventually(async || knows_later(&net.east[0]).await).await.unwrap();
    net.kds.aim_at(&[]);
    net.global.iter_mut().for_each(|replica| replica.process.kill());
    net.postgres.sql("global", &backup).unwrap();

    net.global[0].start().await.unwrap();
    let first = format!("grpcs://localhost:{}", net.global[0].kds_port);
    net.west.process.set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", first);
    net.west.start().await.unwrap();
    eventually(async || knows_later(&net.global[0]).await).await.unwrap();
    net.global[1].start().await.unwrap();
    net.kds.aim_at(&[net.global[1].kds_port]);
    logged(&net.west, "not connected to global").await;
    eventually(async || net.global[0].says("status", "", 0, "live")).await.unwrap();
    knows_later(&net.east[0]).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_under_a_running_zone_is_mended_before_any_proxy_sees_it() {
    let net = Net::start().await;
    let backup = net.postgres.back_up("east").unwrap();
    let traffic = net.traffic().await;
    let later = net::client(&net.east[0], "later").await.unwrap();
    eventually(async || later.call("backend", Protocol::Tcp).await).await.unwrap();

    eventually(async || net.postgres.sql("east", &backup)).await.unwrap();
    for replica in &net.east {
        logged(replica, "the database was restored").await;
    }
    eventually(async || net.east[0].get(&later.proxy.path).await.context("it has not registered again")).await.unwrap();
    net.settle(traffic).await.unwrap();
}
