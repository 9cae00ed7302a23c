//! The links from zones to global, and from proxies to their zone.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::time::sleep;
use ursa_e2e::{Link, eventually};

use crate::net::Net;

/// When each synced resource was created, which changes if it is deleted and put back.
async fn births(net: &Net) -> Result<Vec<[Value; 2]>> {
    let mut births = Vec::new();
    for cp in [&net.global[0], &net.east[0], &net.west] {
        for path in ["/meshes", "/meshes/shop/secrets", "/meshhttproutes", "/zoneingresses", "/dataplanes"] {
            let list = cp.get(path).await?;
            let items = list["items"].as_array().into_iter().flatten();
            births.extend(items.map(|item| [item["name"].clone(), item["creationTime"].clone()]));
        }
    }
    Ok(births)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cut_slow_or_flapping_link_and_failing_reads_delete_nothing() {
    let net = Net::start().await;
    net.settle(net.traffic().await).await.unwrap();
    let (traffic, before) = (net.traffic().await, births(&net).await.unwrap());
    for link in [Link::Cut, Link::Stalled] {
        net.kds.set(link);
        traffic.until("writes to pile up", |now| now.written > now.seen + 5).await.unwrap();
        net.kds.set(Link::Slow(Duration::from_millis(50)));
        traffic.progresses().await.unwrap();
    }
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..20 {
        let relay = random.choice([&net.kds, &net.kds, &net.database]).unwrap();
        for link in [Link::Cut, Link::Sound] {
            relay.set(link);
            sleep(Duration::from_millis(random.u64(10..300))).await;
        }
    }
    net.settle(traffic).await.unwrap();
    assert_eq!(eventually(async || births(&net).await).await.unwrap(), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_half_open_link_to_global_is_given_up_and_dialled_again() {
    let net = Net::start().await;
    let traffic = net.traffic().await;
    net.kds.forget();
    traffic.until("writes to pile up", |now| now.written > now.seen + 5).await.unwrap();
    net.settle(traffic).await.unwrap();
}
