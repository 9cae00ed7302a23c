//! The DNS records that a transparent proxy is given.

use ursa_envoy::ResourceType;
use ursa_model::{Dataplane, Key, MeshService, Resource, ServiceVip};
use ursa_translate::{Purpose, feature};

use crate::fixture::{Zone, pick};

#[test]
fn the_names_of_what_is_reached_go_to_the_launcher_by_one_way_or_the_other() {
    let web = "{type: Dataplane, mesh: demo, name: web, networking: {address: 127.0.0.1,
        inbound: [{port: 80, tags: {kuma.io/service: web}}], outbound: [{port: 1001, tags: {kuma.io/service: db}}],
        transparentProxying: {redirectPortInbound: 15006, redirectPortOutbound: 15001, reachableServices: [api],
          reachableBackends: {refs: [{kind: MeshService, name: shop}]}}}}";
    let mut zone = Zone::demo().with(web);
    for (name, ip) in [("shop", "241.0.0.1"), ("bank", "241.0.0.2")] {
        let status = format!("{{vips: [{{ip: {ip}}}], addresses: [{{hostname: {name}.svc.mesh.local}}]}}");
        zone = zone.policy("MeshService", name, "ports: [{port: 80, name: a}, {port: 81, name: b}]");
        zone = zone.status::<MeshService>(name, &status);
    }
    for (service, ip) in [("api", "240.0.0.1"), ("db", "240.0.0.2")] {
        let hostnames = vec![format!("{service}.mesh").into()];
        zone.put(Resource::new("demo", service, ServiceVip { ip: ip.into(), port: 80, hostnames }));
    }
    const LISTENER: &str = "_kuma:dynamicconfig";
    let has_listener = |zone: &mut Zone| zone.proxy("web").names(ResourceType::Listener).contains(&LISTENER.into());
    assert!(!has_listener(&mut zone));

    zone.node.dns_port = 15053;
    zone.node.features.insert(feature::EMBEDDED_DNS.into());
    let page = pick(&zone.proxy("web").listener(LISTENER), "inlineString");
    let records = "[{ips:[240.0.0.1],name:api.mesh},{ips:[241.0.0.1],name:shop.svc.mesh.local}]";
    assert!(page.replace('\\', "").contains(records), "{page}");

    zone.node.features.insert(feature::LAUNCHER_STREAM.into());
    assert!(!has_listener(&mut zone));
    let pushed = zone.show(Key::of::<Dataplane>("demo", "web"), Purpose::Launcher);
    assert_eq!(pick(&pushed.get(ResourceType::Route, "names"), "inlineString"), page);
}
