//! Control planes that die, pause, run out of disk or disagree about the time.

use std::{collections::BTreeSet, fs};

use anyhow::ensure;
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use ursa_e2e::{Protocol, eventually};

use crate::net::{self, Net, leader, leads, logged, online};

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_leaders_or_every_control_plane_loses_nothing() {
    let mut net = Net::start().await;
    let traffic = net.traffic().await;
    for replicas in [&mut net.global, &mut net.east] {
        replicas[leader(replicas).await].process.kill();
    }
    traffic.progresses().await.unwrap();

    for cp in net.global.iter_mut().chain(&mut net.east).chain([&mut net.west]) {
        cp.process.kill();
    }
    traffic.goes_on().await.unwrap();
    for cp in net.east.iter_mut().chain([&mut net.west]).chain(&mut net.global) {
        cp.start().await.unwrap();
    }
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_that_loses_its_store_fails_no_call_while_its_proxies_return() {
    let mut net = Net::start().await;
    let traffic = net.traffic().await;
    net.west.process.set("URSA_STORE_TYPE", "memory");
    net.west.start().await.unwrap();
    logged(&net.west, "a running proxy was not in the store").await;
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_leader_is_replaced_and_does_no_harm_when_it_wakes() {
    let net = Net::start().await;
    let traffic = net.traffic().await;
    let paused = [(&net.global, leader(&net.global).await), (&net.east, leader(&net.east).await)];
    for (replicas, old) in paused {
        replicas[old].process.signal(Signal::STOP).unwrap();
    }
    net.api.aim_at(&[net.global[1 - paused[0].1].api_port]);
    for (replicas, old) in paused {
        let took_over = async || {
            ensure!(leads(&replicas[1 - old]).await?, "the other replica does not lead");
            Ok(())
        };
        eventually(took_over).await.unwrap();
    }
    let before = traffic.tally().unwrap().written;
    traffic.until("writes under the new leaders", |now| now.written > before + 5).await.unwrap();

    for (replicas, old) in paused {
        replicas[old].process.signal(Signal::CONT).unwrap();
        assert_ne!(leader(replicas).await, old);
    }
    net.settle(traffic).await.unwrap();
}

/// With a limit of nothing on the size of its files, neither its database nor its log can be written.
#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_stops_writes_and_nothing_else() {
    let net = Net::start().await;
    let traffic = net.traffic().await;
    let limit = |current| prlimit(net.west.process.pid().ok(), Resource::Fsize, Rlimit { current, maximum: None });
    let dataplane = "{type: Dataplane, mesh: shop, name: late,
        networking: {address: 127.0.0.2, inbound: [{port: 1, tags: {kuma.io/service: late}}]}}";

    limit(Some(0)).unwrap();
    let refusal = net.west.apply(dataplane).unwrap_err().to_string();
    assert!(refusal.contains("the store is unavailable"), "{refusal}");
    traffic.goes_on().await.unwrap();
    net.west.probe("/ready").await.unwrap();
    assert_eq!(net.west.get("/dataplanes").await.unwrap()["total"], 1);

    limit(None).unwrap();
    net.west.apply(dataplane).unwrap();
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn clocks_that_are_minutes_apart_fail_no_call() {
    let folders = fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    let library = folders.map(|it| it.join("faketime/libfaketimeMT.so.1")).find(|it| it.exists());
    let library = library.expect("libfaketime is installed; `make test-faults` does that");
    let mut net = Net::start().await;
    let traffic = net.traffic().await;

    let replicas = net.global.iter_mut().chain(&mut net.east).chain([&mut net.west]);
    for (cp, skew) in replicas.zip(["+2m", "-2m", "-2m", "+2m", "+2m"]) {
        assert!(cp.process.terminate().await.unwrap().success());
        cp.process.set("LD_PRELOAD", library.display()).set("FAKETIME", skew).set("FAKETIME_DONT_FAKE_MONOTONIC", 1);
        cp.start().await.unwrap();
    }
    let date = async |cp: &ursa_e2e::ControlPlane| {
        let answer = crate::traffic::http().build().unwrap().get(cp.url("/")).send().await.unwrap();
        answer.headers()["date"].to_str().unwrap().rsplit_once(':').unwrap().0.to_owned()
    };
    assert_ne!(date(&net.global[0]).await, date(&net.global[1]).await, "the clocks were not set apart");

    let newcomer = net::client(&net.east[0], "newcomer").await.unwrap();
    eventually(async || newcomer.call("backend", Protocol::Tcp).await).await.unwrap();
    for replicas in [&net.global, &net.east] {
        leader(replicas).await;
    }
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_keeps_its_traffic_without_its_control_plane_and_loses_it_when_it_dies_whole() {
    let mut net = Net::start().await;
    let _local = net::backend(&net.east[0], "backend.local").await.unwrap();
    let answered_by = async |net: &Net, expected: &[&str]| {
        let mut answers = BTreeSet::new();
        for _ in 0..20 {
            answers.insert(net.client.call("backend", Protocol::Http).await?);
        }
        ensure!(answers.iter().eq(expected), "the answers are {answers:?}");
        Ok(())
    };
    let shown_online = async |net: &Net, expected: &[&str]| {
        let mut names = online(&net.global[0], "/dataplanes").await?;
        names.extend(online(&net.global[0], "/zoneingresses").await?);
        names.sort();
        ensure!(names == expected, "{names:?} are online");
        Ok(())
    };
    let both = ["backend in west", "backend.local in east"];
    eventually(async || answered_by(&net, &both).await).await.unwrap();

    let traffic = net.traffic().await;
    net.west.process.kill();
    eventually(async || shown_online(&net, &["backend.local", "client"]).await).await.unwrap();
    answered_by(&net, &both).await.unwrap();
    traffic.stop().await.unwrap();

    net.ingress.process.kill();
    eventually(async || answered_by(&net, &both[1..]).await).await.unwrap();

    net.west.start().await.unwrap();
    net.ingress.process.restart().unwrap();
    eventually(async || answered_by(&net, &both).await).await.unwrap();
    eventually(async || shown_online(&net, &["backend", "backend.local", "client", "ingress"]).await).await.unwrap();
}
