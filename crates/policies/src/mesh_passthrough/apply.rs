use ursa_envoy::pack;
use ursa_translate::{
    envoy::{
        core::{TrafficDirection, address::Address},
        extensions::filters::listener::{
            http_inspector::v3::HttpInspector, original_dst::v3::OriginalDst, tls_inspector::v3::TlsInspector,
        },
        listener::{
            ListenerFilter, ListenerFilterChainMatchPredicate,
            listener_filter::ConfigType,
            listener_filter_chain_match_predicate::{MatchSet, Rule},
        },
        types::Int32Range,
    },
    plan::{ClusterPlan, ListenerPlan, Origin},
    policy::{Local, Policy, ProxyPlan, Sections},
};

use super::{Conf, Match, MeshPassthrough, Mode, Protocol, chains};

impl Policy for MeshPassthrough {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 500;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).default(&self.default)
    }

    fn proxy(cx: &Local<'_>, plan: &mut ProxyPlan) {
        let Some(conf) = cx.default::<Self>() else { return };
        let leads_out = |listener: &&mut ListenerPlan| {
            listener.origin == Origin::Transparent
                && listener.listener.traffic_direction() == TrafficDirection::Outbound
        };
        for listener in plan.listeners.iter_mut().filter(leads_out) {
            // The chain that takes everything closes each connection while its cluster is missing.
            listener.clusters.clear();
            match conf.passthrough_mode.unwrap_or_default() {
                Mode::All => {
                    let cluster = ClusterPlan::original_destination(listener.name(), Origin::Transparent);
                    listener.clusters.push(cluster);
                }
                Mode::Matched => let_through(cx, conf.append_match.as_deref().unwrap_or_default(), listener),
                Mode::None => {}
            }
        }
    }
}

fn let_through(cx: &Local<'_>, matches: &[Match], plan: &mut ListenerPlan) {
    let address = plan.listener.address.as_ref().and_then(|address| address.address.as_ref());
    let ipv6 = matches!(address, Some(Address::SocketAddress(socket)) if socket.address.contains(':'));
    let (chains, clusters) = chains::build(cx, matches, ipv6);
    if chains.is_empty() {
        return;
    }
    (plan.chains, plan.clusters) = (chains, clusters);

    let unread = server_first_ports(matches);
    let filter = |name: &str, config, filter_disabled| ListenerFilter {
        name: format!("envoy.filters.listener.{name}"),
        config_type: Some(ConfigType::TypedConfig(config)),
        filter_disabled,
    };
    plan.listener.listener_filters = vec![
        filter("original_dst", pack(&OriginalDst::default()), None),
        filter("tls_inspector", pack(&TlsInspector::default()), unread.clone()),
        filter("http_inspector", pack(&HttpInspector::default()), unread),
    ];
}

/// A MySQL client says nothing until the server has, so an inspector would wait in vain.
fn server_first_ports(matches: &[Match]) -> Option<ListenerFilterChainMatchPredicate> {
    let ports = matches.iter().filter(|each| each.protocol == Protocol::Mysql);
    let ports = ports.filter_map(|each| u16::try_from(each.port?).ok()).map(i32::from);
    let predicate = |rule| ListenerFilterChainMatchPredicate { rule: Some(rule) };
    let mut rules: Vec<_> =
        ports.map(|start| predicate(Rule::DestinationPortRange(Int32Range { start, end: start + 1 }))).collect();
    if rules.len() < 2 { rules.pop() } else { Some(predicate(Rule::OrMatch(MatchSet { rules }))) }
}
