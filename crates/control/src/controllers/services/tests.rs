use std::collections::BTreeSet;

use serde_json::{Value, json};
use ursa_model::{
    Dataplane, DataplaneInsight, HostnameGenerator, Key, Mesh, MeshIdentity, MeshTrust, Resource, ServiceVip,
    ZoneIngress, common::Condition, label,
};
use ursa_store::{Commit, Snapshot};
use ursa_translate::service::virtual_addresses;

use super::*;
use crate::controllers::{
    default_generators,
    tests::{Bench, HOUR, dataplane, insight, mesh, resource},
    unsettled::with_status,
};

fn settings() -> Settings {
    Settings {
        generate: true,
        by_workload: false,
        grace_period: HOUR,
        propagated_labels: None,
        service_range: "241.0.0.0/8".parse().unwrap(),
        external_range: "242.0.0.0/8".parse().unwrap(),
        multi_zone_range: "243.0.0.0/8".parse().unwrap(),
        tag_addresses: Some(TagAddresses { range: "240.0.0.0/4".parse().unwrap(), domain: "mesh".into(), port: 80 }),
    }
}

fn zone<I: IntoIterator<Item = Resource>>(settings: &Settings, resources: I) -> Bench<impl Controller + use<I>> {
    let mut bench = Bench::new(controller(&"east".into(), settings));
    bench.settle(resources.into_iter().fold(&mut Commit::new(), Commit::put));
    bench
}

fn shown<S: Spec>(snapshot: &Snapshot, name: &str) -> Value {
    snapshot
        .get(&Key::of::<S>("m", name))
        .map_or(Value::Null, |it| serde_json::from_str(&it.to_json().unwrap()).unwrap())
}

fn by_hand(name: &str, selector: Value) -> Resource {
    resource::<MeshService>("m", name, json!({"selector": selector, "ports": [{"port": 80}]}))
}

fn generator(name: &str, template: &str) -> Resource {
    resource::<HostnameGenerator>("", name, json!({"selector": {"meshService": {}}, "template": template}))
}

fn everywhere(labels: Value) -> Resource {
    let spec = json!({"selector": {"meshService": {"matchLabels": labels}}, "ports": [{"port": 80}]});
    resource::<MeshMultiZoneService>("m", "everywhere", spec)
}

fn secure_mesh() -> Resource {
    let mtls = json!({"enabledBackend": "ca", "backends": [{"name": "ca", "type": "builtin"}]});
    resource::<Mesh>("", "m", json!({"mtls": mtls, "meshServices": {"mode": "Exclusive"}}))
}

#[test]
fn a_service_arrives_whole_in_one_commit() {
    let mut bench = zone(&settings(), default_generators(false).into_iter().chain([secure_mesh()]));
    assert_eq!(
        bench.settle(Commit::new().put(dataplane("a", "web", "Ready")).put(dataplane("b", "web", "NotReady"))),
        1
    );
    let web = shown::<MeshService>(&bench.now, "web");
    let spec = json!({
        "state": "Available",
        "selector": {"dataplaneTags": {label::SERVICE: "web"}},
        "ports": [{"name": "80", "port": 80, "targetPort": 80, "appProtocol": "tcp"}],
        "identities": [{"type": "ServiceTag", "value": "web"}],
    });
    assert_eq!(web["spec"], spec);
    assert_eq!(web["status"]["dataplaneProxies"], json!({"healthy": 1, "total": 2}));
    assert_eq!(web["status"]["addresses"][0]["hostname"], "web.svc.mesh.local");
    assert!(web["status"]["vips"][0]["ip"].as_str().unwrap().starts_with("241."));
}

#[test]
fn tls_is_ready_once_all_have_certificates_and_a_newcomer_does_not_undo_it() {
    let mut bench = zone(&settings(), [secure_mesh(), dataplane("a", "web", "Ready"), dataplane("b", "web", "Ready")]);
    let mut after = |change: Resource| {
        bench.settle(Commit::new().put(change));
        shown::<MeshService>(&bench.now, "web")["status"]["tls"]["status"].clone()
    };
    assert_eq!(after(insight("a", "cp", None)), "NotReady");
    assert_eq!(after(insight("b", "cp", None)), "Ready");
    assert_eq!(after(dataplane("c", "web", "Ready")), "Ready");
    assert_eq!(after(mesh("Exclusive")), "NotReady");
}

