use ursa_envoy::pack;
use ursa_model::IntOrString;
use ursa_translate::{
    envoy::{
        build,
        core::RuntimeFractionalPercent,
        extensions::filters::{http::local_ratelimit::v3 as http_limit, network::local_ratelimit::v3 as tcp_limit},
        types::{HttpStatus, TokenBucket},
    },
    plan::{ListenerPlan, RoutePlan, http_filter, network_filter},
    policy::{Inbound, Policy, Sections, merge},
};

use super::{Conf, Http, MeshRateLimit, Rate};
use crate::{
    callers,
    headers::HeaderChanges,
    lower::{duration, fraction},
};

const HTTP_FILTER: &str = "envoy.filters.http.local_ratelimit";
const TCP_FILTER: &str = "envoy.extensions.filters.network.local_ratelimit.v3.LocalRateLimit";
const HTTP_STATS: &str = "rate_limit";

impl Policy for MeshRateLimit {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 900;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).to(&self.to).from(&self.from).rules(&self.rules)
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        let rules = cx.rules::<Self>();
        for chain in &mut plan.chains {
            let general = callers::chain_conf(&rules, chain).unwrap_or_default();
            chain.http().into_iter().flat_map(|http| &mut http.routes).for_each(|route| limit_route(&general, route));
            let per_request = rules.iter().filter(|rule| http_of(rule.conf).is_some());
            callers::split_routes(cx.scope, "mesh_rate_limit", per_request, chain, |own, route| {
                limit_route(&merge([&general, own]).unwrap_or_default(), route);
            });

            let is_limited = |route: &RoutePlan| route.route.typed_per_filter_config.contains_key(HTTP_FILTER);
            if let Some(http) = chain.http().filter(|http| http.routes.iter().any(is_limited)) {
                let unlimited = http_limit::LocalRateLimit { stat_prefix: HTTP_STATS.into(), ..Default::default() };
                http.manager.http_filters.push(http_filter(HTTP_FILTER, &unlimited));
            }
            let tcp = general.local.and_then(|local| local.tcp).filter(|tcp| tcp.disabled != Some(true));
            if let Some(rate) = tcp.and_then(|tcp| tcp.connection_rate) {
                let (stat_prefix, token_bucket) = ("tcp_rate_limit".into(), Some(bucket(&rate)));
                let limit = tcp_limit::LocalRateLimit { stat_prefix, token_bucket, ..Default::default() };
                chain.chain.filters.insert(0, network_filter(TCP_FILTER, &limit));
            }
        }
        callers::reveal_server_names(cx.scope, &rules, plan);
    }
}

fn http_of(conf: &Conf) -> Option<&Http> {
    conf.local.as_ref()?.http.as_ref()
}

fn limit_route(conf: &Conf, route: &mut RoutePlan) {
    let limits = &mut route.route.typed_per_filter_config;
    match http_of(conf).and_then(request_limit) {
        Some(limit) => limits.insert(HTTP_FILTER.into(), pack(&limit)),
        None => limits.remove(HTTP_FILTER),
    };
}

fn request_limit(http: &Http) -> Option<http_limit::LocalRateLimit> {
    let rate = http.request_rate.as_ref().filter(|_| http.disabled != Some(true))?;
    let refusal = http.on_rate_limit.clone().unwrap_or_default();
    let always = |runtime_key: &str| RuntimeFractionalPercent {
        default_value: Some(fraction(&IntOrString::Int(100))),
        runtime_key: runtime_key.into(),
    };
    Some(http_limit::LocalRateLimit {
        stat_prefix: HTTP_STATS.into(),
        status: refusal.code().map(|code| HttpStatus { code: code.into() }),
        token_bucket: Some(bucket(rate)),
        filter_enabled: Some(always("local_rate_limit_enabled")),
        filter_enforced: Some(always("local_rate_limit_enforced")),
        response_headers_to_add: refusal.headers.as_ref().map(HeaderChanges::lower).unwrap_or_default(),
        ..Default::default()
    })
}

fn bucket(rate: &Rate) -> TokenBucket {
    TokenBucket {
        max_tokens: rate.num,
        tokens_per_fill: build::uint32(rate.num),
        fill_interval: duration(Some(rate.interval)),
    }
}
