//! A plain-text port for health checks that cannot present a certificate.

use ursa_model::dataplane::ProbeEndpoint;

use super::inbound::{SERVICELESS_PORT, cluster_name};
use crate::{
    envoy::{
        build,
        route::{RedirectAction, redirect_action::PathRewriteSpecifier, route::Action, route_match::PathSpecifier},
    },
    feature,
    plan::{HttpPlan, ListenerPlan, Origin, RoutePlan},
    policy::{Local, ProxyPlan},
};

const LISTENER: &str = "probe:listener";

pub(super) fn add(cx: &Local<'_>, intercepted: bool, plan: &mut ProxyPlan) {
    let Some(probes) = &cx.dataplane.probes else { return };
    let mut http = HttpPlan::new(LISTENER, "probe:route_configuration", "probe", []);
    http.routes.extend(probes.endpoints.iter().map(|endpoint| route(cx, endpoint)));
    let mut listener =
        ListenerPlan::inbound(LISTENER, Origin::Probe, cx.ip, probes.port, cx.node.has(feature::REUSE_PORT));
    listener.listener.bind_to_port = build::boolean(false).filter(|_| intercepted);
    listener.chains.push(http.into());
    plan.listeners.push(listener);
}

/// A port that is no inbound has no cluster, and nothing guards it, so the prober is sent there directly.
fn route(cx: &Local<'_>, endpoint: &ProbeEndpoint) -> RoutePlan {
    let without_query = |url: &str| url.split(['?', '#']).next().unwrap_or_default().to_owned();
    let mut inbounds = cx.dataplane.networking.inbound.iter().filter(|inbound| inbound.port != SERVICELESS_PORT);
    let cluster = inbounds
        .find(|inbound| inbound.workload_port() == endpoint.inbound_port)
        .map(|inbound| cluster_name(cx, inbound));
    let target = without_query(&endpoint.inbound_path);
    let mut plan = RoutePlan::forward("/", &[(cluster.as_deref().unwrap_or_default(), 1)])
        .with_action(|action| action.prefix_rewrite.clone_from(&target));
    if cluster.is_none() {
        let path_rewrite_specifier = Some(PathRewriteSpecifier::PathRedirect(target));
        plan.route.action = Some(Action::Redirect(RedirectAction {
            port_redirect: endpoint.inbound_port,
            path_rewrite_specifier,
            ..Default::default()
        }));
    }
    plan.route.r#match.get_or_insert_default().path_specifier =
        Some(PathSpecifier::Path(without_query(&endpoint.path)));
    plan
}
