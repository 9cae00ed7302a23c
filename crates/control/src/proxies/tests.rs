use futures::StreamExt;
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;
use ursa_model::{Dataplane, DataplaneInsight, Mesh, Registry, Secret, core_kinds, insight::is_online};
use ursa_translate::Installation;

use super::*;
use crate::tokens::{DataplaneClaims, Realm};

struct Zone {
    store: Store,
    admission: Admission,
    proxies: Proxies,
    _running: DropGuard,
}

impl Zone {
    async fn start() -> Self {
        let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
        let admission = Admission::new(store.clone(), admission::Role::Lone("east".into()));
        let mesh = Mesh { skip_creating_initial_policies: vec!["*".into()], ..Mesh::default() };
        admission.put(Resource::new("", "demo", mesh)).await.unwrap();
        let driver = Driver::start(&store, Installation::default(), async {}).unwrap();
        let settings = Settings {
            zone: "east".into(),
            authentication: Authentication { dataplanes: true, zone_proxies: true, services: true },
            deregistration_delay: Duration::ZERO,
            insight_flush_interval: Duration::ZERO,
            probes: ProbeSettings::default(),
            capacity: Capacity { connected: 100, waiting: 20 },
            rebalance_delay: Duration::ZERO,
        };
        let (proxies, stop) =
            (Proxies::new(store.clone(), admission.clone(), driver, settings, Vec::new()), CancellationToken::new());
        tokio::spawn(proxies.clone().run(stop.clone()));
        Self { store, admission, proxies, _running: stop.drop_guard() }
    }

    fn token(&self, service: &str) -> String {
        let tags = [("kuma.io/service".into(), vec![service.into()])].into();
        let claims = DataplaneClaims { mesh: "demo".into(), tags, ..Default::default() };
        self.proxies.0.tokens.issue_dataplane(&claims, Duration::from_secs(600)).unwrap()
    }

    async fn create(&self, service: &str) {
        self.admission.put(own_resource(self.store.registry(), &key(), &resource(service)).unwrap()).await.unwrap();
    }

    async fn until(&self, holds: impl Fn(Option<&DataplaneInsight>) -> bool) {
        let holds = |snapshot: &Snapshot| holds(snapshot.typed::<DataplaneInsight>("demo", "one").as_deref());
        self.store.watch().wait_for(holds).await.unwrap();
    }
}

fn key() -> Key {
    Key::of::<Dataplane>("demo", "one")
}

fn resource(service: &str) -> String {
    let networking = json!({"address": "127.0.0.2", "inbound": [{"port": 80, "tags": {"kuma.io/service": service}}]});
    json!({"type": "Dataplane", "mesh": "demo", "name": "one", "networking": networking}).to_string()
}

fn node(metadata: Value) -> Node {
    ursa_envoy::json::from_value(&json!({"id": "demo.one", "metadata": metadata})).unwrap()
}

fn bringing(service: &str) -> Node {
    node(json!({"dataplane.resource": resource(service)}))
}

#[tokio::test]
async fn a_proxy_is_registered_for_as_long_as_any_of_its_streams_lasts() {
    let zone = Zone::start().await;
    let token = zone.token("web");
    let older = zone.proxies.connect(&token, bringing("web")).await.unwrap();
    let twin = zone.proxies.connect(&token, bringing("web")).await.unwrap();
    let restarted = node(json!({"dataplane.resource": resource("web"), "version": {"envoy": {"version": "1.40.2"}}}));
    let newer = zone.proxies.connect(&token, restarted).await.unwrap();
    newer.config().wait_for(Option::is_some).await.unwrap();
    drop((older, twin));
    newer.sent(ursa_envoy::ResourceType::Cluster);
    zone.until(|insight| match insight.map(|insight| insight.subscriptions.as_slice()) {
        Some([older, newer]) => !older.is_open() && newer.is_open() && newer.status.cds.responses_sent.0 == 1,
        _ => false,
    })
    .await;

    drop(newer);
    zone.until(|insight| insight.is_none()).await;
    assert!(!zone.store.snapshot().contains(&key()));
}

#[tokio::test]
async fn a_proxy_that_another_instance_removed_is_made_to_register_again() {
    let zone = Zone::start().await;
    let connection = zone.proxies.connect(&zone.token("web"), bringing("web")).await.unwrap();
    zone.until(|insight| insight.is_some()).await;
    zone.store.delete(key()).await.unwrap();
    assert!(matches!(connection.dismissed().await, Error::Unavailable(_)));
}

#[tokio::test]
async fn a_resource_made_beforehand_stays_and_its_insight_tells_the_truth() {
    let zone = Zone::start().await;
    let token = zone.token("web");
    assert_eq!(zone.proxies.connect(&token, node(json!({}))).await.err(), Some(Error::NotFound(key())));
    zone.create("web").await;
    let connection = zone.proxies.connect(&token, node(json!({}))).await.unwrap();
    let online = |wanted| {
        move |insight: Option<&DataplaneInsight>| insight.is_some_and(|it| is_online(&it.subscriptions) == wanted)
    };
    zone.until(online(true)).await;
    zone.store.delete(insight::key_of(&key())).await.unwrap();
    zone.until(online(true)).await;
    drop(connection);
    zone.until(online(false)).await;
}

