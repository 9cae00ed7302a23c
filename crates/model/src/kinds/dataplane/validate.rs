use std::collections::BTreeSet;

use super::*;
use crate::{Check, syntax};

const SERVICE_KINDS: [&str; 3] = ["MeshService", "MeshExternalService", "MeshMultiZoneService"];

pub(super) fn dataplane(dataplane: &Dataplane, labels: &Labels, check: &mut Check<'_>) {
    let given = Some(&dataplane.networking).filter(|networking| !crate::is_default(*networking));
    check.required("networking", given, networking);
    check.optional("metrics", dataplane.metrics.as_ref(), |metrics, check| {
        check.warn("has no effect; use MeshMetric");
        metrics.validate(check);
    });
    check.optional("probes", dataplane.probes.as_ref(), |probes, check| {
        check.field("port").port(probes.port);
        check.each("endpoints", &probes.endpoints, |endpoint, check| {
            check.field("inboundPort").port(endpoint.inbound_port);
            for (name, path) in [("inboundPath", &endpoint.inbound_path), ("path", &endpoint.path)] {
                check.field(name).require(path.starts_with('/'), "must be a path that starts with /");
                check.field(name).single_line(path);
            }
        });
    });
    if let Some(workload) = labels.get(label::WORKLOAD).filter(|workload| !workload.is_empty()) {
        check.field("labels").key(label::WORKLOAD).require(
            syntax::is_strict_dns_label(workload),
            "must be up to 63 lower-case letters, digits and dashes, starting with a letter",
        );
    }
}

fn set(text: &Str) -> Option<&str> {
    Some(text.as_str()).filter(|text| !text.is_empty())
}

fn networking(networking: &Networking, check: &mut Check<'_>) {
    check.required("address", set(&networking.address), |address, check| check.address(address));
    check.optional("advertisedAddress", set(&networking.advertised_address), |address, check| check.address(address));
    check.each("inbound", &networking.inbound, |each, check| inbound(each, &networking.address, check));
    check.each("outbound", &networking.outbound, outbound);
    check.optional("transparentProxying", networking.transparent_proxying.as_ref(), transparent_proxying);
    if let Some(gateway) = &networking.gateway {
        check.field("inbound").require(networking.inbound.is_empty(), "a gateway has no inbounds");
        check.field("listeners").require(networking.listeners.is_empty(), "a gateway has no listeners");
        if gateway.r#type == GatewayType::Builtin {
            check.field("gateway.type").warn("the builtin gateway is not supported; use a DELEGATED one");
            check.field("outbound").require(networking.outbound.is_empty(), "a builtin gateway has no outbounds");
        }
        let mut check = check.field("gateway.tags");
        proxy_tags(&gateway.tags, &mut check);
        let protocol = gateway.tags.get(label::PROTOCOL).and_then(|tag| Protocol::from_tag(tag));
        check.key(label::PROTOCOL).require(protocol.unwrap_or_default() == Protocol::Tcp, "must be tcp on a gateway");
    }

    let inbounds = networking.inbound.iter().map(|each| (set(&each.address).unwrap_or(&networking.address), each.port));
    let mut sockets: BTreeSet<(&str, u32)> = inbounds.collect();
    let mut sections: BTreeSet<Str> =
        networking.inbound.iter().map(|each| crate::service::section_name(Some(&each.name), each.port)).collect();
    check.each("listeners", &networking.listeners, |listener, check| {
        check.field("type").require(listener.r#type != ListenerType::Unspecified, "must be ZoneIngress or ZoneEgress");
        check.field("address").address(&listener.address);
        check.field("port").port(listener.port);
        check.optional("name", set(&listener.name), |name, check| check.unique(&mut sections, name.into()));
        check.require(sockets.insert((&listener.address, listener.port)), "its address and port are already taken");
    });
    check.each("outbound", &networking.outbound, |each, check| {
        if !sockets.insert((set(&each.address).unwrap_or("127.0.0.1"), each.port)) {
            check.field("port").warn("is already taken at this address, so this outbound gets no traffic");
        }
    });
    if let Some(admin) = networking.admin.as_ref().filter(|admin| admin.port != 0) {
        let taken = ["127.0.0.1", "0.0.0.0", "::"].iter().any(|address| sockets.contains(&(address, admin.port)));
        check.field("admin.port").port(admin.port);
        check.field("admin.port").require(!taken, "must differ from the ports of the inbounds and outbounds");
    }
}

