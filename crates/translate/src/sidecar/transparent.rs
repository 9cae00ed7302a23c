//! The listeners that take intercepted connections, and what becomes of those that no other listener claims.

use std::collections::BTreeSet;

use ursa_model::{Dataplane, Str, label};

use super::inbound::SERVICELESS_PORT;
use crate::{
    Redirect,
    envoy::build,
    feature,
    plan::{ChainPlan, ClusterPlan, ListenerPlan, Origin, Terminal},
    policy::{Local, ProxyPlan},
    world::{addresses, all},
};

const NO_DESTINATION: &str = "self_transparentproxy_no_destination_inbound";
const DIRECT_ACCESS: &str = "direct_access";

pub(super) fn inbound_source(ipv6: bool) -> &'static str {
    if ipv6 { "::6" } else { "127.0.0.6" }
}

pub(super) fn add(cx: &Local<'_>, redirect: Redirect, plan: &mut ProxyPlan) {
    add_direct_access(cx, plan);
    if redirect.outbound_port == 0 || cx.node.has(feature::BIND_OUTBOUNDS) {
        return;
    }
    // Where every inbound insists on mesh TLS, other ports must not be a way around it.
    let all_strict = plan
        .listeners
        .iter()
        .filter(|each| each.origin == Origin::Inbound)
        .flat_map(|each| &each.chains)
        .all(|chain| chain.tls.is_some());
    let closed = cx.node.has(feature::STRICT_INBOUND_PORTS) && cx.scope.mtls.is_some() && all_strict;
    let ports: BTreeSet<u32> =
        cx.dataplane.networking.inbound.iter().map(|inbound| inbound.port).filter(|_| closed).collect();

    let mut nowhere = ClusterPlan::empty(NO_DESTINATION, Origin::Transparent);
    nowhere.cluster.alt_stat_name = NO_DESTINATION.into();
    plan.clusters.push(nowhere);
    for (version, any) in [(4, "0.0.0.0"), (6, "::")].into_iter().take(if redirect.ipv6 { 2 } else { 1 }) {
        let [inbound, outbound] = ["inbound", "outbound"].map(|direction| {
            let unified = format_args!("self_transparentproxy_passthrough_{direction}_ipv{version}");
            cx.scope.name(unified, format_args!("{direction}:passthrough:ipv{version}"))
        });

        let mut listener = ListenerPlan::outbound(&outbound, Origin::Transparent, any, redirect.outbound_port);
        listener.chains.push(ChainPlan::new(Terminal::tcp(&outbound, &[(&outbound, 1)])));
        if cx.scope.mesh.passthrough {
            listener.clusters.push(ClusterPlan::original_destination(&outbound, Origin::Transparent));
        }
        plan.listeners.push(intercepting(cx, listener));

        let reuse_port = cx.node.has(feature::REUSE_PORT);
        let mut listener = ListenerPlan::inbound(&inbound, Origin::Transparent, any, redirect.inbound_port, reuse_port);
        listener.clusters.push(
            ClusterPlan::original_destination(&inbound, Origin::Transparent).bound_to(inbound_source(version == 6)),
        );
        for &port in &ports {
            let cluster = if port == SERVICELESS_PORT { NO_DESTINATION } else { &inbound };
            let mut chain = ChainPlan::new(Terminal::tcp(&inbound, &[(cluster, 1)]));
            chain.matching().destination_port = build::uint32(port);
            listener.chains.push(chain);
        }
        if ports.is_empty() {
            listener.chains.push(ChainPlan::new(Terminal::tcp(&inbound, &[(&inbound, 1)])));
        }
        plan.listeners.push(intercepting(cx, listener));
    }
}

fn intercepting(cx: &Local<'_>, mut plan: ListenerPlan) -> ListenerPlan {
    plan.listener.use_original_dst = build::boolean(true);
    plan.listener.stat_prefix = cx.scope.name(plan.name(), "");
    plan
}

/// Lets the application call instances by their own addresses, still over mesh TLS.
fn add_direct_access(cx: &Local<'_>, plan: &mut ProxyPlan) {
    let settings = cx.dataplane.networking.transparent_proxying.as_ref();
    let Some(services) = settings.map(|each| &each.direct_access_services).filter(|all| !all.is_empty()) else {
        return;
    };
    let wanted = |service: &Str| services.iter().any(|each| each == "*" || each == service);
    let mut endpoints = BTreeSet::new();
    for other in all::<Dataplane>(cx.view, &cx.scope.mesh.name).iter().filter(|other| other.key() != cx.dataplane.key())
    {
        for inbound in other.networking.inbound.iter().filter(|inbound| wanted(&inbound.tags.value(label::SERVICE))) {
            let address = if inbound.address.is_empty() { &other.networking.address } else { &inbound.address };
            endpoints.extend(addresses(cx.view, address).into_iter().take(1).map(|ip| (ip, inbound.port)));
        }
    }
    for (address, port) in endpoints {
        let name = format!("{DIRECT_ACCESS}_{address}:{port}");
        let mut listener = ListenerPlan::outbound(&name, Origin::DirectAccess, &address, port);
        listener.listener.bind_to_port = build::boolean(false);
        listener.chains.push(ChainPlan::new(Terminal::tcp(&name, &[(DIRECT_ACCESS, 1)])));
        plan.listeners.push(listener);
    }
    let mut cluster = ClusterPlan::original_destination(DIRECT_ACCESS, Origin::DirectAccess);
    cluster.tls = cx.scope.mtls.as_ref().map(|mtls| mtls.client("", &[]));
    plan.clusters.push(cluster);
}
