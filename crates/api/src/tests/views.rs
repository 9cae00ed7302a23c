use futures::StreamExt;
use serde_json::Value;
use ursa_model::{
    Dataplane, DataplaneInsight, Mesh, Timestamp, ZoneIngress,
    insight::{MtlsInsight, Subscription},
    status::Rejection,
};

use super::*;

const ROLES: &str = "roles: [{name: shop, groups: [shop], rules: [{verbs: [read], types: ['*'], meshes: [shop]}]}]";

/// In the shop, `web` is well, `api` rejects and is overdue for a certificate, and `db` has never connected.
async fn server() -> Server {
    let server = Server::with_roles(Anonymous::None, Some(ROLES)).await;
    let mut commit = Commit::new();
    for mesh in ["bank", "shop"] {
        commit.put(Resource::new("", mesh, Mesh::default()));
    }
    for (mesh, name) in [("bank", "vault"), ("shop", "api"), ("shop", "db"), ("shop", "web")] {
        commit.put(Resource::new(mesh, name, Dataplane::default()).with_labels([("team", format!("Team-{mesh}"))]));
    }
    commit.put(Resource::new("", "in", ZoneIngress::default()));
    commit.put(Resource::new("", "theirs", ZoneIngress::default()).with_labels([("kuma.io/origin", "global")]));
    let hours = |hours: i64| Timestamp::from_second(Timestamp::now().as_second() + hours * 3600).ok();
    for (name, rejections, hours_left) in [("api", vec![Rejection::default()], 1), ("web", Vec::new(), 20)] {
        let mut open = Subscription { connect_time: hours(-1), rejections, ..Subscription::default() };
        open.version.envoy.version = format!("1.{hours_left}").into();
        let mtls = Some(MtlsInsight {
            last_certificate_regeneration: hours(hours_left - 24),
            certificate_expiration_time: hours(hours_left),
            ..MtlsInsight::default()
        });
        commit.put(Resource::new(
            "shop",
            name,
            DataplaneInsight { subscriptions: vec![open], mtls, ..Default::default() },
        ));
    }
    server.2.commit(commit).await.unwrap();
    server
}

async fn get(server: &Server, group: &str, path: &str) -> (u16, Value) {
    let (status, said) =
        server.ask(REMOTE, &format!("GET {path}"), &[("authorization", &format!("Bearer {group}"))], "").await;
    (status, serde_json::from_str(&said[said.find("}{").unwrap() + 1..]).unwrap())
}

#[tokio::test]
async fn a_search_keeps_what_was_asked_for_and_what_the_caller_may_read() {
    let server = server().await;
    for (group, path, expected) in [
        (ADMIN_GROUP, "/_proxies", "vault api db web in"),
        ("shop", "/_proxies", "api db web"),
        (ADMIN_GROUP, "/_proxies?mesh=bank", "vault in"),
        (ADMIN_GROUP, "/_proxies?role=ingress&zone=east", "in"),
        (ADMIN_GROUP, "/_proxies?zone=west", ""),
        ("shop", "/_proxies?state=online", "api web"),
        ("shop", "/_proxies?state=offline", "db"),
        ("shop", "/_proxies?state=rejecting", "api"),
        ("shop", "/_proxies?state=expiring", "api"),
        ("shop", "/_proxies?version=1.20", "web"),
        (ADMIN_GROUP, "/_proxies?search=team-SHOP+b", "db web"),
        (ADMIN_GROUP, "/_proxies?size=2&offset=1", "api db"),
        (ADMIN_GROUP, "/_search?search=bank", "vault bank"),
        ("shop", "/_search?search=bank", ""),
        (ADMIN_GROUP, "/_search?types=Mesh,Dataplane&mesh=bank", "bank shop vault"),
    ] {
        let (_, page) = get(&server, group, path).await;
        let names: Vec<_> = page["items"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
        assert_eq!(names.join(" "), expected, "{path} for {group}");
    }
    for (group, path, status) in [
        ("shop", "/_proxies?state=sad", 400),
        ("shop", "/_proxies?serach=web", 400),
        (ADMIN_GROUP, "/_search?types=Secret", 400),
        ("nobody", "/_summary", 403),
        ("nobody", "/_events", 403),
        ("shop", "/meshes/shop/_map", 200),
        ("shop", "/meshes/bank/_map", 403),
        (ADMIN_GROUP, "/meshes/none/_map", 404),
    ] {
        assert_eq!(get(&server, group, path).await.0, status, "{path} for {group}");
    }
}

#[tokio::test]
async fn the_summary_counts_only_what_the_caller_may_read() {
    let server = server().await;
    for (group, proxies) in [(ADMIN_GROUP, 5), ("shop", 3)] {
        let zone = get(&server, group, "/_summary").await.1["zones"][0].take();
        let counts = ["proxies", "online", "rejecting", "expiring"].map(|name| zone[name].as_u64().unwrap());
        assert_eq!((counts, &zone["envoyVersions"]), ([proxies, 2, 1, 1], &json!({"1.1": 1, "1.20": 1})));
    }
}

#[tokio::test]
async fn events_name_only_the_types_that_changed_where_the_caller_may_read() {
    let server = server().await;
    let request =
        Request::get("/_events?watch=true").header("authorization", "Bearer shop").body(Body::empty()).unwrap();
    let mut events = server.0.clone().oneshot(request).await.unwrap().into_body().into_data_stream();
    let mut next = async || String::from_utf8(events.next().await.unwrap().unwrap().to_vec()).unwrap();
    assert!(next().await.starts_with("event: synced"));

    server.2.commit(Commit::new().delete(Key::of::<Dataplane>("bank", "vault"))).await.unwrap();
    server.2.commit(Commit::new().delete(Key::of::<DataplaneInsight>("shop", "web"))).await.unwrap();
    let changed = next().await;
    assert!(changed.starts_with("event: changed") && changed.contains(r#""types":["DataplaneInsight"]"#), "{changed}");
    server.1.cancel();
    assert!(next().await.starts_with("event: end"));
}

#[tokio::test]
async fn a_dry_run_can_leave_out_the_preview() {
    let server = server().await;
    for (line, has_preview) in [("POST /_apply?dryRun", true), ("POST /_apply?dryRun&preview=false", false)] {
        let (status, said) = server.ask(LOCAL, line, &[], MESH).await;
        assert_eq!((status, said.contains("\"preview\"")), (200, has_preview), "{said}");
    }
}
