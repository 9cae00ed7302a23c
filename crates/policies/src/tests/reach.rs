//! Which destinations a transparent proxy is told about.

use ursa_envoy::ResourceType;
use ursa_model::{MeshService, Resource, ServiceVip};

use crate::fixture::Zone;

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
