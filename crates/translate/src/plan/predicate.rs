//! The parts of Envoy's generic matcher.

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
                    predicate::{MatchType, SinglePredicate, single_predicate},
                },
                on_match,
            },
            regex_matcher::{EngineType, GoogleRe2},
            string_matcher::MatchPattern,
        },
    },
};

use crate::envoy::extensions::matching::common_inputs::{network::v3::ServerNameInput, ssl::v3::UriSanInput};

pub fn server_name() -> TypedExtensionConfig {
    extension("envoy.matching.inputs.server_name", &ServerNameInput {})
}

pub fn uri_san() -> TypedExtensionConfig {
    extension("envoy.matching.inputs.uri_san", &UriSanInput {})
}

pub fn regex(regex: String) -> MatchPattern {
    MatchPattern::SafeRegex(RegexMatcher { regex, engine_type: Some(EngineType::GoogleRe2(GoogleRe2 {})) })
}

pub fn single(input: TypedExtensionConfig, pattern: MatchPattern) -> Predicate {
    let value = StringMatcher { match_pattern: Some(pattern), ..Default::default() };
    let single = SinglePredicate { input: Some(input), matcher: Some(single_predicate::Matcher::ValueMatch(value)) };
    Predicate { match_type: Some(MatchType::SinglePredicate(single)) }
}

pub fn action<M: Message + Name>(name: &str, config: &M) -> OnMatch {
    OnMatch { on_match: Some(on_match::OnMatch::Action(extension(name, config))), ..Default::default() }
}

fn extension<M: Message + Name>(name: &str, config: &M) -> TypedExtensionConfig {
    TypedExtensionConfig { name: name.into(), typed_config: Some(pack(config)) }
}
