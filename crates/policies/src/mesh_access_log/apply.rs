use std::collections::BTreeMap;

use ursa_envoy::{
    pack,
    pb::envoy::config::accesslog::v3::{
        AccessLog, AccessLogFilter, ExtensionFilter, MetadataFilter, access_log_filter::FilterSpecifier,
        extension_filter,
    },
};
use ursa_model::{
    label,
    policy::{Match, SpiffeIdMatchType},
};
use ursa_translate::{
    envoy::{
        build,
        core::TrafficDirection,
        extensions::{access_loggers::filters::cel::v3::ExpressionFilter, filters::http::lua::v3::Lua},
        matcher::{
            MetadataMatcher, ValueMatcher,
            metadata_matcher::{PathSegment, path_segment::Segment},
            value_matcher::{MatchPattern, NullMatch},
        },
    },
    plan::{ChainPlan, ListenerPlan, Origin, Terminal, http_filter, matchers},
    policy::{Context, Inbound, Local, Outbound, Policy, PortRole, ProxyPlan, Sections},
    service::Target,
};

use super::{
    Conf, MeshAccessLog,
    line::{self, Traffic},
    logger::{self, Loggers},
};
use crate::{callers, telemetry::Signal};

const LUA: &str = "envoy.filters.http.lua";
const ROUTE_NAMESPACE: &str = "kuma.routes";
const ROUTE_KEY: &str = "route_kri";

impl Policy for MeshAccessLog {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 600;

    fn sections(&self) -> Sections<Self> {
        let (to, from) = (self.to.iter().map(|entry| &entry.default), self.from.iter().map(|entry| &entry.default));
        let confs = to.chain(from).chain(self.rules.iter().map(|rule| &rule.default));
        let collectors =
            confs.flat_map(|conf| conf.backends.iter().flatten()).filter(|each| each.collector().is_some());
        Sections::new(self.target_ref.as_ref())
            .to(&self.to)
            .from(&self.from)
            .rules(&self.rules)
            .implied(collectors.map(|backend| Conf { backends: Some(vec![backend.clone()]) }))
    }

    fn outbound_listener(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        let resource = cx.destination.resource.as_ref();
        let traffic = Traffic::To(resource.map_or(&cx.destination.service, |resource| &resource.kri.name));
        for chain in &mut plan.chains {
            let by_route = mark_routes(cx, chain);
            let marked = chain.http().is_some() && (resource.is_some() || !by_route.is_empty());
            log(cx, traffic, &cx.conf::<Self>().unwrap_or_default(), marked.then(|| on_route(None)), chain);
            for (route, conf) in by_route {
                log(cx, traffic, &conf, Some(on_route(Some(&route))), chain);
            }
        }
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        let (rules, service) = (cx.rules::<Self>(), cx.tags.get(label::SERVICE).map(|service| service.as_str()));
        let traffic = if cx.role == PortRole::Service { Traffic::Received(service) } else { Traffic::Relayed };
        for chain in &mut plan.chains {
            rules.iter().for_each(|rule| log(cx, traffic, rule.conf, rule.only.and_then(for_callers), chain));
            // A tunnel between zones may never close, so it is logged as it opens too.
            if let Some(tcp) = chain.tcp().filter(|_| cx.role != PortRole::Service && !rules.is_empty()) {
                tcp.access_log_options.get_or_insert_default().flush_access_log_on_connected = true;
            }
        }
        callers::reveal_server_names(cx.scope, &rules, plan);
    }

    fn proxy(cx: &Local<'_>, plan: &mut ProxyPlan) {
        for (collector, name) in logger::collectors(cx) {
            plan.clusters.push(collector.cluster(cx, &name, Origin::Policy("meshaccesslog")));
            collector.relay(cx, Signal::Logs, None, plan);
        }
        for listener in &mut plan.listeners {
            let destination = match (listener.origin, listener.listener.traffic_direction()) {
                (Origin::Transparent, TrafficDirection::Outbound) => "external".to_owned(),
                (Origin::DirectAccess, _) => listener.name().to_owned(),
                _ => continue,
            };
            let conf = cx.outbound(&Target::service("pass_through".into())).and_then(|outside| outside.conf::<Self>());
            let conf = conf.unwrap_or_default();
            listener.chains.iter_mut().for_each(|chain| log(cx, Traffic::To(&destination), &conf, None, chain));
        }
    }
}

