//! What inspection shows, beside what Envoy is sent.

use serde_json::{Value, to_value};
use ursa_model::{Dataplane, Key, Typed};
use ursa_translate::{
    Installation,
    inspect::{Inspector, policies_selecting, selected_by},
};

use crate::fixture::{Zone, pick};

fn installation() -> Installation {
    Installation { policies: crate::all(), ..Installation::default() }
}

fn dataplane(zone: &Zone, name: &str) -> Typed<Dataplane> {
    Typed::new(&zone.stored[&Key::of::<Dataplane>("demo", name)]).unwrap()
}

fn inspector(zone: &Zone, name: &str) -> Inspector {
    Inspector::new(installation(), dataplane(zone, name), zone.stored.values())
}

#[test]
fn each_outbound_is_shown_the_timeout_that_its_cluster_has() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..20 {
        let mut zone = Zone::demo();
        for seconds in 11..16 {
            let proxies = ["kind: Mesh", "kind: Dataplane, name: web", "kind: Dataplane, labels: {app: db}"];
            let services = ["kind: Mesh", "kind: MeshService, name: api", "kind: MeshService, name: db"];
            let [from, to] = [proxies, services].map(|all| random.choice(all).unwrap());
            let spec = format!(
                "targetRef: {{{from}}}\nto: [{{targetRef: {{{to}}}, default: {{connectionTimeout: {seconds}s}}}}]"
            );
            zone = zone.policy("MeshTimeout", &format!("t{}", random.u8(..)), &spec);
        }
        let shown = to_value(inspector(&zone, "web").attachments()).unwrap();
        for service in ["api", "db"] {
            let item = shown["items"].as_array().unwrap().iter().find(|item| item["service"] == service);
            let timeout = item.map_or("5s".into(), |item| item["conf"]["connectionTimeout"].clone());
            assert_eq!(zone.proxy("web").cluster(service)["connectTimeout"], timeout);
        }
    }
}

#[test]
fn callers_tags_are_combined_until_there_are_too_many_ways() {
    let rules_for = |tags: usize| -> Value {
        let entry = |n| format!("{{targetRef: {{kind: MeshSubset, tags: {{key{n}: x}}}}, default: {{action: Allow}}}}");
        let spec = format!("from: [{}]", (0..tags).map(entry).collect::<Vec<_>>().join(", "));
        let zone = Zone::demo().policy("MeshTrafficPermission", "many", &spec);
        to_value(inspector(&zone, "db").rules()).unwrap()["rules"][0].take()
    };
    let count = |rules: &Value| (pick(rules, "action").lines().count(), rules["warnings"].as_array().unwrap().len());
    assert_eq!((count(&rules_for(3)), count(&rules_for(60))), ((7, 0), (60, 1)));
}

#[test]
fn a_policy_for_a_route_goes_where_the_route_does_and_a_shadow_one_is_not_in_force() {
    let route = "targetRef: {kind: Dataplane, name: web}
to: [{targetRef: {kind: MeshService, name: api}, rules: [{matches: [{method: GET}], default: {}}]}]";
    let to = "to: [{targetRef: {kind: Mesh}, default: {http: {requestTimeout: 1s}}}]";
    let zone = Zone::demo()
        .policy("MeshHTTPRoute", "reads", route)
        .policy("MeshTimeout", "on-reads", &format!("targetRef: {{kind: MeshHTTPRoute, name: reads}}\n{to}"))
        .with(&format!(
            "type: MeshTimeout\nmesh: demo\nname: trial\nlabels: {{kuma.io/effect: shadow}}\nspec: {{{to}}}"
        ));
    let all: Vec<_> = zone.stored.values().collect();
    let in_force = |name| policies_selecting(&installation(), &dataplane(&zone, name), &all).len();
    assert_eq!((in_force("web"), in_force("db")), (2, 0));
    let selected = |name| {
        let policy = all.iter().find(|each| each.key.name == name).unwrap();
        selected_by(&installation(), policy, &all, all.iter().copied()).len()
    };
    assert_eq!((selected("on-reads"), selected("trial")), (1, 3));
}