#[test]
fn an_identity_names_a_services_proxies_once_it_is_ready_and_gives_tls_once_it_is_trusted() {
    let spec = json!({"selector": {"dataplane": {}}, "provider": {"type": "Bundled", "bundled": {}}});
    let identity = resource::<MeshIdentity>("m", "all", spec);
    let proxy = dataplane("a", "web", "Ready").with_labels([(label::WORKLOAD, "shop")]);
    let mut bench = zone(&settings(), [mesh("Exclusive"), identity.clone(), proxy]);
    let mut after = |change: Resource| {
        bench.settle(Commit::new().put(change));
        let web = shown::<MeshService>(&bench.now, "web");
        json!([web["spec"]["identities"][1]["value"], web["status"]["tls"]["status"]])
    };
    assert_eq!(after(identity.clone()), json!([null, "NotReady"]));
    let ready = with_status::<MeshIdentity>(identity, |it| it.conditions = vec![Condition::new("Ready", true, "", "")]);
    let id = "spiffe://m.east.mesh.local/workload/shop";
    assert_eq!(after(ready), json!([id, "NotReady"]));
    let trust = resource::<MeshTrust>("m", "all", json!({"trustDomain": "m.east.mesh.local", "caBundles": []}));
    assert_eq!(after(trust), json!([id, "Ready"]));
}

#[test]
fn a_generated_service_outlives_its_dataplanes_by_the_grace_period_even_under_a_new_leader() {
    let mut bench = zone(&settings(), [mesh("Everywhere"), dataplane("a", "web", "Ready")]);
    let gone = || Commit::from(Commit::new().delete(Key::of::<Dataplane>("m", "a")));
    bench.settle(gone());
    bench.time += HOUR;
    bench.settle(Commit::new().put(dataplane("a", "web", "Ready")));
    assert_eq!(shown::<MeshService>(&bench.now, "web")["labels"].get(label::GRACE_PERIOD_START), None);

    bench.settle(gone());
    assert!(bench.now.list(MeshService::kind()).all(|service| service.validate().errors.is_empty()));
    let mut successor = Bench::new(controller(&"east".into(), &settings()));
    (successor.now, successor.time) = (bench.now, bench.time + HOUR / 2);
    assert_eq!(successor.settle(Commit::new()), 0);
    assert_eq!(successor.controller.next_deadline(), Some(bench.time + HOUR));
    successor.time += HOUR / 2;
    assert_eq!((successor.settle(Commit::new()), successor.now.count(MeshService::kind())), (1, 0));
}

#[test]
fn a_hand_written_service_keeps_its_name_and_survives_a_change_of_mode() {
    let own = by_hand("web", json!({"dataplaneRef": {"name": "b"}}));
    let mut bench =
        zone(&settings(), [mesh("Everywhere"), own, dataplane("a", "web", "Ready"), dataplane("b", "db", "Ready")]);
    bench.settle(Commit::new().put(mesh("Disabled")));
    assert_eq!(shown::<MeshService>(&bench.now, "db"), Value::Null);
    let spec = &shown::<MeshService>(&bench.now, "web")["spec"];
    assert_eq!(
        (&spec["selector"], &spec["identities"][0]["value"]),
        (&json!({"dataplaneRef": {"name": "b"}}), &json!("db"))
    );
}

#[test]
fn ports_change_when_the_last_dataplane_with_the_old_ones_is_gone() {
    let mut moved = dataplane("a", "web", "Ready");
    moved.spec = moved.spec.edited(|it: &mut Dataplane| it.networking.inbound[0].port = 81);
    let mut bench = zone(&settings(), [mesh("Exclusive"), dataplane("b", "web", "Ready")]);
    bench.settle(Commit::new().put(moved));
    assert_eq!(shown::<MeshService>(&bench.now, "web")["spec"]["ports"][0]["port"], 80);
    bench.settle(Commit::new().delete(Key::of::<Dataplane>("m", "b")));
    assert_eq!(shown::<MeshService>(&bench.now, "web")["spec"]["ports"][0]["port"], 81);
}

