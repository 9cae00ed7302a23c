//! `rules` entries: every deny comes before any allow, whichever policies they are in, and the rest are denied.

use prost::{Message, Name};
use ursa_envoy::{
    pack,
    pb::{
        envoy::config::rbac::v3::{self as rbac, rbac::Action},
        xds::{
            core::v3::TypedExtensionConfig,
            r#type::matcher::v3::{
                Matcher, RegexMatcher, StringMatcher,
                matcher::{
                    MatcherList, MatcherType, OnMatch,
                    matcher_list::{
                        FieldMatcher, Predicate,
                        predicate::{MatchType, PredicateList, SinglePredicate, single_predicate},
                    },
                    on_match,
                },
                regex_matcher::{EngineType, GoogleRe2},
                string_matcher::MatchPattern,
            },
        },
    },
};
use ursa_model::policy::Match;
use ursa_translate::{
    Scope,
    envoy::extensions::matching::common_inputs::{network::v3::ServerNameInput, ssl::v3::UriSanInput},
    policy::MatchedRule,
};

use super::{RuleConf, apply::Access};
use crate::lower::SanTest;

pub(super) fn matches(conf: &RuleConf) -> impl Iterator<Item = &Match> {
    [&conf.deny, &conf.allow, &conf.allow_with_shadow_deny].into_iter().flatten().flatten()
}

pub(super) fn access(scope: &Scope, rules: &[MatchedRule<'_, RuleConf>]) -> Access {
    let each = |action: Action, lists: fn(&RuleConf) -> [&Option<Vec<Match>>; 2]| -> Vec<FieldMatcher> {
        let field = |rule: &MatchedRule<'_, RuleConf>| {
            let callers = lists(rule.conf).into_iter().flatten().flatten().filter_map(|each| predicate(scope, each));
            let predicate = combine(MatchType::OrMatcher, callers.collect())?;
            Some(FieldMatcher {
                predicate: Some(predicate),
                on_match: Some(verdict(action, rule.entry.source.kri.to_string())),
            })
        };
        rules.iter().filter_map(field).collect()
    };
    let mut enforced = each(Action::Deny, |conf| [&conf.deny, &None]);
    enforced.extend(each(Action::Allow, |conf| [&conf.allow, &conf.allow_with_shadow_deny]));
    let shadowed = each(Action::Deny, |conf| [&conf.allow_with_shadow_deny, &None]);
    Access {
        matcher: Some(first_match(enforced, Action::Deny)),
        shadow_matcher: (!shadowed.is_empty()).then(|| first_match(shadowed, Action::Allow)),
        ..Access::default()
    }
}

fn first_match(matchers: Vec<FieldMatcher>, otherwise: Action) -> Matcher {
    Matcher {
        matcher_type: (!matchers.is_empty()).then_some(MatcherType::MatcherList(MatcherList { matchers })),
        on_no_match: Some(Box::new(verdict(otherwise, "default".into()))),
    }
}

fn verdict(action: Action, name: String) -> OnMatch {
    let action = extension("envoy.filters.rbac.action", &rbac::Action { name, action: action.into() });
    OnMatch { on_match: Some(on_match::OnMatch::Action(action)), ..Default::default() }
}

fn predicate(scope: &Scope, caller: &Match) -> Option<Predicate> {
    let identity = caller.spiffe_id.as_ref().map(|id| {
        let pattern = match SanTest::new(scope, id) {
            SanTest::Exact(id) => MatchPattern::Exact(id.into()),
            SanTest::Prefix(start) => MatchPattern::Prefix(start.into()),
            SanTest::Regex(regex) => {
                MatchPattern::SafeRegex(RegexMatcher { regex, engine_type: Some(EngineType::GoogleRe2(GoogleRe2 {})) })
            }
        };
        single(extension("envoy.matching.inputs.uri_san", &UriSanInput {}), pattern)
    });
    let server_name = caller.sni.as_ref().map(|sni| {
        single(
            extension("envoy.matching.inputs.server_name", &ServerNameInput {}),
            MatchPattern::Exact(sni.value.to_string()),
        )
    });
    combine(MatchType::AndMatcher, identity.into_iter().chain(server_name).collect())
}

fn single(input: TypedExtensionConfig, pattern: MatchPattern) -> Predicate {
    let value = StringMatcher { match_pattern: Some(pattern), ..Default::default() };
    let single = SinglePredicate { input: Some(input), matcher: Some(single_predicate::Matcher::ValueMatch(value)) };
    Predicate { match_type: Some(MatchType::SinglePredicate(single)) }
}

/// Envoy wants at least two in a list.
fn combine(how: fn(PredicateList) -> MatchType, mut predicate: Vec<Predicate>) -> Option<Predicate> {
    if predicate.len() < 2 {
        predicate.pop()
    } else {
        Some(Predicate { match_type: Some(how(PredicateList { predicate })) })
    }
}

fn extension<M: Message + Name>(name: &str, config: &M) -> TypedExtensionConfig {
    TypedExtensionConfig { name: name.into(), typed_config: Some(pack(config)) }
}
