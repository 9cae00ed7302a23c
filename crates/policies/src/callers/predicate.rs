//! Matches in the form that Envoy's generic matcher takes.

use ursa_envoy::pb::xds::r#type::matcher::v3::{
    matcher::matcher_list::{
        Predicate,
        predicate::{MatchType, PredicateList},
    },
    string_matcher::MatchPattern,
};
use ursa_model::policy::Match;
pub use ursa_translate::plan::predicate::action;
use ursa_translate::{
    Scope,
    plan::predicate::{regex, server_name, single, uri_san},
};

use crate::lower::SanTest;

/// `None` for a match that tests nothing.
pub fn of(scope: &Scope, caller: &Match) -> Option<Predicate> {
    let identity = caller.spiffe_id.as_ref().map(|id| {
        let pattern = match SanTest::new(scope, id) {
            SanTest::Exact(id) => MatchPattern::Exact(id.into()),
            SanTest::Prefix(start) => MatchPattern::Prefix(start.into()),
            SanTest::Regex(pattern) => regex(pattern),
        };
        single(uri_san(), pattern)
    });
    let sni = caller.sni.as_ref().map(|sni| single(server_name(), MatchPattern::Exact(sni.value.to_string())));
    combine(MatchType::AndMatcher, identity.into_iter().chain(sni).collect())
}

pub fn any(alternatives: impl Iterator<Item = Predicate>) -> Option<Predicate> {
    combine(MatchType::OrMatcher, alternatives.collect())
}

pub fn not(predicate: Predicate) -> Predicate {
    Predicate { match_type: Some(MatchType::NotMatcher(Box::new(predicate))) }
}

/// Envoy wants at least two in a list.
fn combine(how: fn(PredicateList) -> MatchType, mut predicate: Vec<Predicate>) -> Option<Predicate> {
    if predicate.len() < 2 {
        return predicate.pop();
    }
    Some(Predicate { match_type: Some(how(PredicateList { predicate })) })
}