#[test]
fn propagated_labels_follow_the_majority_and_leave_an_operators_alone() {
    let settings = Settings { propagated_labels: Some(vec!["team".into()]), by_workload: true, ..settings() };
    let of = |name, team| dataplane(name, "x", "Ready").with_labels([(label::WORKLOAD, "web"), ("team", team)]);
    let mut bench = zone(&settings, [mesh("Exclusive"), of("a", "red"), of("b", "red"), of("c", "blue")]);
    let web = (**bench.now.get(&Key::of::<MeshService>("m", "web")).unwrap()).clone();
    assert!(web.labels.has("team", "red") && !web.labels.contains("pod"));

    let mut change = Commit::new();
    change
        .put(web.clone().with_labels(web.labels.with("tier", "gold")))
        .put(of("a", "").with_labels([(label::WORKLOAD, "web")]));
    bench.settle(change.delete(Key::of::<Dataplane>("m", "b")).delete(Key::of::<Dataplane>("m", "c")));
    let labels = &shown::<MeshService>(&bench.now, "web")["labels"];
    assert_eq!((labels.get("team"), &labels["tier"]), (None, &json!("gold")));
}

#[test]
fn a_contested_name_passes_to_the_next_service_when_its_holder_goes() {
    let mut bench = zone(&settings(), [mesh("Disabled"), generator("g", "one.test"), by_hand("old", json!({}))]);
    bench.settle(Commit::new().put(by_hand("young", json!({}))).put(generator("h", "{{ label \"team\" }}.test")));
    let reasons = |snapshot: &Snapshot| {
        let reports = shown::<MeshService>(snapshot, "young")["status"]["hostnameGenerators"].clone();
        [0, 1].map(|index| reports[index]["conditions"][0]["reason"].clone())
    };
    assert_eq!(reasons(&bench.now), ["Collision", "TemplateError"]);
    bench.settle(Commit::new().delete(Key::of::<MeshService>("m", "old")));
    assert_eq!(reasons(&bench.now), ["Generated", "TemplateError"]);
}

#[test]
fn a_full_range_gives_its_next_free_address_to_whoever_waits() {
    let settings = Settings { service_range: "fd00::/126".parse().unwrap(), ..settings() };
    let mut bench = zone(&settings, ["a", "b", "c"].map(|name| by_hand(name, json!({}))));
    let held = |snapshot: &Snapshot| {
        snapshot.list(MeshService::kind()).flat_map(|it| virtual_addresses(it)).collect::<BTreeSet<_>>()
    };
    assert_eq!(held(&bench.now), ["fd00::1".into(), "fd00::2".into()].into());
    bench.settle(Commit::new().delete(Key::of::<MeshService>("m", "a")));
    assert_eq!(held(&bench.now).len(), 2);
}

#[test]
fn tags_here_and_in_other_zones_get_addresses_unless_the_mesh_is_exclusive() {
    let offer =
        json!({"zone": "west", "availableServices": [{"mesh": "m", "tags": {label::SERVICE: "db_shop_svc_80"}}]});
    let mut bench =
        zone(&settings(), [mesh("Disabled"), dataplane("a", "web", "Ready"), resource::<ZoneIngress>("", "w", offer)]);
    let db = bench.now.typed::<ServiceVip>("m", "db_shop_svc_80").unwrap();
    assert_eq!((db.port, &db.hostnames[..]), (80, &["db_shop_svc_80.mesh".into(), "db.shop.svc.80.mesh".into()][..]));
    assert!(db.ip.starts_with("240.") && bench.now.count(ServiceVip::kind()) == 2);
    bench.settle(Commit::new().put(mesh("Exclusive")));
    assert_eq!(bench.now.count(ServiceVip::kind()), 0);
    bench.settle(Commit::new().put(mesh("Everywhere")));
    assert_eq!(bench.now.typed::<ServiceVip>("m", "db_shop_svc_80").unwrap().ip, db.ip);
}

