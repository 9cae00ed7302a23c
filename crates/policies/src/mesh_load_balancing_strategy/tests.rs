use expect_test::expect;

use crate::fixture::{Zone, pick};

/// `api` has one instance in the caller's rack, two in another, three in the zone `west` and one in `north`.
fn zones(default: &str) -> Zone {
    let instance = |index| {
        format!(
            "{{type: Dataplane, mesh: demo, name: api-{index}, networking: {{address: 127.0.1.{index},
              inbound: [{{port: 80, tags: {{kuma.io/service: api, kuma.io/protocol: http, rack: b}}}}]}}}}"
        )
    };
    let ingress = |zone, index, instances| {
        format!(
            "{{type: ZoneIngress, name: {zone}, zone: {zone},
              networking: {{address: 127.0.2.{index}, port: 1, advertisedAddress: 127.0.2.{index}, advertisedPort: 1}},
              availableServices: [{{mesh: demo, instances: {instances}, tags: {{kuma.io/service: api, kuma.io/protocol: http}}}}]}}"
        )
    };
    let zone =
        Zone::demo().with(&[instance(1), instance(2), ingress("west", 1, 3), ingress("north", 2, 1)].join("\n---\n"));
    zone.policy(
        "MeshLoadBalancingStrategy",
        "it",
        &format!("to: [{{targetRef: {{kind: Mesh}}, default: {{{default}}}}}]"),
    )
}

/// Each locality as `priority name weight [its endpoints' weights]`.
fn localities(zone: &mut Zone) -> String {
    let assignment = zone.proxy("web").endpoints("api");
    let mut lines: Vec<String> = (assignment["endpoints"].as_array().unwrap().iter())
        .map(|group| {
            let (priority, weight) = (group["priority"].as_u64().unwrap_or(0), &group["loadBalancingWeight"]);
            let members = pick(&group["lbEndpoints"], "loadBalancingWeight");
            format!("{priority} {} {weight} [{}]\n", pick(group, "locality").trim(), members.trim().replace('\n', " "))
        })
        .collect();
    lines.sort();
    lines.concat()
}

#[test]
fn any_entry_prefers_the_local_zone_and_remote_zones_weigh_as_their_instances() {
    expect![[r#"
        0  null [1 1 1]
        1 {zone:north} null [1]
        1 {zone:west} null [3]
    "#]]
    .assert_eq(&localities(&mut zones("loadBalancer: {type: Random}")));
    expect![[r#"
        0  null [1 1 1]
        0 {zone:north} null [1]
        0 {zone:west} null [3]
    "#]]
    .assert_eq(&localities(&mut zones("localityAwareness: {disabled: true}")));
}

#[test]
fn failover_follows_the_rules_for_this_zone_and_stops_at_none() {
    let rules = "{from: {zones: [north]}, to: {type: Any}}, {to: {type: AnyExcept, zones: [west]}}, {to: {type: None}}, {to: {type: Any}}";
    let mut zone = zones(&format!(
        "localityAwareness: {{crossZone: {{failover: [{rules}], failoverThreshold: {{percentage: 70}}}}}}"
    ));
    expect![[r#"
        0 {zone:east} 1 [1 1 1]
        2 {zone:north} null [1]
    "#]]
    .assert_eq(&localities(&mut zone));
    assert_eq!(zone.proxy("web").endpoints("api")["policy"]["overprovisioningFactor"], 143);
}

#[test]
fn affinity_tags_weigh_localities_and_keep_calls_in_the_zone() {
    let mut zone = zones("localityAwareness: {localZone: {affinityTags: [{key: missing}, {key: rack}]}}");
    expect![[r#"
        0 {subZone:rack=a,zone:east} 9 [1]
        0 {zone:east} 1 [1 1]
    "#]]
    .assert_eq(&localities(&mut zone));
    assert_eq!(pick(&zone.proxy("web").cluster("api"), "localityWeightedLbConfig"), "{}\n");
}

#[test]
fn a_topology_orders_the_locality_the_zone_and_the_other_zones() {
    let topology = |fields| zones(&format!("localityAwareness: {{localZone: {{topology: {{key: rack, {fields}}}}}}}"));
    expect![[r#"
        0 {subZone:a,zone:east} 1 [1]
        1 {subZone:b,zone:east} 2 [1 1]
        2 {zone:north} null [1]
        2 {zone:west} null [3]
    "#]]
    .assert_eq(&localities(&mut topology("mode: Priority")));
    expect![[r#"
        0 {subZone:a,zone:east} 33 [1]
        0 {subZone:b,zone:east} 67 [1 1]
        1 {zone:north} 1 [1]
        1 {zone:west} 3 [3]
    "#]]
    .assert_eq(&localities(&mut topology("mode: Balanced")));
    expect![[r#"
        0 {subZone:a,zone:east} 1 [1]
        0 {subZone:b,zone:east} 2 [1 1]
        1 {zone:north} null [1]
        1 {zone:west} null [3]
    "#]]
    .assert_eq(&localities(&mut topology("minEndpoints: 4")));
}

#[test]
fn sizes_that_envoy_would_refuse_are_mended() {
    let cluster = |balancer| zones(&format!("loadBalancer: {balancer}")).proxy("web").cluster("api");
    assert_eq!(pick(&cluster("{type: Maglev, maglev: {tableSize: 1000}}"), "tableSize"), "1009\n");
    assert_eq!(pick(&cluster("{type: RingHash, ringHash: {maxRingSize: 10}}"), "minimumRingSize"), "10\n");
}

#[test]
fn a_route_has_its_own_hash_policies() {
    let mut zone = zones("hashPolicies: [{type: Header, header: {name: x-user}}]")
        .policy("MeshHTTPRoute", "cart", "to: [{targetRef: {kind: MeshService, name: api}, rules: [{matches: [{path: {type: Exact, value: /cart}}], default: {}}]}]")
        .policy("MeshLoadBalancingStrategy", "cart", "to: [{targetRef: {kind: MeshHTTPRoute, name: cart}, default: {hashPolicies: [{type: Cookie, cookie: {name: id, ttl: 1h}}]}}]");
    expect![[r#"
        [{cookie:{name:id,ttl:3600s}}]
        [{header:{headerName:x-user}}]
    "#]]
    .assert_eq(&pick(&zone.proxy("web").listener("outbound:127.0.0.1:1001"), "hashPolicy"));
}
