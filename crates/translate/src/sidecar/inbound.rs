//! The listeners in front of the application, and the clusters that lead to it.

use ursa_model::{Labels, common::Protocol, dataplane, label, service::section_name};

use super::{subject::Subject, transparent};
use crate::{
    envoy::{
        build,
        hcm::http_connection_manager::{ForwardClientCertDetails, SetCurrentClientCertDetails},
    },
    feature,
    plan::{ChainPlan, ClusterPlan, Endpoint, ListenerPlan, Origin, RoutePlan, Terminal},
    policy::{Inbound, Local, PortRole, ProxyPlan},
};

/// The port of an inbound that only gives a proxy its tags.
pub(super) const SERVICELESS_PORT: u32 = 49151;

// Twice the outbound defaults, so that the caller's limits are the ones that act.
const CONNECT_SECONDS: u64 = 10;
const IDLE_SECONDS: u64 = 7200;
const STREAM_IDLE_SECONDS: u64 = 3600;

pub(super) fn add(cx: &Local<'_>, subject: &Subject, proxy: &mut ProxyPlan) {
    let plans = cx.dataplane.networking.inbound.iter().filter_map(|inbound| plan(cx, subject, inbound));
    proxy.listeners.extend(plans.map(|(_, listener)| listener));
}

/// `None` for an inbound that gets no listener.
pub(super) fn plan<'a>(
    cx: &'a Local<'a>,
    subject: &Subject,
    inbound: &'a dataplane::Inbound,
) -> Option<(Inbound<'a>, ListenerPlan)> {
    if inbound.port == SERVICELESS_PORT {
        return None;
    }
    let protocol = inbound.declared_protocol().unwrap_or_default();
    let mut listener = listener(cx, inbound, protocol, subject.redirect.is_some());
    let selectors = subject.selectors_of_port(&inbound.name, inbound.port, &inbound.tags);
    let cx = Inbound::new(cx, selectors, PortRole::Service, protocol, &inbound.tags);
    cx.policies().for_each(|policy| (policy.inbound)(&cx, &mut listener));
    Some((cx, listener))
}

fn listener(cx: &Local<'_>, inbound: &dataplane::Inbound, protocol: Protocol, intercepted: bool) -> ListenerPlan {
    let address = if inbound.address.is_empty() { cx.ip } else { &inbound.address };
    let unified = unified_name(inbound);
    let name = cx.scope.name(&unified, format_args!("inbound:{address}:{}", inbound.port));
    let mut plan =
        ListenerPlan::inbound(&name, Origin::Inbound, address, inbound.port, cx.node.has(feature::REUSE_PORT));
    plan.listener.stat_prefix = cx.scope.name(&unified, "");
    plan.listener.bind_to_port = build::boolean(false).filter(|_| intercepted);
    plan.set_tags(&if inbound.tags.is_empty() {
        Labels::from([("kuma.io/unified-name", &unified)])
    } else {
        inbound.tags.clone()
    });

    let cluster = cluster_name(cx, inbound);
    let application = if inbound.service_address.is_empty() { address } else { &inbound.service_address };
    plan.clusters.push(application_cluster(
        &cluster,
        Endpoint::at(application.clone(), inbound.workload_port()),
        protocol,
        intercepted,
    ));

    let mut chain = if protocol.is_http() {
        let (config_name, host) = match inbound.tags.get(label::SERVICE).filter(|_| !cx.scope.unified_names) {
            Some(service) => (format!("inbound:{service}"), service.as_str()),
            None => (name.clone(), name.as_str()),
        };
        let mut http = cx.http_plan(&cluster, &config_name, host);
        http.manager.forward_client_cert_details = ForwardClientCertDetails::SanitizeSet.into();
        http.manager.set_current_client_cert_details =
            Some(SetCurrentClientCertDetails { uri: true, ..Default::default() });
        http.manager.common_http_protocol_options.get_or_insert_default().idle_timeout = build::seconds(IDLE_SECONDS);
        http.manager.stream_idle_timeout = build::seconds(STREAM_IDLE_SECONDS);
        http.config.request_headers_to_remove.push("x-kuma-tags".into());
        http.routes
            .push(RoutePlan::forward("/", &[(&cluster, 1)]).with_action(|action| action.timeout = build::seconds(0)));
        if protocol == Protocol::Grpc {
            http.count_grpc_calls();
        }
        ChainPlan::from(http)
    } else {
        ChainPlan::new(Terminal::tcp(&cluster, &[(&cluster, 1)]))
    };
    if let Some(tcp) = chain.tcp() {
        tcp.idle_timeout = build::seconds(IDLE_SECONDS);
    }
    chain.tls = cx.scope.mtls.as_ref().map(|mtls| mtls.server());
    if let Some(tls) = chain.tls.as_mut().filter(|_| matches!(protocol, Protocol::Grpc | Protocol::Http2)) {
        // A gRPC client that is its own proxy hangs up on a server that does not agree to this.
        tls.common_tls_context.get_or_insert_default().alpn_protocols = vec!["h2".into()];
    }
    plan.chains.push(chain);
    plan.set_permissive(cx.scope.permissive());
    plan
}

fn unified_name(inbound: &dataplane::Inbound) -> String {
    format!("self_inbound_dp_{}", section_name(Some(&inbound.name), inbound.port))
}

pub(super) fn cluster_name(cx: &Local<'_>, inbound: &dataplane::Inbound) -> String {
    cx.scope.name(unified_name(inbound), format_args!("localhost:{}", inbound.workload_port()))
}

fn application_cluster(name: &str, endpoint: Endpoint, protocol: Protocol, intercepted: bool) -> ClusterPlan {
    let ipv6 = endpoint.address.contains(':');
    // The firewall rules let connections from this source through, instead of intercepting them again.
    let escapes = intercepted && !["127.0.0.1", "::1"].contains(&endpoint.address.as_str());
    let mut plan = ClusterPlan::fixed(name, Origin::Inbound, vec![endpoint], ipv6).speaking(protocol);
    plan.cluster.connect_timeout = build::seconds(CONNECT_SECONDS);
    if protocol.is_http() {
        plan.http_options().idle_timeout = build::seconds(IDLE_SECONDS);
    }
    if escapes { plan.bound_to(transparent::inbound_source(ipv6)) } else { plan }
}
