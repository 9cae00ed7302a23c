//! Several replicas, all serving.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use futures::future::{join_all, try_join_all};
use rustix::process::Signal;
use serde_json::json;
use ursa_e2e::{ControlPlane, PostgresServer, Relay, eventually};

use crate::{
    net::{self, Net, Plan, open_subscriptions},
    traffic,
};

/// As a balancer would, it stops using a replica only once that is not ready.
async fn roll(replicas: &mut [ControlPlane; 2], balancer: &Relay, port: fn(&ControlPlane) -> u16) {
    for index in 0..2 {
        replicas[index].process.signal(Signal::TERM).unwrap();
        eventually(async || replicas[index].probe("/ready").await.err().context("it is ready")).await.unwrap();
        balancer.aim_at(&[port(&replicas[1 - index])]);
        assert!(replicas[index].process.terminate().await.unwrap().success());
        replicas[index].start().await.unwrap();
        balancer.aim_at(&replicas.each_ref().map(port));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_fails_no_call_and_no_write() {
    let mut net = Net::start_as(Plan { settings: &[("URSA_GENERAL_DRAIN_TIME", "2s")], ..Plan::default() }).await;
    let traffic = net.traffic().await;
    roll(&mut net.global, &net.api, |it| it.api_port).await;
    roll(&mut net.east, &net.xds, |it| it.xds_port).await;
    assert_eq!(traffic.tally().unwrap().failed_writes, [""; 0]);
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn proxies_spread_back_over_a_replica_that_returns() {
    let mut net =
        Net::start_as(Plan { settings: &[("URSA_DP_SERVER_REBALANCE_DELAY", "5s")], ..Plan::default() }).await;
    assert!(net.east[1].process.terminate().await.unwrap().success());
    let _more = try_join_all(["a", "b", "c"].map(|name| net::client(&net.east[0], name))).await.unwrap();
    let held_by = async |net: &Net, expected: usize| {
        let overviews = net.east[0].get("/dataplanes/_overview").await?;
        let open = Vec::from_iter(overviews["items"].as_array().into_iter().flatten().flat_map(open_subscriptions));
        let holders = BTreeSet::from_iter(open.iter().map(|it| it["controlPlaneInstanceId"].as_str()));
        ensure!((open.len(), holders.len()) == (4, expected), "{} proxies are on {holders:?}", open.len());
        Ok(())
    };
    eventually(async || held_by(&net, 1).await).await.unwrap();

    let traffic = net.traffic().await;
    net.east[1].start().await.unwrap();
    eventually(async || held_by(&net, 2).await).await.unwrap();
    net.settle(traffic).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn any_replica_of_global_reaches_any_proxy() {
    let net = Net::start().await;
    net.settle(net.traffic().await).await.unwrap();
    for global in &net.global {
        for proxy in global.get("/dataplanes").await.unwrap()["items"].as_array().unwrap() {
            let path = format!("/meshes/shop/dataplanes/{}/stats", proxy["name"].as_str().unwrap());
            assert!(global.get_text(&path).await.unwrap().contains("server.uptime"));
        }
    }
    let port = &net.global[0].process.env["URSA_INTER_CP_SERVER_PORT"];
    let without_certificate = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build();
    without_certificate.unwrap().post(format!("https://127.0.0.1:{port}/envoy-admin")).send().await.unwrap_err();
}

#[tokio::test(flavor = "multi_thread")]
async fn races_between_replicas_lose_no_update_and_leave_no_orphan() {
    let (postgres, mut first) = (PostgresServer::start().unwrap(), ControlPlane::global().unwrap());
    first.use_postgres(&postgres);
    first.migrate().unwrap();
    first.start().await.unwrap();
    let mut second = first.replica().unwrap();
    second.start().await.unwrap();
    let (replicas, http) = ([first, second], traffic::http().build().unwrap());
    let url = |index: usize, name: &str| replicas[index % 2].url(&format!("/meshes/shop/meshhttproutes/{name}"));
    let mesh = json!({"type": "Mesh", "name": "shop"}).to_string();
    replicas[0].apply(&format!("{mesh}\n---\n{}", traffic::route(0))).unwrap();

    let increment = async |index| loop {
        let read = http.get(url(index, "stamp")).send().await.unwrap();
        let write = http.put(url(index, "stamp")).header("if-match", read.headers()["etag"].clone());
        let next = traffic::route(traffic::stamp_of(&read.json().await.unwrap()).unwrap() + 1);
        match write.json(&next).send().await.unwrap().status().as_u16() {
            200 => return,
            status => assert_eq!(status, 412),
        }
    };
    join_all((0..12).map(&increment)).await;
    assert_eq!(traffic::stamp_of(&replicas[1].get("/meshes/shop/meshhttproutes/stamp").await.unwrap()).unwrap(), 12);

    for _ in 0..5 {
        replicas[0].apply(&mesh).unwrap();
        let mut requests = Vec::from_iter((0..8).map(|index| {
            let mut route = traffic::route(0);
            route["name"] = format!("r{index}").into();
            http.put(url(index, &format!("r{index}"))).json(&route).send()
        }));
        requests.insert(4, http.delete(replicas[0].url("/meshes/shop")).send());
        let statuses = Vec::from_iter(join_all(requests).await.into_iter().map(|it| it.unwrap().status().as_u16()));
        assert!(statuses[4] == 200 && statuses.iter().all(|status| *status < 500), "{statuses:?}");
        assert_eq!(replicas[1].get("/meshhttproutes").await.unwrap()["total"], 0);
    }
}
