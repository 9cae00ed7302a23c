//! Matches in the form that Envoy's generic matcher takes.

use prost::{Message, Name};
use ursa_envoy::{
    pack,
    pb::xds::{
        core::v3::TypedExtensionConfig,
        r#type::matcher::v3::{
            RegexMatcher, StringMatcher,
            matcher::{
                OnMatch,
                matcher_list::{
                    Predicate,
                    predicate::{MatchType, PredicateList, SinglePredicate, single_predicate},
                },
                on_match,
            },
            regex_matcher::{EngineType, GoogleRe2},
            string_matcher::MatchPattern,
        },
    },
};
use ursa_model::policy::Match;
use ursa_translate::{
    Scope,
    envoy::extensions::matching::common_inputs::{network::v3::ServerNameInput, ssl::v3::UriSanInput},
};

use crate::lower::SanTest;

/// `None` for a match that tests nothing.
pub fn of(scope: &Scope, caller: &Match) -> Option<Predicate> {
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
        let input = extension("envoy.matching.inputs.server_name", &ServerNameInput {});
        single(input, MatchPattern::Exact(sni.value.to_string()))
    });
    combine(MatchType::AndMatcher, identity.into_iter().chain(server_name).collect())
}

pub fn any(alternatives: impl Iterator<Item = Predicate>) -> Option<Predicate> {
    combine(MatchType::OrMatcher, alternatives.collect())
}

pub fn not(predicate: Predicate) -> Predicate {
    Predicate { match_type: Some(MatchType::NotMatcher(Box::new(predicate))) }
}

pub fn action<M: Message + Name>(name: &str, config: &M) -> OnMatch {
    OnMatch { on_match: Some(on_match::OnMatch::Action(extension(name, config))), ..Default::default() }
}

fn single(input: TypedExtensionConfig, pattern: MatchPattern) -> Predicate {
    let value = StringMatcher { match_pattern: Some(pattern), ..Default::default() };
    let single = SinglePredicate { input: Some(input), matcher: Some(single_predicate::Matcher::ValueMatch(value)) };
    Predicate { match_type: Some(MatchType::SinglePredicate(single)) }
}

/// Envoy wants at least two in a list.
fn combine(how: fn(PredicateList) -> MatchType, mut predicate: Vec<Predicate>) -> Option<Predicate> {
    if predicate.len() < 2 {
        return predicate.pop();
    }
    Some(Predicate { match_type: Some(how(PredicateList { predicate })) })
}

fn extension<M: Message + Name>(name: &str, config: &M) -> TypedExtensionConfig {
    TypedExtensionConfig { name: name.into(), typed_config: Some(pack(config)) }
}
