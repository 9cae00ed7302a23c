use std::collections::BTreeSet;

use ursa_translate::{
    envoy::route::{
        QueryParameterMatcher, RouteMatch, query_parameter_matcher::QueryParameterMatchSpecifier,
        route_match::PathSpecifier,
    },
    plan::matchers,
};

use super::{Match, PathMatch, PathMatchType, QueryParamMatch, QueryParamMatchType};
use crate::lower::header_matcher;

/// Envoy's conditions for a match, of which any one is enough. Only the first test of each name counts.
pub(super) fn conditions(wanted: &Match) -> Vec<RouteMatch> {
    let (mut header_names, mut parameter_names) = (BTreeSet::new(), BTreeSet::new());
    let method = wanted.method.map(|method| matchers::header(":method", matchers::exact(method.as_str())));
    let headers = wanted.headers.iter().flatten().filter(|each| header_names.insert(&each.name)).map(header_matcher);
    let parameters = wanted.query_params.iter().flatten().filter(|each| parameter_names.insert(&each.name));
    let rest = RouteMatch {
        headers: method.into_iter().chain(headers).collect(),
        query_parameters: parameters.map(query_parameter).collect(),
        ..Default::default()
    };
    paths(wanted.path.as_ref())
        .into_iter()
        .map(|path| RouteMatch { path_specifier: Some(path), ..rest.clone() })
        .collect()
}

/// A prefix is one of whole segments: `/api` takes `/api` and `/api/cart`, but not `/apiary`.
fn paths(path: Option<&PathMatch>) -> Vec<PathSpecifier> {
    match path.map(|path| (path.r#type, path.value.as_str())) {
        None | Some((PathMatchType::PathPrefix, "/")) => vec![PathSpecifier::Prefix("/".into())],
        Some((PathMatchType::PathPrefix, prefix)) => {
            let whole = prefix.strip_suffix('/').unwrap_or(prefix);
            vec![PathSpecifier::Path(whole.into()), PathSpecifier::Prefix(format!("{whole}/"))]
        }
        Some((PathMatchType::Exact, path)) => vec![PathSpecifier::Path(path.into())],
        Some((PathMatchType::RegularExpression, pattern)) => {
            vec![PathSpecifier::SafeRegex(matchers::regex_engine(pattern))]
        }
    }
}

fn query_parameter(test: &QueryParamMatch) -> QueryParameterMatcher {
    let value = match test.r#type {
        QueryParamMatchType::RegularExpression if !test.value.is_empty() => matchers::regex(test.value.as_str()),
        _ => matchers::exact(test.value.as_str()),
    };
    let query_parameter_match_specifier = Some(QueryParameterMatchSpecifier::StringMatch(value));
    QueryParameterMatcher { name: test.name.to_string(), query_parameter_match_specifier }
}
