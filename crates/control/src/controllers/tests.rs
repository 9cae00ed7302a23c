use std::time::Duration;

use serde_json::json;
use ursa_model::{
    Config, Dataplane, DataplaneInsight, GlobalSecret, Key, Mesh, MeshInsight, Registry, Resource, ServiceInsight,
    Spec, Timestamp, Workload, ZoneIngress, core_kinds, label,
};
use ursa_store::{Commit, Instance, Snapshot, Store};

use super::{
    available_services::AvailableServices,
    collector::Collector,
    defaults,
    insights::Insights,
    runner::Controller,
    subscriptions,
    workloads::{PATIENCE, Workloads},
};

pub(super) const HOUR: Duration = Duration::from_secs(3600);
pub(super) const START: Timestamp = Timestamp::UNIX_EPOCH;

pub(super) fn resource<S: Spec>(mesh: &str, name: &str, spec: serde_json::Value) -> Resource {
    Resource::new(mesh, name, serde_json::from_value::<S>(spec).unwrap())
}

pub(super) fn mesh(mode: &str) -> Resource {
    resource::<Mesh>("", "m", json!({"meshServices": {"mode": mode}}))
}

pub(super) fn dataplane(name: &str, service: &str, state: &str) -> Resource {
    let tags = json!({label::SERVICE: service, label::ZONE: "east", "pod": name});
    resource::<Dataplane>("m", name, json!({"networking": {"inbound": [{"port": 80, "tags": tags, "state": state}]}}))
}

pub(super) fn insight(name: &str, holder: &str, left: Option<Timestamp>) -> Resource {
    let subscription = json!({"controlPlaneInstanceId": holder, "connectTime": START, "disconnectTime": left});
    resource::<DataplaneInsight>("m", name, json!({"subscriptions": [subscription], "mTLS": {"issuedBackend": "ca"}}))
}

/// Plays the runner's part on plain snapshots.
pub(super) struct Bench<C> {
    pub controller: C,
    pub now: Snapshot,
    seen: Snapshot,
    pub time: Timestamp,
}

impl<C: Controller> Bench<C> {
    pub fn new(controller: C) -> Self {
        Self { controller, now: Snapshot::default(), seen: Snapshot::default(), time: START }
    }

    fn plan(&mut self) -> Commit {
        let before = std::mem::replace(&mut self.seen, self.now.clone());
        self.controller.plan(&before, &self.now, self.time)
    }

    /// Applies a change and the plan that follows, after losing that plan once. Returns how many keys it wrote.
    pub fn settle(&mut self, change: impl Into<Commit>) -> usize {
        self.now = self.now.preview(change).unwrap();
        let (lost, again) = (self.plan(), self.plan());
        let content = |commit: &Commit| {
            let content = |it: &Resource| (it.labels.clone(), it.spec.clone(), it.status.clone());
            commit.writes().map(|(key, resource)| (key.clone(), resource.map(content))).collect::<Vec<_>>()
        };
        assert_eq!(content(&lost), content(&again));
        self.now = self.now.preview(again).unwrap();
        assert!(self.plan().is_empty());
        lost.writes().count()
    }
}

#[test]
fn an_ingress_lists_ready_instances_and_a_remote_one_is_left_alone() {
    let mut bench = Bench::new(AvailableServices::new(vec!["kuma.io/".into()]));
    let offered = |bench: &Bench<_>, name| {
        let ingress = bench.now.typed::<ZoneIngress>("", name).unwrap();
        let services = ingress.available_services.iter();
        services.map(|it| format!("{} x{}", it.tags.value(label::SERVICE), it.instances)).collect::<Vec<_>>()
    };
    let remote = Resource::new("", "remote", ZoneIngress::default()).with_labels([(label::ORIGIN, "global")]);
    let mut start = Commit::new();
    start.put(mesh("Disabled")).put(Resource::new("", "own", ZoneIngress::default())).put(remote);
    start.put(dataplane("a", "web", "Ready")).put(dataplane("b", "web", "Ready")).put(dataplane("c", "db", "NotReady"));
    assert_eq!(bench.settle(start), 1);
    assert_eq!(offered(&bench, "own"), ["web x2"]);

    bench.settle(Commit::new().put(dataplane("c", "db", "Ready")).delete(Key::of::<Dataplane>("m", "a")));
    assert_eq!(offered(&bench, "own"), ["db x1", "web x1"]);
    assert_eq!(bench.settle(Commit::new().put(insight("b", "cp", None))), 0);

    bench.settle(Commit::new().put(mesh("Exclusive")));
    assert!(offered(&bench, "own").is_empty());
}

#[test]
fn insights_count_proxies_and_services() {
    let mut bench = Bench::new(Insights::default());
    let mut start = Commit::new();
    start.put(mesh("Disabled")).put(dataplane("a", "web", "Ready")).put(dataplane("b", "web", "Ready"));
    bench.settle(start.put(insight("a", "cp", None)));

    let totals = serde_json::to_value(&*bench.now.typed::<MeshInsight>("", "m").unwrap()).unwrap();
    assert_eq!(totals["dataplanes"], json!({"total": 2, "online": 1, "offline": 1}));
    assert_eq!(totals["resources"], json!({"Dataplane": {"total": 2}}));
    assert_eq!(totals["mTLS"]["issuedBackends"], json!({"ca": {"total": 1, "online": 1}}));
    let services = bench.now.typed::<ServiceInsight>("m", "all-services-m").unwrap();
    let web = json!({
        "status": "partially_degraded", "dataplanes": {"total": 2, "online": 1, "offline": 1},
        "issuedBackends": {"ca": 1}, "zones": ["east"],
    });
    assert_eq!(serde_json::to_value(&services.services).unwrap(), json!({"web": web}));
    assert_eq!(bench.settle(Commit::new().put(insight("a", "another cp", None))), 0);
}