#[tokio::test]
async fn a_token_must_cover_both_the_resource_brought_and_the_one_stored() {
    let zone = Zone::start().await;
    let connect = async |token: &str, node| zone.proxies.connect(token, node).await.err().unwrap();
    assert!(matches!(connect("", bringing("web")).await, Error::Unauthenticated(_)));
    assert!(matches!(connect(&zone.token("web"), bringing("db")).await, Error::Forbidden(_)));
    assert!(!zone.store.snapshot().contains(&key()));

    zone.create("db").await;
    let stored = zone.store.snapshot().get(&key()).cloned();
    assert!(matches!(connect(&zone.token("web"), bringing("web")).await, Error::Forbidden(_)));
    assert!(matches!(connect(&zone.token("web"), node(json!({}))).await, Error::Forbidden(_)));
    assert_eq!(zone.store.snapshot().get(&key()).cloned(), stored);

    for bad in [json!({"workdir": "a\0b"}), json!({"dataplane.admin.port": "x"}), json!({"dataplane.resource": "{"})] {
        assert!(matches!(connect(&zone.token("db"), node(bad)).await, Error::Invalid(_)));
    }
}

#[tokio::test]
async fn a_stream_ends_when_its_token_is_revoked_or_no_longer_covers_it() {
    let zone = Zone::start().await;
    zone.create("web").await;
    let (lost, kept) = (zone.token("web"), zone.token("web"));
    let revoked = zone.proxies.connect(&lost, node(json!({}))).await.unwrap();
    let outgrown = zone.proxies.connect(&kept, node(json!({}))).await.unwrap();

    let id = zone.proxies.0.tokens.verify::<DataplaneClaims>(Realm::Mesh("demo"), &lost).unwrap().id;
    zone.store.put(Resource::new("demo", "dataplane-token-revocations-demo", Secret::new(id))).await.unwrap();
    assert!(matches!(revoked.dismissed().await, Error::Unauthenticated(_)));
    zone.create("db").await;
    assert!(matches!(outgrown.dismissed().await, Error::Forbidden(_)));
}

#[tokio::test]
async fn a_stream_outlives_a_new_signing_key_and_ends_when_its_own_is_retired() {
    let zone = Zone::start().await;
    zone.create("web").await;
    let older = zone.proxies.connect(&zone.token("web"), node(json!({}))).await.unwrap();
    let next = Secret::new(ursa_identity::SigningKey::generate_pem().unwrap());
    zone.store.put(Resource::new("demo", "dataplane-token-signing-key-demo-2", next)).await.unwrap();
    let newer = zone.proxies.connect(&zone.token("web"), node(json!({}))).await.unwrap();
    assert_eq!(*older.seat.dismissal.borrow(), None);

    zone.store.delete(Key::of::<Secret>("demo", "dataplane-token-signing-key-demo-1")).await.unwrap();
    assert!(matches!(older.dismissed().await, Error::Unauthenticated(_)));
    assert_eq!(*newer.seat.dismissal.borrow(), None);
}

#[tokio::test]
async fn a_proxy_cannot_go_by_another_name_or_offer_a_service_that_its_token_lacks() {
    let zone = Zone::start().await;
    let mut renamed: Value = serde_json::from_str(&resource("web")).unwrap();
    renamed["labels"] = json!({"kuma.io/display-name": "db-1"});
    let renamed = node(json!({"dataplane.resource": renamed.to_string()}));
    assert!(matches!(zone.proxies.connect(&zone.token("web"), renamed).await, Err(Error::Forbidden(_))));

    let claims = DataplaneClaims { mesh: "demo".into(), name: "one".into(), ..Default::default() };
    let by_name = zone.proxies.0.tokens.issue_dataplane(&claims, Duration::from_secs(600)).unwrap();
    let refusal = zone.proxies.connect(&by_name, bringing("db")).await.err().unwrap();
    assert!(refusal.to_string().contains("--tag kuma.io/service=db"), "{refusal}");
    assert!(!zone.store.snapshot().contains(&key()));
}

