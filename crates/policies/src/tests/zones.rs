//! Traffic between zones.

use ursa_envoy::ResourceType;
use ursa_model::{Config, Key, Resource, ZoneEgress};
use ursa_translate::{
    service::LOST_INGRESSES,
    world::{Answer, Lookup},
};

use crate::fixture::{Zone, pick};

#[test]
fn a_multi_zone_service_weighs_each_zone_by_its_instances() {
    let remote = |zone: &str, instances: u32, addresses: &[u32]| {
        let gate = |last: &u32| {
            format!(
                "{{type: MeshZoneAddress, mesh: demo, name: gate-{last}, labels: {{kuma.io/zone: {zone}}},
                  spec: {{address: 127.0.1.{last}, port: 1}}}}\n---\n"
            )
        };
        format!(
            "{}{{type: MeshService, mesh: demo, name: api-{zone}, spec: {{state: Available, ports: [{{port: 80}}]}},
              labels: {{app: api, kuma.io/origin: global, kuma.io/zone: {zone}, ursa.kuma.io/instances: '{instances}'}}}}",
            addresses.iter().map(gate).collect::<String>()
        )
    };
    let caller = "{type: Dataplane, mesh: demo, name: web, networking: {address: 127.0.0.1,
        inbound: [{port: 80, tags: {kuma.io/service: web}}],
        outbound: [{port: 1, backendRef: {kind: MeshMultiZoneService, name: api, port: 80}}]}}";
    let service = "{ports: [{port: 80}], selector: {meshService: {matchLabels: {app: api}}}}";
    let zone = Zone::demo().with(caller).with(&remote("north", 1, &[1, 2])).with(&remote("west", 3, &[3]));
    let endpoints = zone.policy("MeshMultiZoneService", "api", service).proxy("web").endpoints("demo_api___mzsvc_80");
    assert_eq!(pick(&endpoints, "loadBalancingWeight"), "1\n1\n6\n");
}

/// An ingress of `zone` that offers `far`, which has no instance here, and `api` in two racks.
fn remote_ingress(zone: &str, address: &str) -> String {
    let offer = |service, rack, instances| {
        format!(
            "{{mesh: demo, instances: {instances}, tags: {{kuma.io/service: {service}, kuma.io/protocol: http, rack: {rack}}}}}"
        )
    };
    format!(
        "{{type: ZoneIngress, name: {zone}, zone: {zone}, availableServices: [{}],
          networking: {{address: 127.0.2.0, port: 1, advertisedAddress: {address}, advertisedPort: 1}}}}",
        [offer("api", "a", 2), offer("api", "b", 1), offer("far", "a", 1)].join(", ")
    )
}

pub(super) fn with_west() -> Zone {
    let caller = "{type: Dataplane, mesh: demo, name: web, networking: {address: 127.0.0.1,
        inbound: [{port: 80, tags: {kuma.io/service: web}}],
        outbound: [{port: 1, tags: {kuma.io/service: api}}, {port: 2, tags: {kuma.io/service: far}}]}}";
    Zone::demo().with(caller).with(&remote_ingress("west", "127.0.2.1"))
}

const THROUGH_EGRESS: &str = "{type: Mesh, name: demo, routing: {zoneEgress: true}, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}";
const EGRESS: &str = "{type: ZoneEgress, name: out, networking: {address: 127.0.0.5, port: 1}}";

/// Each endpoint as `priority address weight`.
fn listed(assignment: &serde_json::Value) -> Vec<String> {
    let mut lines = Vec::new();
    for group in assignment["endpoints"].as_array().into_iter().flatten() {
        for member in group["lbEndpoints"].as_array().unwrap() {
            let address = member["endpoint"]["address"]["socketAddress"]["address"].as_str().unwrap();
            lines.push(format!(
                "{} {address} {}",
                group["priority"].as_u64().unwrap_or(0),
                member["loadBalancingWeight"]
            ));
        }
    }
    lines.sort();
    lines
}

fn endpoints(zone: &mut Zone, service: &str) -> Vec<String> {
    listed(&zone.proxy("web").endpoints(service))
}

