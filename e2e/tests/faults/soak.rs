//! Churn, kills and 60 s certificates under traffic, for as long as `SOAK_SECONDS` says.
//!
//! The second replica of global and of east, and west, are killed in turn. A fresh process proves nothing about
//! memory, so the first replicas, which lead, are never killed, and theirs is what is measured.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use ursa_e2e::{ControlPlane, Link, Protocol, eventually};

use crate::{
    net::{self, Net, Plan},
    traffic,
};

const CHURNED: usize = 50;
/// What the allocator may add without anything leaking.
const GROWTH_ALLOWED: f64 = 1.1;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make soak` runs it"]
async fn churn_kills_and_short_certificates_fail_no_call_and_grow_no_memory() {
    let seconds = std::env::var("SOAK_SECONDS").ok().and_then(|text| text.parse().ok());
    let length = Duration::from_secs(seconds.expect("SOAK_SECONDS is a whole number"));
    let settings = &[("URSA_STORE_DRIFT_CHECK_INTERVAL", "20s")];
    let mut net = Net::start_as(Plan { certificate_lifetime: "60s", settings, ..Plan::default() }).await;
    let (traffic, started, mut memory) = (net.traffic().await, Instant::now(), [Vec::new(), Vec::new()]);

    let mut round = 0;
    while started.elapsed() < length {
        churn(&net, round).await.unwrap();
        let fault = strike(&mut net, round).await.unwrap();
        traffic.progresses().await.unwrap();
        traffic.goes_on().await.unwrap();
        let now = [&net.global[0], &net.east[0]].map(|cp| private_kib(cp).unwrap());
        memory.iter_mut().zip(now).for_each(|(samples, kib)| samples.push(kib));
        let (tally, at) = (traffic.tally().unwrap(), started.elapsed().as_secs());
        println!("{at:5} s  {:6} calls  {:5} writes  KiB {now:?}  {fault}", tally.calls, tally.written);
        round += 1;
    }
    net.settle(traffic).await.unwrap();

    for (name, samples) in ["global", "east"].into_iter().zip(memory) {
        let (earlier, later) = medians_of_last_thirds(samples).unwrap();
        println!("{name}: {earlier} KiB in the middle third, {later} KiB in the last");
        assert!(later as f64 <= earlier as f64 * GROWTH_ALLOWED, "the memory of {name} grows");
    }
}

/// Replaces a set of Dataplanes and policies with others of new names, and has a real proxy come and go.
async fn churn(net: &Net, round: usize) -> Result<()> {
    let http = traffic::http().build()?;
    for index in 0..CHURNED {
        let sets = [(&net.global[0], policy as fn(&str) -> _), (&net.east[0], dataplane), (&net.west, dataplane)];
        for (cp, make) in sets {
            let (path, resource) = make(&format!("churn-{round}-{index}"));
            http.put(cp.url(&path)).json(&resource).send().await?.error_for_status()?;
            if let Some(previous) = round.checked_sub(1) {
                http.delete(cp.url(&make(&format!("churn-{previous}-{index}")).0)).send().await?.error_for_status()?;
            }
        }
    }
    let mut visitor = net::client(&net.east[0], &format!("visitor.{round}")).await?;
    eventually(async || visitor.call("backend", Protocol::Tcp).await).await?;
    visitor.proxy.process.kill();
    // Its replica may be killed before it gets to remove it.
    http.delete(net.east[0].url(&visitor.proxy.path)).send().await?;
    Ok(())
}

fn policy(name: &str) -> (String, Value) {
    let to = json!({"targetRef": {"kind": "MeshService", "name": name}, "default": {"idleTimeout": "9s"}});
    let resource = json!({"type": "MeshTimeout", "mesh": "shop", "name": name, "spec": {"to": [to]}});
    (format!("/meshes/shop/meshtimeouts/{name}"), resource)
}

/// An instance of a service that the client has an outbound for, and never calls.
fn dataplane(name: &str) -> (String, Value) {
    let inbound = json!({"port": fastrand::u16(1..), "tags": {"kuma.io/service": "backend-grpc", "instance": name}});
    let networking = json!({"address": "127.8.0.1", "inbound": [inbound]});
    let resource = json!({"type": "Dataplane", "mesh": "shop", "name": name, "networking": networking});
    (format!("/meshes/shop/dataplanes/{name}"), resource)
}

/// No fault lasts long: a proxy that cannot reach its zone for a fifth of a certificate's life loses its certificate.
async fn strike(net: &mut Net, round: usize) -> Result<&'static str> {
    Ok(match round % 5 {
        0 => net.global[1].start().await.map(|()| "killed a replica of global")?,
        1 => net.east[1].start().await.map(|()| "killed a replica of east")?,
        2 => net.west.start().await.map(|()| "killed west")?,
        3 => {
            net.postgres.kill();
            net.postgres.restart()?;
            net.database.aim_at(&[net.postgres.port()]);
            "killed Postgres"
        }
        _ => {
            for link in [Link::Cut, Link::Sound] {
                [&net.kds, &net.xds].iter().for_each(|relay| relay.set(link));
                sleep(Duration::from_millis(500)).await;
            }
            "cut the links of the zones and of east's proxies"
        }
    })
}

/// Resident memory, less the program's own pages, which the kernel drops and reads again as it likes.
fn private_kib(cp: &ControlPlane) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", cp.process.id().context("it is not running")?))?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).context("it has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

/// The first third is warm-up.
fn medians_of_last_thirds(mut samples: Vec<u64>) -> Result<(u64, u64)> {
    let third = samples.len() / 3;
    ensure!(third > 0, "the soak was too short to say anything of memory");
    let mut median = || {
        let mut part = samples.split_off(samples.len() - third);
        part.sort_unstable();
        part[third / 2]
    };
    let later = median();
    Ok((median(), later))
}