fn log(cx: &Context<'_>, traffic: Traffic<'_>, conf: &Conf, only: Option<FilterSpecifier>, chain: &mut ChainPlan) {
    let (logs, default_format) = match &mut chain.terminal {
        Terminal::Http(http) => (&mut http.manager.access_log, line::HTTP),
        Terminal::Tcp(tcp) => (&mut tcp.access_log, line::TCP),
        Terminal::Other(_) => return,
    };
    let loggers = Loggers { cx, traffic, default_format };
    let filter = only.map(|only| AccessLogFilter { filter_specifier: Some(only) });
    let each = conf.backends.iter().flatten().filter_map(|backend| loggers.of(backend));
    logs.extend(each.map(|log| AccessLog { filter: filter.clone(), ..log }));
}

/// Logs belong to a whole chain, so a route with logs of its own leaves its name on each request for them to test.
fn mark_routes(cx: &Outbound<'_>, chain: &mut ChainPlan) -> BTreeMap<String, Conf> {
    let mut confs = BTreeMap::new();
    let Some(http) = chain.http() else { return confs };
    for plan in &mut http.routes {
        if let Some(conf) = cx.route_conf::<MeshAccessLog>(plan) {
            let mark = build::string_struct([(ROUTE_KEY, &plan.route.name)]);
            plan.route.metadata.get_or_insert_default().filter_metadata.insert(LUA.into(), mark);
            confs.insert(plan.route.name.clone(), conf);
        }
    }
    if !confs.is_empty() {
        let code = format!(
            "function envoy_on_request(request)\n  local route = request:metadata():get('{ROUTE_KEY}')\n  \
             if route then request:streamInfo():dynamicMetadata():set('{ROUTE_NAMESPACE}', '{ROUTE_KEY}', route) end\n\
             end\n"
        );
        let script = Lua { default_source_code: build::inline_string(code), ..Default::default() };
        http.manager.http_filters.insert(0, http_filter(LUA, &script));
    }
    confs
}

/// Takes the requests on one marked route, or with `None` those on no marked route.
fn on_route(name: Option<&str>) -> FilterSpecifier {
    let pattern =
        name.map_or(MatchPattern::NullMatch(NullMatch {}), |name| MatchPattern::StringMatch(matchers::exact(name)));
    let matcher = MetadataMatcher {
        filter: ROUTE_NAMESPACE.into(),
        path: vec![PathSegment { segment: Some(Segment::Key(ROUTE_KEY.into())) }],
        value: Some(ValueMatcher { match_pattern: Some(pattern) }),
        invert: false,
    };
    let match_if_key_not_found = build::boolean(name.is_none());
    FilterSpecifier::MetadataFilter(MetadataFilter { matcher: Some(matcher), match_if_key_not_found })
}

fn for_callers(only: &Match) -> Option<FilterSpecifier> {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let identity = only.spiffe_id.as_ref().map(|id| match id.r#type {
        SpiffeIdMatchType::Exact => format!("connection.uri_san_peer_certificate == {}", quoted(&id.value)),
        SpiffeIdMatchType::Prefix => format!("connection.uri_san_peer_certificate.startsWith({})", quoted(&id.value)),
    });
    let name = only.sni.as_ref().map(|sni| format!("connection.requested_server_name == {}", quoted(&sni.value)));
    let expression = identity.into_iter().chain(name).reduce(|first, second| format!("{first} && {second}"))?;
    let config = pack(&ExpressionFilter { expression, ..Default::default() });
    Some(FilterSpecifier::ExtensionFilter(ExtensionFilter {
        name: "envoy.access_loggers.extension_filters.cel".into(),
        config_type: Some(extension_filter::ConfigType::TypedConfig(config)),
    }))
}
