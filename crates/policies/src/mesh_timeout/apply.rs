use ursa_model::{Duration, common::Protocol};
use ursa_translate::{
    envoy::{build, protobuf, route::RouteAction},
    plan::{ChainPlan, ClusterPlan, ListenerPlan, RoutePlan},
    policy::{Inbound, Outbound, Policy, PortRole, Sections},
};

use super::{Conf, Http, MeshTimeout};
use crate::{callers, lower::duration};

const CONNECT: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(3600);
const REQUEST: Duration = Duration::from_secs(15);
const STREAM_IDLE: Duration = Duration::from_secs(1800);

impl Policy for MeshTimeout {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 1000;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).to(&self.to).from(&self.from).rules(&self.rules)
    }

    fn outbound_listener(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        let conf = cx.conf::<Self>().unwrap_or_default();
        plan.chains.iter_mut().for_each(|chain| limit_chain(&conf, chain));
        for route in plan.http().flat_map(|http| &mut http.routes) {
            if let Some((conf, action)) = cx.route_conf::<Self>(route).zip(route.action()) {
                limit_route(&conf, action);
            }
        }
    }

    fn outbound_cluster(cx: &Outbound<'_>, plan: &mut ClusterPlan) {
        limit_cluster(&cx.conf::<Self>().unwrap_or_default(), cx.destination.protocol, plan);
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        let rules = cx.rules::<Self>();
        for chain in &mut plan.chains {
            let unruled = (rules.is_empty() && cx.role == PortRole::Service).then(Conf::default);
            if let Some(conf) = callers::chain_conf(&rules, chain).or(unruled) {
                limit_chain(&conf, chain);
                let protocol = if chain.http().is_some() { Protocol::Http } else { Protocol::Tcp };
                for cluster in plan.clusters.iter_mut().filter(|cluster| Some(cluster.name()) == chain.cluster()) {
                    limit_cluster(&conf, protocol, cluster);
                }
            }
            let per_request = rules.iter().filter(|rule| rule.conf.http.as_ref().is_some_and(limits_a_route));
            callers::split_routes(cx.scope, "mesh_timeout", per_request, chain, narrow_route);
        }
        callers::reveal_server_names(cx.scope, &rules, plan);
    }
}

fn or(value: Option<Duration>, default: Duration) -> Option<protobuf::Duration> {
    duration(value.or(Some(default)))
}

fn limit_chain(conf: &Conf, chain: &mut ChainPlan) {
    if let Some(tcp) = chain.tcp() {
        tcp.idle_timeout = or(conf.idle_timeout, IDLE);
    }
    if let Some(http) = chain.http() {
        http.manager.request_headers_timeout =
            or(conf.http.as_ref().and_then(|http| http.request_headers_timeout), Duration::ZERO);
        // Idle connections are closed at the upstream end only, so that a client never races a close.
        http.manager.common_http_protocol_options.get_or_insert_default().idle_timeout = build::seconds(0);
        http.actions().for_each(|action| limit_route(conf, action));
    }
}

fn limit_route(conf: &Conf, action: &mut RouteAction) {
    let http = conf.http.clone().unwrap_or_default();
    action.timeout = or(http.request_timeout, REQUEST);
    action.idle_timeout = duration(http.stream_idle_timeout).or(action.idle_timeout).or(duration(Some(STREAM_IDLE)));
}

fn limits_a_route(http: &Http) -> bool {
    http.request_timeout.or(http.stream_idle_timeout).is_some()
}

/// Changes only the limits that are given.
fn narrow_route(conf: &Conf, route: &mut RoutePlan) {
    if let Some((http, action)) = conf.http.as_ref().zip(route.action()) {
        action.timeout = duration(http.request_timeout).or(action.timeout);
        action.idle_timeout = duration(http.stream_idle_timeout).or(action.idle_timeout);
    }
}

fn limit_cluster(conf: &Conf, protocol: Protocol, plan: &mut ClusterPlan) {
    plan.cluster.connect_timeout = or(conf.connection_timeout, CONNECT);
    if protocol.is_http() {
        let (http, options) = (conf.http.clone().unwrap_or_default(), plan.http_options());
        options.idle_timeout = or(conf.idle_timeout, IDLE);
        options.max_stream_duration = or(http.max_stream_duration, Duration::ZERO);
        options.max_connection_duration = or(http.max_connection_duration, Duration::ZERO);
    }
}
