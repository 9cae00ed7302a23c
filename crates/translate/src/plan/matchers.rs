//! Envoy's string and header matchers.

use crate::envoy::{
    matcher::{RegexMatcher, StringMatcher, string_matcher::MatchPattern},
    route::{HeaderMatcher, header_matcher::HeaderMatchSpecifier},
};

pub fn exact(text: impl Into<String>) -> StringMatcher {
    string(MatchPattern::Exact(text.into()))
}

pub fn prefix(text: impl Into<String>) -> StringMatcher {
    string(MatchPattern::Prefix(text.into()))
}

pub fn regex(pattern: impl Into<String>) -> StringMatcher {
    string(MatchPattern::SafeRegex(regex_engine(pattern)))
}

pub fn regex_engine(pattern: impl Into<String>) -> RegexMatcher {
    RegexMatcher { regex: pattern.into(), ..Default::default() }
}

pub fn header(name: &str, value: StringMatcher) -> HeaderMatcher {
    header_by(name, HeaderMatchSpecifier::StringMatch(value))
}

pub fn header_present(name: &str, present: bool) -> HeaderMatcher {
    header_by(name, HeaderMatchSpecifier::PresentMatch(present))
}

fn header_by(name: &str, specifier: HeaderMatchSpecifier) -> HeaderMatcher {
    HeaderMatcher { name: name.into(), header_match_specifier: Some(specifier), ..Default::default() }
}

fn string(pattern: MatchPattern) -> StringMatcher {
    StringMatcher { match_pattern: Some(pattern), ..Default::default() }
}
