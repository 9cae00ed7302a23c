//! Routes that split a service in another zone, by tags of which its zone proxies have not been told.

use anyhow::ensure;
use ursa_e2e::{ControlPlane, Protocol, Proxy, Variant, eventually};

use crate::shop::{self, Load};

#[tokio::test(flavor = "multi_thread")]
async fn the_first_split_of_a_remote_service_and_the_end_of_the_last_fail_no_call() {
    let (mut global, variant) = (ControlPlane::global().unwrap(), Variant::Delta);
    global.start().await.unwrap();
    global.apply(&shop::mesh("1h").replace("routing: {", "routing: {zoneEgress: true, ")).unwrap();
    let (mut east, mut west) = (global.zone("east").await.unwrap(), global.zone("west").await.unwrap());
    tokio::try_join!(east.start(), west.start()).unwrap();
    let (client, blue, green, egress, ingress) = tokio::join!(
        shop::client(&east, variant),
        shop::backend(&west, "blue", Protocol::Http, variant),
        shop::backend(&west, "Green", Protocol::Http, variant),
        Proxy::egress(&global, &east, variant),
        Proxy::ingress(&global, &west, variant),
    );
    let (egress, ingress) = (egress.unwrap(), ingress.unwrap());
    for proxy in [&client.proxy, &blue.proxy, &green.proxy, &egress, &ingress] {
        proxy.wait_until_ready().await.unwrap();
    }
    let only = async |colour: &str| {
        for _ in 0..10 {
            let answer = client.call("backend", Protocol::Http).await?;
            ensure!(answer == format!("backend.{colour} in west").to_lowercase(), "{answer}");
        }
        Ok(())
    };
    let to = |colour| shop::route("backend-http", &[("/", &[(colour, 1)])]);

    // A route that is written in east never reaches west: the longest that an ingress can be late.
    let local =
        |colour| to(colour).replace(r#""name":"colours""#, r#""name":"own","labels":{"kuma.io/origin":"zone"}"#);
    for colour in ["Green", "blue"] {
        east.apply(&local(colour)).unwrap();
        eventually(async || only(colour).await).await.unwrap();
    }
    east.ctl(&["delete", "meshhttproute", "own", "--mesh=shop", "--wait"], "").unwrap();

    let load = Load::from(&client);
    for colour in ["blue", "Green", "blue"] {
        global.apply(&to(colour)).unwrap();
        eventually(async || only(colour).await).await.unwrap();
        global.ctl(&["delete", "meshhttproute", "colours", "--mesh=shop", "--wait"], "").unwrap();
    }
    load.stop().await.unwrap();
    egress.has_no_complaint(&east).await.unwrap();
    ingress.has_no_complaint(&west).await.unwrap();
}
