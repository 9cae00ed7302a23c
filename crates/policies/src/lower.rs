//! Envoy's forms of the values that several policies have.

use ursa_model::{
    Duration, IntOrString, Str,
    policy::{Header, HeaderMatch, HeaderMatchType, SpiffeIdMatch, SpiffeIdMatchType},
};
use ursa_translate::{
    Scope,
    envoy::{
        build,
        core::{HeaderValue, HeaderValueOption, header_value_option::HeaderAppendAction},
        protobuf,
        route::HeaderMatcher,
        types::{FractionalPercent, Percent, fractional_percent::DenominatorType},
    },
    plan::matchers,
};

pub fn duration(duration: Option<Duration>) -> Option<protobuf::Duration> {
    build::duration(duration?.to_std())
}

pub fn uint32(value: Option<u32>) -> Option<protobuf::UInt32Value> {
    build::uint32(value?)
}

pub fn percent(value: Option<&IntOrString>) -> Option<Percent> {
    Some(Percent { value: value?.decimal()? })
}

/// A percentage over the smallest denominator that holds it.
pub fn fraction(value: &IntOrString) -> FractionalPercent {
    let millionths = (value.decimal().unwrap_or(0.0) * 10_000.0).round() as u32;
    let (numerator, denominator) = match millionths {
        _ if millionths.is_multiple_of(10_000) => (millionths / 10_000, DenominatorType::Hundred),
        _ if millionths.is_multiple_of(100) => (millionths / 100, DenominatorType::TenThousand),
        _ => (millionths, DenominatorType::Million),
    };
    FractionalPercent { numerator, denominator: denominator.into() }
}

pub fn header_matcher(test: &HeaderMatch) -> HeaderMatcher {
    let (name, value) = (test.name.as_str(), test.value.as_str());
    match test.r#type {
        HeaderMatchType::Exact => matchers::header(name, matchers::exact(value)),
        HeaderMatchType::Prefix | HeaderMatchType::RegularExpression if value.is_empty() => {
            matchers::header_present(name, true)
        }
        HeaderMatchType::Prefix => matchers::header(name, matchers::prefix(value)),
        HeaderMatchType::RegularExpression => matchers::header(name, matchers::regex(value)),
        HeaderMatchType::Present => matchers::header_present(name, true),
        HeaderMatchType::Absent => matchers::header_present(name, false),
    }
}

/// Headers that replace those of their names, and then headers that join them.
pub fn header_changes(set: Option<&[Header]>, add: Option<&[Header]>) -> Vec<HeaderValueOption> {
    let set = set.into_iter().flatten().map(|header| (header, HeaderAppendAction::OverwriteIfExistsOrAdd));
    let add = add.into_iter().flatten().map(|header| (header, HeaderAppendAction::AppendIfExistsOrAdd));
    set.chain(add).map(|(header, action)| header_change(&header.name, &header.value, action)).collect()
}

pub fn header_change(name: &str, value: &str, action: HeaderAppendAction) -> HeaderValueOption {
    let header = HeaderValue { key: name.into(), value: crate::format::lower(value, |_| None), ..Default::default() };
    HeaderValueOption { header: Some(header), append_action: action.into(), ..Default::default() }
}

/// A test of a caller's URI SANs, which Envoy hands over as one comma-separated list.
pub enum SanTest {
    Exact(Str),
    Prefix(Str),
    Regex(String),
}

impl SanTest {
    /// A certificate from the mesh's own CA has a SAN for each service and tag, so there the list must be searched.
    pub fn new(scope: &Scope, wanted: &SpiffeIdMatch) -> Self {
        let quoted = || regex::escape(&wanted.value);
        match (wanted.r#type, scope.mesh.ca.is_some()) {
            (SpiffeIdMatchType::Exact, false) => Self::Exact(wanted.value.clone()),
            (SpiffeIdMatchType::Prefix, false) => Self::Prefix(wanted.value.clone()),
            (SpiffeIdMatchType::Exact, true) => Self::Regex(format!("(.*,)?{}(,.*)?", quoted())),
            (SpiffeIdMatchType::Prefix, true) => Self::Regex(format!("(.*,)?{}.*", quoted())),
        }
    }

    pub fn matcher(&self) -> ursa_translate::envoy::matcher::StringMatcher {
        match self {
            Self::Exact(id) => matchers::exact(id.as_str()),
            Self::Prefix(start) => matchers::prefix(start.as_str()),
            Self::Regex(pattern) => matchers::regex(pattern),
        }
    }
}