fn protocol(name: &str, check: &mut Check<'_>) {
    check.require(Protocol::from_tag(name).is_some(), "must be one of: tcp, http, http2, grpc, kafka");
}

/// A proxy may have no tags at all; if it has any, they name its service.
fn proxy_tags(tags: &Labels, check: &mut Check<'_>) {
    check.tags(tags);
    check
        .key(label::SERVICE)
        .require(tags.without(label::ZONE).is_empty() || tags.contains(label::SERVICE), "is required");
    if let Some(name) = tags.get(label::PROTOCOL) {
        protocol(name, &mut check.key(label::PROTOCOL));
    }
}

fn inbound(inbound: &Inbound, proxy_address: &str, check: &mut Check<'_>) {
    check.field("port").port(inbound.port);
    check.optional("servicePort", Some(inbound.service_port).filter(|port| *port != 0), |port, check| check.port(port));
    check.optional("address", set(&inbound.address), |address, check| check.ip(address));
    check.optional("serviceAddress", set(&inbound.service_address), |address, check| {
        check.ip(address);
        let same_socket =
            [proxy_address, &inbound.address].contains(&address) && inbound.workload_port() == inbound.port;
        check.require(!same_socket, "is where the proxy itself listens; change it or set another servicePort");
    });
    proxy_tags(&inbound.tags, &mut check.field("tags"));
    check.optional("protocol", set(&inbound.protocol), protocol);
    check.optional("serviceProbe", inbound.service_probe.as_ref(), |probe, check| {
        check.field("interval").positive(probe.interval.map(|interval| interval.0));
        check.field("timeout").positive(probe.timeout.map(|timeout| timeout.0));
        check.field("unhealthyThreshold").nonzero(probe.unhealthy_threshold);
        check.field("healthyThreshold").nonzero(probe.healthy_threshold);
    });
}

fn outbound(outbound: &Outbound, check: &mut Check<'_>) {
    check.field("port").port(outbound.port);
    check.optional("address", set(&outbound.address), |address, check| check.ip(address));
    let Some(backend) = &outbound.backend_ref else {
        check.field("tags").tags(&outbound.tags);
        return check.field("tags").service_tag(&outbound.tags);
    };
    let mut check = check.field("backendRef");
    check.require(outbound.tags.is_empty(), "cannot be given together with tags");
    check.require(!backend.name.is_empty() || !backend.labels.is_empty(), "needs a name or labels");
    check.field("kind").one_of(&backend.kind, &SERVICE_KINDS);
    if backend.kind != "MeshExternalService" {
        check.field("port").port(backend.port);
    }
}

fn transparent_proxying(proxying: &TransparentProxying, check: &mut Check<'_>) {
    let ports = [
        ("redirectPortInbound", proxying.redirect_port_inbound),
        ("redirectPortOutbound", proxying.redirect_port_outbound),
    ];
    for (name, port) in ports.into_iter().filter(|(_, port)| *port != 0) {
        check.field(name).port(port);
    }
    let references = proxying.reachable_backends.iter().flat_map(|backends| &backends.refs);
    check.each("reachableBackends.refs", references, |backend, check| {
        check.field("kind").one_of(&backend.kind, &SERVICE_KINDS);
        if backend.labels.is_empty() {
            check
                .field("name")
                .require(syntax::is_subdomain(&backend.name), "must name a service, unless labels are given");
        } else {
            let unnamed = backend.name.is_empty() && backend.namespace.is_empty();
            check.field("labels").require(unnamed, "cannot be given together with a name or a namespace");
        }
    });
}