#[test]
fn totals_kept_change_by_change_equal_a_fresh_count() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut insights, mut services) = (Bench::new(Insights::default()), Bench::new(AvailableServices::new(vec![])));
    services.settle(Commit::new().put(Resource::new("", "own", ZoneIngress::default())));
    for _ in 0..300 {
        let (mut change, name) = (Commit::new(), random.u8(..6).to_string());
        let service = if random.bool() { "web" } else { "db" };
        match random.u8(..12) {
            0 => change.delete(Key::global::<Mesh>("m")),
            1..3 => change.put(mesh(if random.bool() { "Disabled" } else { "Exclusive" })),
            3 => change.delete(Key::of::<Dataplane>("m", name)),
            4 => change.delete(Key::of::<DataplaneInsight>("m", name)),
            5..8 => change.put(insight(&name, "cp", random.bool().then_some(START))),
            _ => change.put(dataplane(&name, service, if random.bool() { "Ready" } else { "NotReady" })),
        };
        insights.settle(change.clone());
        services.settle(change);
        assert!(Insights::default().plan(&Snapshot::default(), &insights.now, START).is_empty());
        assert!(AvailableServices::new(vec![]).plan(&Snapshot::default(), &services.now, START).is_empty());
    }
}

#[test]
fn only_a_proxy_that_stays_offline_is_collected() {
    let (mut bench, mut start) = (Bench::new(Collector::new(HOUR, HOUR)), Commit::new());
    for name in ["gone", "back", "never-started"] {
        start.put(dataplane(name, "web", "Ready"));
    }
    assert_eq!(bench.settle(start.put(insight("gone", "cp", Some(START))).put(insight("back", "cp", Some(START)))), 0);
    assert_eq!(bench.controller.next_deadline(), Some(START + HOUR));

    bench.time += HOUR;
    bench.settle(Commit::new().put(insight("back", "cp", None)));
    let left: Vec<_> = bench.now.list(Dataplane::kind()).map(|it| it.key.name.as_str()).collect();
    assert_eq!((left, bench.controller.next_deadline()), (vec!["back", "never-started"], None));
}

#[test]
fn only_the_subscriptions_of_dead_instances_are_closed() {
    let insights = [insight("a", "live", None), insight("b", "dead", None), insight("c", "dead", Some(START))];
    let (snapshot, live) = (Snapshot::from_iter(insights), [Instance { id: "live".into() }]);
    let commits = subscriptions::plan(&snapshot, &live, false, START + HOUR);
    let written: Vec<_> = commits.iter().flat_map(Commit::writes).filter_map(|(_, resource)| resource).collect();
    assert_eq!(written, [&insight("b", "dead", Some(START + HOUR))]);
    assert!(subscriptions::plan(&snapshot, &live, true, START).is_empty());
}

#[tokio::test]
async fn defaults_are_made_once_and_a_rotated_key_stays_out() {
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    let wanted = defaults::Wanted { cluster: true, admin_token: true };
    tokio::try_join!(defaults::ensure(&store, wanted), defaults::ensure(&store, wanted)).unwrap();
    let made = store.snapshot();
    let names: Vec<_> = made.iter().map(|resource| resource.key.name.as_str()).collect();
    let keys = ["user-token-signing-key-1", "zone-token-signing-key-1"];
    assert_eq!(names, [Config::CLUSTER_ID, "admin-user-token", "envoy-admin-ca", keys[0], keys[1]]);

    let first = made.typed::<GlobalSecret>("", keys[1]).unwrap();
    let second = Resource::new("", "zone-token-signing-key-2", (*first).clone());
    let rotated = store.commit(Commit::new().put(second).delete(first.key().clone())).await.unwrap();
    defaults::ensure(&store, wanted).await.unwrap();
    assert_eq!(store.snapshot().revision(), rotated.revision);
}

#[test]
fn a_workload_lasts_as_long_as_its_dataplanes() {
    let mut bench = Bench::new(Workloads::new(&"east".into(), true));
    let of_web = |name, state| dataplane(name, "web", state).with_labels([(label::WORKLOAD, "web")]);
    let mut start = Commit::new();
    start.put(mesh("Disabled")).put(of_web("a", "Ready")).put(of_web("b", "NotReady")).put(insight("b", "cp", None));
    bench.settle(start.put(Resource::new("m", "by-hand", Workload {})));
    let status = serde_json::to_value(bench.now.typed::<Workload>("m", "web").unwrap().status()).unwrap();
    assert_eq!(status, json!({"dataplaneProxies": {"connected": 1, "healthy": 1, "total": 2}}));

    bench.settle(Commit::new().delete(Key::of::<Dataplane>("m", "a")).delete(Key::of::<Dataplane>("m", "b")));
    let left: Vec<_> = bench.now.list(Workload::kind()).collect();
    assert!(matches!(left[..], [only] if only.key.name == "by-hand"));
    bench.time = left[0].created + PATIENCE;
    assert_eq!(bench.controller.next_deadline(), Some(bench.time));
    assert_eq!((bench.settle(Commit::new()), bench.now.count(Workload::kind())), (1, 0));
}
