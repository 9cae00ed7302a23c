use ursa_model::{Duration, common::Protocol};
use ursa_translate::{
    envoy::{build, protobuf, route::RouteAction},
    plan::{ChainPlan, ClusterPlan, ListenerPlan},
    policy::{Inbound, Outbound, Policy, PortRole, Sections, merge},
};

use super::{Conf, MeshTimeout, callers};
use crate::lower::duration;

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
            // Lowest precedence first: the rules for everything, then those for this chain's server name.
            let applicable = [false, true].into_iter().flat_map(|by_name| {
                let name = chain.server_name();
                rules.iter().filter(move |rule| match rule.only {
                    None => !by_name,
                    Some(only) => {
                        by_name
                            && only.spiffe_id.is_none()
                            && only.sni.as_ref().is_some_and(|sni| Some(sni.value.as_str()) == name)
                    }
                })
            });
            let unruled = (rules.is_empty() && cx.role == PortRole::Service).then(Conf::default);
            if let Some(conf) = merge(applicable.map(|rule| rule.conf)).or(unruled) {
                limit_chain(&conf, chain);
                let protocol = if chain.http().is_some() { Protocol::Http } else { Protocol::Tcp };
                for cluster in plan.clusters.iter_mut().filter(|cluster| Some(cluster.name()) == chain.cluster()) {
                    limit_cluster(&conf, protocol, cluster);
                }
            }
            callers::add_routes(cx, &rules, chain);
        }
        if rules.iter().any(|rule| rule.only.is_some_and(|only| only.sni.is_some())) && cx.scope.mtls.is_some() {
            plan.inspect_tls();
        }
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

fn limit_cluster(conf: &Conf, protocol: Protocol, plan: &mut ClusterPlan) {
    plan.cluster.connect_timeout = or(conf.connection_timeout, CONNECT);
    if protocol.is_http() {
        let (http, options) = (conf.http.clone().unwrap_or_default(), plan.http_options());
        options.idle_timeout = or(conf.idle_timeout, IDLE);
        options.max_stream_duration = or(http.max_stream_duration, Duration::ZERO);
        options.max_connection_duration = or(http.max_connection_duration, Duration::ZERO);
    }
}
