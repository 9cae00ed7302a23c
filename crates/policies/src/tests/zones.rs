//! Traffic between zones.

use ursa_model::{Key, ZoneIngress};
use ursa_translate::Purpose;

use crate::fixture::{Zone, pick};

#[test]
fn an_ingress_is_ready_for_a_subset_before_a_route_names_it() {
    let ingress = "{type: ZoneIngress, name: in, networking: {address: 127.0.0.9, port: 1}}";
    let other_rack = "{type: Dataplane, mesh: demo, name: api-b,
        networking: {address: 127.0.0.4, inbound: [{port: 80, tags: {kuma.io/service: api, rack: b}}]}}";
    let names = |mut zone: Zone| {
        let listener = zone.show(Key::global::<ZoneIngress>("in"), Purpose::Show).listener("inbound:127.0.0.9:1");
        pick(&listener, "serverNames").lines().filter(|line| line.contains(',')).collect::<String>()
    };
    let zone = || Zone::demo().with(ingress).with(other_rack);
    assert_eq!(names(zone()), "[api{mesh=demo,version=v1}]");

    let to_rack_a = "to: [{targetRef: {kind: MeshService, name: api},
        rules: [{default: {backendRefs: [{kind: MeshServiceSubset, name: api, tags: {rack: a}}]}}]}]";
    let routed = names(zone().policy("MeshTCPRoute", "it", to_rack_a));
    assert_eq!(routed, "[api{mesh=demo,rack=a}][api{mesh=demo,rack=b}][api{mesh=demo,version=v1}]");
}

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
