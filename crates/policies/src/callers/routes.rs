//! A route cannot test a certificate, so the handshake leaves the caller's identity in filter state, and each match
//! gets a copy of the routes that tests that.

use std::cmp::Reverse;

use ursa_model::{
    Data,
    policy::{Match, SpiffeIdMatchType},
};
use ursa_translate::{
    Scope,
    envoy::{
        build,
        core::{SubstitutionFormatString, substitution_format_string::Format},
        extensions::filters::{
            common::set_filter_state::v3::{FilterStateValue, filter_state_value},
            network::set_filter_state::v3::Config,
        },
        matcher::{FilterStateMatcher, filter_state_matcher::Matcher},
    },
    plan::{ChainPlan, RoutePlan, matchers, network_filter},
    policy::{MatchedRule, merge},
};

use crate::lower::SanTest;

/// `edit` gets each copy, with the merge of the rules that cover its callers. `policy` names the filter state.
pub fn split_routes<'a, C: Data>(
    scope: &Scope,
    policy: &str,
    rules: impl Iterator<Item = &'a MatchedRule<'a, C>>,
    chain: &mut ChainPlan,
    edit: impl Fn(&C, &mut RoutePlan),
) {
    // A chain with a server name has had the rules for that name applied already.
    let named = chain.server_name().is_some();
    let mut narrow: Vec<(&Match, &C)> = rules.filter_map(|rule| Some((rule.only?, rule.conf))).collect();
    narrow.retain(|(only, _)| only.spiffe_id.is_some() || !named);
    if narrow.is_empty() || chain.tls.is_none() {
        return;
    }
    let Some(http) = chain.http() else { return };

    narrow.sort_by_key(|(only, _)| narrowness(only));
    let mut distinct: Vec<&Match> = Vec::new();
    narrow.iter().rev().for_each(|(only, _)| distinct.extend(Some(*only).filter(|only| !distinct.contains(only))));
    let [identity_key, name_key] = ["spiffe_id", "sni"].map(|part| format!("kuma.{policy}.match.{part}"));
    let test = |key: &str, value| FilterStateMatcher { key: key.into(), matcher: Some(Matcher::StringMatch(value)) };
    for route in std::mem::take(&mut http.routes) {
        for wanted in &distinct {
            let mut copy = route.clone();
            let tests = &mut copy.route.r#match.get_or_insert_default().filter_state;
            tests.extend(wanted.spiffe_id.as_ref().map(|id| test(&identity_key, SanTest::new(scope, id).matcher())));
            tests.extend(wanted.sni.as_ref().map(|sni| test(&name_key, matchers::exact(sni.value.as_str()))));
            let covering = narrow.iter().filter(|(only, _)| covers(only, wanted)).map(|(_, conf)| *conf);
            merge(covering).inspect(|conf| edit(conf, &mut copy));
            http.routes.push(copy);
        }
        http.routes.push(route);
    }

    let mut states = vec![filter_state(&identity_key, "%DOWNSTREAM_PEER_URI_SAN%")];
    if distinct.iter().any(|only| only.sni.is_some()) {
        states.push(filter_state(&name_key, "%REQUESTED_SERVER_NAME%"));
    }
    let config = Config { on_downstream_tls_handshake: states, ..Default::default() };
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