#[tokio::test]
async fn only_probed_inbounds_follow_the_reports_of_the_newest_envoy() {
    let zone = Zone::start().await;
    zone.create("web").await;
    let token = zone.token("web");
    let older = zone.proxies.connect(&token, node(json!({}))).await.unwrap();
    let newer = zone.proxies.connect(&token, node(json!({"dataplane.admin.port": 9901}))).await.unwrap();
    let mut checks = newer.health_checks();
    assert_eq!(checks.next().await.unwrap().cluster_health_checks, []);

    let mut probed: Value = serde_json::from_str(&resource("web")).unwrap();
    let second = json!({"port": 81, "tags": {"kuma.io/service": "web"}, "serviceProbe": {"tcp": {}}});
    probed["networking"]["inbound"].as_array_mut().unwrap().push(second);
    zone.admission.put(own_resource(zone.store.registry(), &key(), &probed.to_string()).unwrap()).await.unwrap();
    let checks = checks.next().await.unwrap().cluster_health_checks;
    let [workload, envoy] = checks.as_slice() else { panic!("{checks:?}") };

    for (connection, statuses, expected) in [
        (&newer, ["TIMEOUT", "HEALTHY"], [true, false]),
        (&newer, ["HEALTHY", "HEALTHY"], [true, true]),
        (&older, ["UNHEALTHY", "UNHEALTHY"], [true, true]),
        (&newer, ["HEALTHY", "UNHEALTHY"], [true, false]),
    ] {
        let clusters = [workload, envoy].into_iter().zip(statuses).map(|(check, status)| {
            let localities = json!([{"endpointsHealth": [{"healthStatus": status}]}]);
            json!({"clusterName": check.cluster_name, "localityEndpointsHealth": localities})
        });
        let report = json!({"clusterEndpointsHealth": clusters.collect::<Value>()});
        connection.report_health(ursa_envoy::json::from_value(&report).unwrap()).await;
        let stored = zone.store.snapshot().typed::<Dataplane>("demo", "one").unwrap();
        assert_eq!(Vec::from_iter(stored.networking.inbound.iter().map(|inbound| inbound.is_ready())), expected);
    }
}

#[tokio::test]
async fn a_launcher_needs_its_proxys_token_and_is_no_connection_of_that_proxy() {
    let zone = Zone::start().await;
    let connect = async |service, node| zone.proxies.connect_launcher(&zone.token(service), node).await;
    assert!(matches!(connect("db", bringing("web")).await, Err(Error::Forbidden(_))));

    // Both wait for the resource, which alone says whose it is.
    let (stranger, owner, ()) =
        tokio::join!(connect("db", node(json!({}))), connect("web", bringing("web")), zone.create("web"));
    assert!(matches!(stranger, Err(Error::Forbidden(_))));
    let owner = owner.unwrap();
    let config = owner.config().wait_for(Option::is_some).await.unwrap().clone().unwrap();
    assert_eq!([&config.routes, &config.listeners, &config.secrets].map(|set| set.iter().count()), [2, 0, 0]);
    assert!(zone.proxies.0.state.lock().proxies.is_empty());

    zone.create("db").await;
    assert!(matches!(owner.dismissed().await, Error::Forbidden(_)));
    drop(owner);
    assert!(zone.proxies.0.state.lock().readers.is_empty());
}

#[tokio::test]
async fn a_storm_is_queued_as_far_as_there_is_room_and_the_rest_is_told_to_retry() {
    let zone = Zone::start().await;
    let token = zone.token("web");
    let connect = async |index: usize| {
        let resource = resource("web").replace("\"one\"", &format!("\"p{index}\""));
        let node = json!({"id": format!("demo.p{index}"), "metadata": {"dataplane.resource": resource}});
        zone.proxies.connect(&token, ursa_envoy::json::from_value(&node).unwrap()).await
    };
    let (mut connections, mut outside) = (Vec::new(), Vec::from_iter(0..100));
    while !outside.is_empty() {
        let results = futures::future::join_all(outside.iter().copied().map(&connect)).await;
        let before = connections.len();
        for (index, result) in std::mem::take(&mut outside).into_iter().zip(results) {
            match result {
                Ok(connection) => connections.push((index, connection)),
                Err(Error::Unavailable(reason)) if reason.ends_with("(dpServer.maxWaitingProxies); retry") => {
                    outside.push(index)
                }
                Err(other) => panic!("{other}"),
            }
        }
        assert!(before > 0 || (20..100).contains(&connections.len()), "{} got in at once", connections.len());
        for (_, connection) in &connections {
            connection.config().wait_for(Option::is_some).await.unwrap();
        }
        tokio::task::yield_now().await;
    }
    assert!(matches!(connect(100).await, Err(Error::Unavailable(reason)) if reason.contains("dpServer.maxProxies")));
    connect(0).await.expect("a further stream of a connected proxy is let in");
}

#[tokio::test]
async fn a_proxy_that_moved_to_a_replica_whose_clock_is_behind_keeps_its_resource() {
    use ursa_model::insight::Subscription;

    let zone = Zone::start().await;
    let connection = zone.proxies.connect(&zone.token("web"), bringing("web")).await.unwrap();
    let links = [connection.seat.link.clone()];
    zone.proxies.0.close(&links[0]);
    let long_ago = Some(Timestamp::UNIX_EPOCH);
    let elsewhere =
        Subscription { control_plane_instance_id: "slow".into(), connect_time: long_ago, ..Default::default() };
    let insight = DataplaneInsight { subscriptions: vec![elsewhere], ..Default::default() };
    let snapshot = Snapshot::from_iter([Resource::new("demo", "one", insight)]);
    let is_removed = |live: &str| {
        let live = [ursa_store::Instance { id: live.into() }];
        keeper::plan_removal(&snapshot, &key(), &links, &live, &mut Default::default())
    };
    assert!(!is_removed("slow") && is_removed("another"));
}
