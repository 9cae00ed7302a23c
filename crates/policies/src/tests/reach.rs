//! Which destinations a transparent proxy is told about.

use ursa_envoy::ResourceType;
use ursa_model::{MeshService, Resource, ServiceAddress, ServiceVip, service_vip::ClusterAddress};

use crate::fixture::{Zone, pick};

/// The outbound listeners of a transparent proxy with these settings.
fn reached(mode: &str, settings: &str) -> Vec<String> {
    let proxy = format!(
        "{{type: Mesh, name: demo, meshServices: {{mode: {mode}}}}}\n---\n{{type: Dataplane, mesh: demo, name: web, networking: {{
          address: 127.0.0.1, inbound: [{{port: 80, tags: {{kuma.io/service: web}}}}],
          transparentProxying: {{redirectPortInbound: 15006, redirectPortOutbound: 15001, {settings}}}}}}}"
    );
    let mut zone =
        Zone::demo().with(&proxy).policy("MeshService", "shop", "ports: [{port: 80, name: a}, {port: 81, name: b}]");
    zone = zone.status::<MeshService>("shop", "vips: [{ip: 241.0.0.1}]");
    for (service, ip) in [("api", "240.0.0.1"), ("db", "240.0.0.2")] {
        zone.put(Resource::new("demo", service, ServiceVip { ip: ip.into(), port: 80, hostnames: Vec::new() }));
    }
    let names = zone.proxy("web").names(ResourceType::Listener);
    names.iter().filter_map(|name| Some(format!("2{}", name.strip_prefix("outbound:2")?))).collect()
}

#[test]
fn a_transparent_proxy_reaches_every_virtual_address_unless_it_lists_some() {
    assert_eq!(reached("Everywhere", ""), ["240.0.0.1:80", "240.0.0.2:80", "241.0.0.1:80", "241.0.0.1:81"]);
    assert_eq!(reached("ReachableBackends", ""), ["240.0.0.1:80", "240.0.0.2:80"]);
    assert_eq!(reached("Everywhere", "reachableServices: [db]"), ["240.0.0.2:80"]);
    let one_port = "reachableServices: [db], reachableBackends: {refs: [{kind: MeshService, name: shop, port: 81}]}";
    assert_eq!(reached("Everywhere", one_port), ["240.0.0.2:80", "241.0.0.1:81"]);
}

#[test]
fn a_headless_service_is_reached_pod_by_pod_except_at_the_callers_own_inbound() {
    let pod = |name: &str, ip: &str| {
        format!(
            "{{type: Dataplane, mesh: demo, name: {name}, networking: {{address: {ip},
              inbound: [{{port: 80, tags: {{kuma.io/service: set, kuma.io/zone: east, kuma.io/instance: {name}}}}}],
              transparentProxying: {{redirectPortInbound: 15006, redirectPortOutbound: 15001}}}}}}"
        )
    };
    let (mut zone, pods) = (Zone::demo(), [("a", "10.0.0.1"), ("b", "10.0.0.2")]);
    for (name, ip) in pods {
        zone = zone.with(&pod(name, ip));
    }
    let addresses = pods.map(|(name, ip)| ClusterAddress { ip: ip.into(), instance: name.into() }).into();
    zone.put(Resource::new("demo", "set", ServiceAddress { port: 80, addresses }));
    let shown = zone.proxy("a");
    let listeners = shown.names(ResourceType::Listener);
    assert_eq!(
        listeners.iter().filter(|name| name.starts_with("outbound:10")).collect::<Vec<_>>(),
        ["outbound:10.0.0.2:80"]
    );
    let [cluster] = &shown.names(ResourceType::Endpoints)[..] else { panic!("there must be one destination") };
    assert_eq!(pick(&shown.endpoints(cluster), "socketAddress"), "{address:10.0.0.2,portValue:80}\n");
}

#[test]
fn an_egress_that_is_not_ready_gets_calls_only_if_none_is() {
    let gates = |labels: [&str; 2]| {
        let mut zone = Zone::demo().policy("MeshExternalService", "pay", "{match: {port: 443}, endpoints: [{address: 127.0.0.9, port: 443}]}").with(
            "{type: Dataplane, mesh: demo, name: web, networking: {address: 127.0.0.1, inbound: [{port: 80, tags: {kuma.io/service: web}}],
              outbound: [{port: 1, backendRef: {kind: MeshExternalService, name: pay, port: 443}}]}}",
        );
        for (port, labels) in (1..).zip(labels) {
            zone = zone.with(&format!("{{type: ZoneEgress, name: e{port}, labels: {{{labels}}}, networking: {{address: 127.0.0.5, port: {port}}}}}"));
        }
        let shown = zone.proxy("web");
        pick(&shown.endpoints(&shown.names(ResourceType::Endpoints)[0]), "portValue")
    };
    let not_ready = "ursa.kuma.io/not-ready: 'true'";
    assert_eq!([["", not_ready], [not_ready; 2]].map(gates), ["1\n", "1\n2\n"]);
}
