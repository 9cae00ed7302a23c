//! Work follows the size of a change, not of the mesh. It is counted in queries computed.

use std::collections::BTreeMap;

use ursa_model::{Dataplane, DataplaneInsight, Key, Resource};
use ursa_translate::Purpose;

use crate::fixture::{DEMO, Zone, read};

fn instance(service: usize, index: usize, calls: usize) -> String {
    format!(
        "{{type: Dataplane, mesh: demo, name: s{service}-{index}, networking: {{address: 127.{service}.0.{index},
          inbound: [{{port: 80, tags: {{kuma.io/service: s{service}, kuma.io/protocol: http}}}}],
          outbound: [{{port: {index}, tags: {{kuma.io/service: s{calls}}}}}]}}}}"
    )
}

/// What is computed for a change in a ring of services, each of which has two instances that call the next.
fn work(services: usize, change: impl Fn(&mut Zone)) -> BTreeMap<&'static str, u64> {
    let mut zone = Zone::empty().with(DEMO);
    for (service, index) in (0..services).flat_map(|service| [(service, 1), (service, 2)]) {
        zone = zone.with(&instance(service, index, (service + 1) % services));
        let query = zone.query(Key::of::<Dataplane>("demo", format!("s{service}-{index}")), Purpose::Serve);
        zone.world.engine.watch(&query);
    }
    zone.world.engine.settle();
    zone.world.engine.take_counts();
    change(&mut zone);
    zone.world.engine.settle();
    zone.world
        .engine
        .take_counts()
        .into_iter()
        .map(|(query, count)| (query.rsplit("::").next().unwrap(), count))
        .collect()
}

fn applying(yaml: &str) -> impl Fn(&mut Zone) {
    move |zone| read(yaml).into_iter().for_each(|resource| zone.put(resource))
}

#[test]
fn a_new_instance_rebuilds_one_assignment_and_no_listener() {
    let new = instance(1, 3, 2);
    let counts = work(5, applying(&new));
    assert_eq!((counts.get("Assignment"), counts.get("OutboundListener"), counts.get("Own")), (Some(&1), None, None));
    assert_eq!(counts, work(40, applying(&new)));
}

#[test]
fn a_policy_for_one_service_is_built_once_for_all_its_callers() {
    let policy = "{type: MeshTimeout, mesh: demo, name: it, spec: {to: [{targetRef: {kind: MeshService, name: s1}, default: {http: {requestTimeout: 1s}}}]}}";
    let changed = policy.replace("1s", "2s");
    let second_change = |zone: &mut Zone| {
        applying(policy)(zone);
        zone.world.engine.settle();
        zone.world.engine.take_counts();
        applying(&changed)(zone);
    };
    let counts = work(5, second_change);
    assert_eq!((counts.get("OutboundPattern"), counts.get("Proxy")), (Some(&1), Some(&2)));
    assert_eq!(counts, work(40, second_change));
}

#[test]
fn a_policy_for_the_mesh_is_built_once_for_each_service_and_leaves_the_rest_alone() {
    let policy = "{type: MeshTimeout, mesh: demo, name: it, spec: {to: [{targetRef: {kind: Mesh}, default: {connectionTimeout: 1s}}]}}";
    let counts = work(5, |zone| {
        applying(policy)(zone);
        zone.world.engine.settle();
        zone.world.engine.take_counts();
        applying(&policy.replace("1s", "2s"))(zone);
    });
    let built = ["OutboundCluster", "OutboundPattern", "OutboundListener", "Own"].map(|query| counts.get(query));
    assert_eq!(built, [Some(&5), Some(&5), None, None]);
}

#[test]
fn an_insight_rebuilds_nothing() {
    assert_eq!(work(5, |zone| zone.put(Resource::new("demo", "s1-1", DataplaneInsight::default()))), BTreeMap::new());
}