#[test]
fn an_ingress_is_one_endpoint_that_weighs_as_all_the_instances_behind_it() {
    assert_eq!(endpoints(&mut with_west(), "api"), ["0 127.0.0.2 1", "0 127.0.2.1 3"]);
}

#[test]
fn a_lost_ingress_is_left_out_while_another_endpoint_remains() {
    let lost = || Resource::new("", LOST_INGRESSES, Config { config: "127.0.2.1:1\n".into() });
    for (mut zone, gate) in [(with_west(), "127.0.2.1"), (with_west().with(THROUGH_EGRESS).with(EGRESS), "127.0.0.5")] {
        zone.put(lost());
        assert_eq!(endpoints(&mut zone, "api"), ["0 127.0.0.2 1"]);
        assert_eq!(endpoints(&mut zone, "far"), [format!("0 {gate} 1")]);
    }
    let mut zone = with_west().with(&remote_ingress("north", "127.0.2.2"));
    zone.put(lost());
    assert_eq!(endpoints(&mut zone, "far"), ["0 127.0.2.2 1"]);
}

#[test]
fn an_ingress_with_a_host_name_is_followed_from_address_to_address() {
    let mut zone = with_west().with(&remote_ingress("north", "north.example"));
    assert_eq!(endpoints(&mut zone, "far"), ["0 127.0.2.1 1"]);
    for address in ["127.0.2.8", "127.0.2.9"] {
        zone.world
            .answer(&Lookup::Host("north.example".into()), Some(Answer::Addresses([address.parse().unwrap()].into())));
        assert_eq!(endpoints(&mut zone, "far"), ["0 127.0.2.1 1".to_owned(), format!("0 {address} 1")]);
    }
}

#[test]
fn traffic_that_must_use_an_egress_has_no_other_way_out() {
    let mut zone = with_west().with(THROUGH_EGRESS).with(EGRESS);
    assert_eq!(endpoints(&mut zone, "far"), ["0 127.0.0.5 1"]);
    zone.delete(&Key::global::<ZoneEgress>("out"));
    assert_eq!(endpoints(&mut zone, "far"), [""; 0]);
    assert_eq!(endpoints(&mut zone, "api"), ["0 127.0.0.2 1"]);
}

#[test]
fn every_kind_of_caller_prefers_the_zones_that_its_policy_says() {
    let gateway = "{type: Dataplane, mesh: demo, name: gate, networking: {address: 127.0.0.7,
        gateway: {tags: {kuma.io/service: gate}}, outbound: [{port: 1, tags: {kuma.io/service: api}}]}}";
    let split =
        "to: [{targetRef: {kind: MeshService, name: api}, rules: [{matches: [{path: {type: PathPrefix, value: /}}],
        default: {backendRefs: [{kind: MeshServiceSubset, name: api, tags: {rack: a}}]}}]}]";
    let strategy =
        |awareness| format!("to: [{{targetRef: {{kind: Mesh}}, default: {{localityAwareness: {awareness}}}}}]");
    for (awareness, remote_priority) in [
        (None, Some(0)),
        (Some("{localZone: {}}"), None),
        (Some("{crossZone: {failover: [{to: {type: Any}}]}}"), Some(1)),
    ] {
        let mut zone = with_west().with(gateway).policy("MeshHTTPRoute", "split", split);
        if let Some(awareness) = awareness {
            zone = zone.policy("MeshLoadBalancingStrategy", "it", &strategy(awareness));
        }
        for shown in ["web", "gate"].map(|name| zone.proxy(name)) {
            let subset =
                shown.names(ResourceType::Endpoints).into_iter().find(|name| name.starts_with("api-")).unwrap();
            let expected =
                ["0 127.0.0.2 1".to_owned()].into_iter().chain(remote_priority.map(|it| format!("{it} 127.0.2.1 2")));
            assert_eq!(listed(&shown.endpoints(&subset)), Vec::from_iter(expected), "{awareness:?}");
        }
    }
}
