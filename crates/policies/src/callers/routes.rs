//! Timeouts for certain callers. A route cannot test a certificate, so the handshake leaves the caller's identity in
//! filter state, and each rule gets a copy of the routes that tests that.

use std::cmp::Reverse;

use ursa_model::policy::{Match, SpiffeIdMatchType};
use ursa_translate::{
    envoy::{
        build,
        core::{SubstitutionFormatString, substitution_format_string::Format},
        extensions::filters::{
            common::set_filter_state::v3::{FilterStateValue, filter_state_value},
            network::set_filter_state::v3::Config,
        },
        matcher::{FilterStateMatcher, StringMatcher, filter_state_matcher::Matcher},
    },
    plan::{ChainPlan, RoutePlan, matchers, network_filter},
    policy::{Inbound, MatchedRule, merge},
};

use super::Conf;
use crate::lower::{SanTest, duration};

const SPIFFE_ID_KEY: &str = "kuma.mesh_timeout.match.spiffe_id";
const SNI_KEY: &str = "kuma.mesh_timeout.match.sni";

pub(super) fn add_routes(cx: &Inbound<'_>, rules: &[MatchedRule<'_, Conf>], chain: &mut ChainPlan) {
    // A chain with a server name has had the rules for that name applied already.
    let named = chain.server_name().is_some();
    let mut narrow: Vec<(&Match, &Conf)> = rules.iter().filter_map(|rule| Some((rule.only?, rule.conf))).collect();
    narrow.retain(|(only, conf)| {
        let sets_a_route_timeout = |http: &super::Http| http.request_timeout.or(http.stream_idle_timeout).is_some();
        (only.spiffe_id.is_some() || !named) && conf.http.as_ref().is_some_and(sets_a_route_timeout)
    });
    if narrow.is_empty() || chain.tls.is_none() {
        return;
    }
    let Some(http) = chain.http() else { return };

    narrow.sort_by_key(|(only, _)| narrowness(only));
    let mut distinct: Vec<&Match> = Vec::new();
    narrow.iter().rev().for_each(|(only, _)| distinct.extend(Some(*only).filter(|only| !distinct.contains(only))));
    let mut routes = Vec::new();
    for route in &http.routes {
        for wanted in &distinct {
            let covering = narrow.iter().filter(|(only, _)| covers(only, wanted)).map(|(_, conf)| *conf);
            routes.push(copy_for(cx, route, wanted, &merge(covering).unwrap_or_default()));
        }
        routes.push(route.clone());
    }
    http.routes = routes;

    let states = [(SPIFFE_ID_KEY, "%DOWNSTREAM_PEER_URI_SAN%"), (SNI_KEY, "%REQUESTED_SERVER_NAME%")];
    let used = if distinct.iter().any(|only| only.sni.is_some()) { 2 } else { 1 };
    let on_downstream_tls_handshake =
        states.into_iter().take(used).map(|(key, format)| filter_state(key, format)).collect();
    let config = Config { on_downstream_tls_handshake, ..Default::default() };
    chain.chain.filters.insert(0, network_filter("envoy.filters.network.set_filter_state", &config));
}

fn narrowness(only: &Match) -> impl Ord + use<> {
    let identity = only.spiffe_id.as_ref();
    (identity.map(|id| Reverse(id.r#type)), only.sni.is_some(), identity.map(|id| id.value.len()))
}

/// Whether all traffic that fits `narrow` fits `wide`.
fn covers(wide: &Match, narrow: &Match) -> bool {
    let identity = wide.spiffe_id.as_ref().is_none_or(|wide| {
        narrow.spiffe_id.as_ref().is_some_and(|narrow| match wide.r#type {
            SpiffeIdMatchType::Exact => wide == narrow,
            SpiffeIdMatchType::Prefix => narrow.value.starts_with(wide.value.as_str()),
        })
    });
    identity && (wide.sni.is_none() || wide.sni == narrow.sni)
}

fn copy_for(cx: &Inbound<'_>, route: &RoutePlan, only: &Match, conf: &Conf) -> RoutePlan {
    let test = |key: &str, value: StringMatcher| FilterStateMatcher {
        key: key.into(),
        matcher: Some(Matcher::StringMatch(value)),
    };
    let http = conf.http.clone().unwrap_or_default();
    let mut copy = route.clone().with_action(|action| {
        action.timeout = duration(http.request_timeout).or(action.timeout);
        action.idle_timeout = duration(http.stream_idle_timeout).or(action.idle_timeout);
    });
    let tests = &mut copy.route.r#match.get_or_insert_default().filter_state;
    tests.extend(only.spiffe_id.as_ref().map(|id| test(SPIFFE_ID_KEY, SanTest::new(cx.scope, id).matcher())));
    tests.extend(only.sni.as_ref().map(|sni| test(SNI_KEY, matchers::exact(sni.value.as_str()))));
    copy
}

fn filter_state(key: &str, format: &str) -> FilterStateValue {
    let format = SubstitutionFormatString {
        format: build::inline_string(format).map(Format::TextFormatSource),
        ..Default::default()
    };
    FilterStateValue {
        key: Some(filter_state_value::Key::ObjectKey(key.into())),
        factory_key: "envoy.string".into(),
        value: Some(filter_state_value::Value::FormatString(format)),
        skip_if_empty: true,
        ..Default::default()
    }
}
