//! The ways that an ingress keeps open for subsets, whether or not a route names them.

use regex::Regex;
use ursa_envoy::ResourceType;
use ursa_model::{Key, ZoneIngress};
use ursa_translate::{Purpose, feature};

use crate::fixture::{Shown, Zone, pick};

/// Each instance of `shop` is its tags, and what else its inbound has.
fn zone(instances: &[(&str, &str)]) -> Zone {
    let mut zone = Zone::demo().with("{type: ZoneIngress, name: in, networking: {address: 127.0.0.9, port: 1}}");
    zone.node.features.insert(feature::CHAIN_MATCHER.into());
    instances.iter().zip(1..).fold(zone, |zone, ((tags, more), number)| {
        zone.with(&format!(
            "{{type: Dataplane, mesh: demo, name: shop-{number}, networking: {{address: 127.0.1.{number},
              inbound: [{{port: 80, tags: {{kuma.io/service: shop, kuma.io/zone: east, {tags}}}, {more}}}]}}}}"
        ))
    })
}

fn ingress(zone: &mut Zone) -> Shown {
    zone.show(Key::global::<ZoneIngress>("in"), Purpose::Serve)
}

/// The last bytes of the addresses that a server name leads to, as Envoy's matcher picks them.
fn reached(zone: &mut Zone, sni: &str) -> String {
    let ingress = ingress(zone);
    let listener = ingress.listener("inbound:127.0.0.9:1");
    let matcher = &listener["filterChainMatcher"];
    let others = &matcher["onNoMatch"]["matcher"]["matcherTree"]["prefixMatchMap"]["map"]["shop{"];
    let fits = |each: &&serde_json::Value| {
        let pattern = each["predicate"]["singlePredicate"]["valueMatch"]["safeRegex"]["regex"].as_str().unwrap();
        Regex::new(&format!("^{pattern}$")).unwrap().is_match(sni)
    };
    let stand_in = others["matcher"]["matcherList"]["matchers"].as_array().unwrap().iter().find(fits);
    let known = matcher["matcherTree"]["exactMatchMap"]["map"].get(sni);
    let Some(chosen) = known.or(stand_in.map(|it| &it["onMatch"])) else { return String::new() };
    let chains = listener["filterChains"].as_array().unwrap();
    let chain = chains.iter().find(|chain| chain["name"] == chosen["action"]["typedConfig"]["value"]).unwrap();
    let endpoints = ingress.endpoints(pick(chain, "cluster").trim());
    pick(&endpoints, "socketAddress").split("127.0.1.").skip(1).filter_map(|it| it.split(',').next()).collect()
}

#[test]
fn any_subset_reaches_instances_that_belong_to_it_and_no_others() {
    let instances = ["app: a, rack: A, version: v1", "app: a, rack: b, version: v1", "app: b, rack: b"];
    let mut zone = zone(&instances.map(|tags| (tags, "")));
    for (sni, expected) in [
        ("shop{mesh=demo}", "123"),
        ("shop{mesh=demo,version=v1}", "12"),
        ("shop{mesh=demo,rack=a}", "1"),
        ("shop{app=a,mesh=demo,rack=b}", "2"),
        ("shop{app=b,kuma.io/zone=east,mesh=demo}", "3"),
        ("shop{app=b,mesh=demo,rack=a}", ""),
        ("shop{kuma.io/zone=west,mesh=demo}", ""),
        ("shop{mesh=other,rack=a}", ""),
        ("shop{rack=a}", ""),
    ] {
        assert_eq!(reached(&mut zone, sni), expected, "{sni}");
    }
}

#[test]
fn a_ready_group_stands_in_until_a_route_opens_the_way_to_all() {
    let instances = [("app: a, rack: a", "state: NotReady"), ("app: b, rack: a", ""), ("app: c, rack: a", "")];
    assert_eq!(reached(&mut zone(&instances), "shop{mesh=demo,rack=a}"), "2");
    let to_other_rack = "to: [{targetRef: {kind: MeshService, name: shop},
        rules: [{default: {backendRefs: [{kind: MeshServiceSubset, name: shop, tags: {rack: b}}]}}]}]";
    let mut routed = zone(&instances).policy("MeshTCPRoute", "it", to_other_rack);
    assert_eq!(reached(&mut routed, "shop{mesh=demo,rack=a}"), "23");
}

#[test]
fn neither_the_usual_tags_nor_one_that_names_each_instance_cost_a_cluster() {
    let clusters = |zone: &mut Zone| {
        ingress(zone).names(ResourceType::Cluster).iter().filter(|name| name.starts_with("demo:shop")).count()
    };
    assert_eq!(clusters(&mut zone(&[("kuma.io/protocol: http", "")])), 1);

    let tags: Vec<_> = (0..40).map(|number| format!("instance: i{number}, rack: r{}", number % 2)).collect();
    let mut many = zone(&Vec::from_iter(tags.iter().map(|tags| (tags.as_str(), ""))));
    assert_eq!(clusters(&mut many), 3);
    assert_ne!(reached(&mut many, "shop{mesh=demo,rack=r1}"), "");
}

#[test]
fn a_tag_named_mesh_takes_over_no_server_name() {
    let to_mesh_x = "to: [{targetRef: {kind: MeshService, name: shop},
        rules: [{default: {backendRefs: [{kind: MeshServiceSubset, name: shop, tags: {mesh: x}}]}}]}]";
    let mut zone = zone(&[("app: a", ""), ("mesh: x", "")]).policy("MeshTCPRoute", "it", to_mesh_x);
    assert_eq!(reached(&mut zone, "shop{mesh=demo}"), "12");
}

#[test]
fn an_ingress_that_kuma_started_is_served_the_chains_that_it_has() {
    let mut zone = zone(&[("colour: blue", "")]);
    zone.node.features.clear();
    let listener = ingress(&mut zone).listener("inbound:127.0.0.9:1");
    let chains = listener["filterChains"].as_array().unwrap();
    assert!(listener["filterChainMatcher"].is_null() && chains.iter().all(|chain| chain["name"].is_null()));
}
