//! Real Envoy on each transport, and while its configuration changes.

use anyhow::ensure;
use serde_json::{Value, json};
use ursa_e2e::{Protocol, Service, Variant, Workload, eventually};

use crate::shop;

macro_rules! for_each_variant {
    ($test:ident: $($name:ident $variant:ident),*) => {
        mod $test {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $name() {
                super::$test(ursa_e2e::Variant::$variant).await;
            }
        )*}
    };
}

for_each_variant!(traffic_follows_changes: separate_sotw SeparateStateOfTheWorld, separate_delta SeparateDelta, rest Rest, files Files);
for_each_variant!(changes_under_load_lose_nothing: sotw StateOfTheWorld, delta Delta);

async fn only_answered_by(client: &Workload, colour: &str) {
    let steady = async || {
        for _ in 0..12 {
            let answer = client.call("backend", Protocol::Http).await?;
            ensure!(answer == format!("backend.{colour} in east"), "{answer}, not {colour}");
        }
        Ok(())
    };
    eventually(steady).await.unwrap();
}

/// Every type of resource has to arrive, and to change: both ends are on the transport, and speak mTLS.
async fn traffic_follows_changes(variant: Variant) {
    let zone = shop::lone_zone().await;
    let (blue, client) =
        tokio::join!(shop::backend(&zone, "blue", Protocol::Http, variant), shop::client(&zone, variant));
    only_answered_by(&client, "blue").await;

    let _green = shop::backend(&zone, "green", Protocol::Http, Variant::Delta).await;
    for colour in ["green", "blue"] {
        zone.apply(&shop::route("backend-http", &[("/", &[(colour, 1)])])).unwrap();
        only_answered_by(&client, colour).await;
    }
    zone.ctl(&["delete", "meshtrafficpermission", "everyone", "--mesh=shop"], "").unwrap();
    let denied = async || {
        let outcome = client.call("backend", Protocol::Http).await;
        ensure!(outcome.as_ref().is_err_and(|error| format!("{error:#}").contains("403")), "{outcome:?}");
        Ok(())
    };
    eventually(denied).await.unwrap();

    for proxy in [&client.proxy, &blue.proxy] {
        proxy.has_no_complaint(&zone).await.unwrap();
        let dump = zone.get_text(&format!("{}/xds", proxy.path)).await.unwrap();
        assert!(!dump.contains("\"ads\"") && !dump.contains("ads_config"), "{} uses ADS", proxy.path);
        assert!(!dump.contains(&std::fs::read_to_string(proxy.process.home().join("token")).unwrap()));
    }
}

async fn changes_under_load_lose_nothing(variant: Variant) {
    let mut zone = shop::lone_zone().await;
    let backend = |colour| shop::backend(&zone, colour, Protocol::Http, variant);
    let (_blue, _green, client) = tokio::join!(backend("blue"), backend("green"), shop::client(&zone, variant));
    for colour in ["green", "blue"] {
        zone.apply(&shop::route("backend-http", &[("/", &[(colour, 1)])])).unwrap();
        only_answered_by(&client, colour).await;
    }
    let listener_changes = client.proxy.count(&zone, "listener_manager.listener_", "modified").await.unwrap();

    let loads = [shop::Load::from(&client), shop::Load::from(&client)];
    let (other, mostly_green): (&[_], &[_]) = (&[("blue", 1)], &[("blue", 1), ("green", 1000)]);
    for round in 0..3 {
        for (rules, colour) in [
            (&[("/", &[("green", 1)][..])][..], "green"),
            (&[("/", &[("blue", 1000), ("green", 1)]), ("/other", other)], "blue"),
            (&[("/other", other), ("/", mostly_green)], "green"),
            (&[("/", &[("blue", 1)])], "blue"),
        ] {
            zone.apply(&shop::route("backend-http", rules)).unwrap();
            only_answered_by(&client, colour).await;
        }
        if round == 0 {
            assert!(zone.process.terminate().await.unwrap().success());
            zone.start().await.unwrap();
            let is_back = async || {
                ensure!(client.proxy.count(&zone, "control_plane.", "connected_state").await? == 1);
                client.proxy.count(&zone, "listener_manager.lds.", "update_success").await
            };
            eventually(is_back).await.unwrap();
        }
    }
    for load in loads {
        load.stop().await.unwrap();
    }

    let count = async |start, end| client.proxy.count(&zone, start, end).await.unwrap();
    assert_eq!(count("listener_manager.listener_", "modified").await, listener_changes);
    assert_eq!(count("http.backend-http.", "downstream_cx_destroy_local").await, 0);
    client.proxy.has_no_complaint(&zone).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_probe_takes_an_instance_in_and_out_of_service() {
    let zone = shop::lone_zone().await;
    let service = Service { mesh: "shop", name: "backend.frail", protocols: &[Protocol::Http], ..Service::default() };
    let probed = |dataplane: &mut Value| dataplane["networking"]["inbound"][0]["serviceProbe"] = json!({"tcp": {}});
    let mut frail = Workload::start_with(&zone, service, Variant::Delta, probed).await.unwrap();
    let client = shop::client(&zone, Variant::Delta).await;
    only_answered_by(&client, "frail").await;

    let _sound = shop::backend(&zone, "sound", Protocol::Http, Variant::Delta).await;
    frail.apps.clear();
    let left = async || {
        ensure!(zone.get(&frail.proxy.path).await?["networking"]["inbound"][0]["state"] == "NotReady");
        Ok(())
    };
    eventually(left).await.unwrap();
    only_answered_by(&client, "sound").await;
    frail.proxy.has_no_complaint(&zone).await.unwrap();
}