#[test]
fn a_tag_keeps_the_address_that_kuma_gave_it() {
    let config = json!({"0:web": {"address": "240.0.0.5"}, "1:db": {"address": "240.0.0.6"}}).to_string();
    let kumas = Resource::new("", "kuma-m-dns-vips", ursa_model::Config { config });
    let bench =
        zone(&settings(), [mesh("Disabled"), kumas, dataplane("a", "web", "Ready"), dataplane("b", "db", "Ready")]);
    let [web, db] = ["web", "db"].map(|name| bench.now.typed::<ServiceVip>("m", name).unwrap().ip.clone());
    assert!(web == "240.0.0.5" && db != "240.0.0.6", "{web} {db}");
}

#[test]
fn a_multi_zone_service_lists_services_of_every_zone_and_a_copy_keeps_its_spec() {
    let labels = [(label::ORIGIN, "global"), (label::ZONE, "west"), (label::DISPLAY_NAME, "web")];
    let copy = resource::<MeshService>("m", "web-1234", json!({"state": "Available"})).with_labels(labels);
    let anywhere = everywhere(json!({label::DISPLAY_NAME: "web"}));
    let bench = zone(&settings(), [mesh("Exclusive"), anywhere, copy.clone(), dataplane("a", "web", "Ready")]);
    let members = &shown::<MeshMultiZoneService>(&bench.now, "everywhere")["status"]["meshServices"];
    assert_eq!([&members[0]["zone"], &members[1]["zone"]], ["east", "west"]);
    assert_eq!(bench.now.get(&copy.key).unwrap().spec, copy.spec);
}

#[test]
fn what_is_kept_change_by_change_equals_a_fresh_plan() {
    let mut random = fastrand::Rng::with_seed(2);
    let settings =
        Settings { service_range: "241.0.0.0/29".parse().unwrap(), propagated_labels: Some(vec![]), ..settings() };
    let mut bench = zone(&settings, []);
    for _ in 0..600 {
        let (mut change, name) = (Commit::new(), format!("n{}", random.u8(..5)));
        let service = random.choice(["web", "db", "n1"]).unwrap();
        let selectors = [
            json!({"dataplaneTags": {label::SERVICE: service}}),
            json!({"dataplaneRef": {"name": "n1"}}),
            json!({"dataplaneLabels": {}}),
            json!({"dataplaneLabels": {"matchLabels": {"team": service}}}),
        ];
        match random.u8(..16) {
            0 => change.delete(Key::global::<Mesh>("m")),
            1 => change.put(secure_mesh()),
            2 => change.put(mesh(random.choice(["Disabled", "Everywhere"]).unwrap())),
            3 => change.delete(Key::of::<Dataplane>("m", name)),
            4 => change.delete(Key::of::<DataplaneInsight>("m", name)),
            5 => change.delete(Key::of::<MeshService>("m", name)),
            6 => change.delete(Key::global::<HostnameGenerator>(name)),
            7 => change.put(generator(&name, random.choice(["one.test", "{{ .Name }}.test"]).unwrap())),
            8 => change.put(everywhere(json!({"team": service}))),
            9 | 10 => change.put(by_hand(&name, random.choice(selectors).unwrap())),
            11 => change.put(insight(&name, "cp", None)),
            _ => {
                let proxy = dataplane(&name, service, random.choice(["Ready", "NotReady"]).unwrap());
                change.put(proxy.with_labels([("team", random.choice(["web", "db"]).unwrap())]))
            }
        };
        bench.time += HOUR / 4;
        bench.settle(change);
        let fresh = controller(&"east".into(), &settings).plan(&Snapshot::default(), &bench.now, bench.time);
        assert!(fresh.is_empty(), "{fresh:?}");
        let vips: Vec<_> = bench.now.iter().flat_map(|it| virtual_addresses(it)).collect();
        assert_eq!(vips.len(), BTreeSet::from_iter(&vips).len());
    }
}
