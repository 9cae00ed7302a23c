//! Picks a request's route from a listener's plan, by Envoy's rules.

use regex::Regex;
use ursa_model::{Key, Str, preview::CallRequest};

use crate::{
    envoy::{
        matcher::{StringMatcher, string_matcher::MatchPattern},
        route::{
            RouteMatch, header_matcher::HeaderMatchSpecifier, query_parameter_matcher::QueryParameterMatchSpecifier,
            redirect_action::RedirectResponseCode, route::Action, route_action::ClusterSpecifier,
            route_match::PathSpecifier,
        },
        tcp::tcp_proxy,
    },
    plan::{ListenerPlan, RoutePlan, Terminal, matchers},
};

pub(super) struct Taken {
    pub is_http: bool,
    /// The policy of the HTTP route.
    pub source: Option<Key>,
    pub matches: Vec<String>,
    pub outcome: Outcome,
}

pub(super) enum Outcome {
    /// Clusters and their weights.
    Forward(Vec<(Str, u32)>),
    Answer(u32, &'static str),
}

pub(super) fn take(plan: &ListenerPlan, request: &CallRequest, notes: &mut Vec<String>) -> Taken {
    let unrouted = |is_http, outcome| Taken { is_http, source: None, matches: Vec::new(), outcome };
    let routes = match plan.chains.first().map(|chain| &chain.terminal) {
        Some(Terminal::Http(http)) => &http.routes[..],
        Some(Terminal::Tcp(tcp)) => {
            let shares = match &tcp.cluster_specifier {
                Some(tcp_proxy::ClusterSpecifier::Cluster(name)) => vec![(name.into(), 1)],
                Some(tcp_proxy::ClusterSpecifier::WeightedClusters(split)) => {
                    split.clusters.iter().map(|each| (Str::new(&each.name), each.weight)).collect()
                }
                None => Vec::new(),
            };
            return unrouted(false, Outcome::Forward(shares));
        }
        _ => &[],
    };
    for plan in routes {
        let Some(condition) = &plan.route.r#match else { continue };
        let Some(matches) = passed_tests(condition, request) else { continue };
        if condition.runtime_fraction.is_some() {
            notes.push("a share of the requests is answered with 500, as a backend of the route is missing".into());
        } else {
            return Taken { is_http: true, source: plan.source.clone(), matches, outcome: outcome(plan) };
        }
    }
    unrouted(true, Outcome::Answer(404, "no route takes the request"))
}

fn outcome(plan: &RoutePlan) -> Outcome {
    match &plan.route.action {
        Some(Action::Route(action)) => Outcome::Forward(match &action.cluster_specifier {
            Some(ClusterSpecifier::Cluster(name)) => vec![(name.into(), 1)],
            Some(ClusterSpecifier::WeightedClusters(split)) => split
                .clusters
                .iter()
                .map(|it| (Str::new(&it.name), it.weight.as_ref().map_or(0, |it| it.value)))
                .collect(),
            _ => Vec::new(),
        }),
        Some(Action::Redirect(redirect)) => {
            let status = match redirect.response_code() {
                RedirectResponseCode::MovedPermanently => 301,
                RedirectResponseCode::Found => 302,
                RedirectResponseCode::SeeOther => 303,
                RedirectResponseCode::TemporaryRedirect => 307,
                RedirectResponseCode::PermanentRedirect => 308,
            };
            Outcome::Answer(status, "the route redirects")
        }
        Some(Action::DirectResponse(response)) => Outcome::Answer(response.status, "the route's backends are missing"),
        _ => Outcome::Answer(404, "the route has no action"),
    }
}

/// `None` if the request fails any.
fn passed_tests(condition: &RouteMatch, request: &CallRequest) -> Option<Vec<String>> {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let wanted = match condition.path_specifier.as_ref()? {
        PathSpecifier::Prefix(start) => matchers::prefix(start),
        PathSpecifier::Path(whole) => matchers::exact(whole),
        PathSpecifier::SafeRegex(pattern) => matchers::regex(&pattern.regex),
        _ => return None,
    };
    let mut passed = vec![format!("path {}", test(&wanted, &normalized(path))?)];
    for header in &condition.headers {
        let value = header_value(request, &header.name);
        let outcome = match header.header_match_specifier.as_ref()? {
            HeaderMatchSpecifier::StringMatch(wanted) => test(wanted, &value?)?,
            HeaderMatchSpecifier::PresentMatch(true) => value.map(|_| "is present")?.into(),
            HeaderMatchSpecifier::PresentMatch(false) => value.is_none().then_some("is absent")?.into(),
            _ => return None,
        };
        passed.push(if header.name == ":method" {
            format!("method {outcome}")
        } else {
            format!("header {} {outcome}", header.name)
        });
    }
    for parameter in &condition.query_parameters {
        let mut pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let (_, value) = pairs.find(|(name, _)| *name == parameter.name)?;
        let Some(QueryParameterMatchSpecifier::StringMatch(wanted)) = &parameter.query_parameter_match_specifier else {
            return None;
        };
        passed.push(format!("parameter {} {}", parameter.name, test(wanted, value)?));
    }
    Some(passed)
}

/// A header that is given several times counts as one list.
fn header_value(request: &CallRequest, name: &str) -> Option<String> {
    if name == ":method" {
        return Some(request.method.to_string());
    }
    let given = request.headers.iter().filter(|(given, _)| given.eq_ignore_ascii_case(name));
    given.map(|(_, value)| value.clone()).reduce(|all, next| format!("{all},{next}"))
}

/// The test in words, if `text` passes it.
fn test(wanted: &StringMatcher, text: &str) -> Option<String> {
    match wanted.match_pattern.as_ref()? {
        MatchPattern::Exact(whole) => (text == whole).then(|| format!("is {whole}")),
        MatchPattern::Prefix(start) => text.starts_with(start).then(|| format!("starts with {start}")),
        MatchPattern::SafeRegex(pattern) => {
            let whole = Regex::new(&format!("^(?:{})$", pattern.regex)).ok()?;
            whole.is_match(text).then(|| format!("matches {}", pattern.regex))
        }
        _ => None,
    }
}

/// Outbound listeners resolve `.` and `..` before they route.
fn normalized(path: &str) -> String {
    let (mut kept, mut ends_in_folder) = (Vec::new(), false);
    for segment in path.split(['/', '\\']).skip(1) {
        let dots = segment.to_ascii_lowercase().replace("%2e", ".");
        ends_in_folder = dots == "." || dots == "..";
        if dots == ".." {
            kept.pop();
        } else if dots != "." {
            kept.push(segment);
        }
    }
    kept.extend(ends_in_folder.then_some(""));
    format!("/{}", kept.join("/"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn dots_are_resolved_and_slashes_are_not_merged() {
        for (path, expected) in [
            ("/", "/"),
            ("/a/../b", "/b"),
            ("/a/b/..", "/a/"),
            ("/../a/%2E/b", "/a/b"),
            ("//a/", "//a/"),
            ("/a.b", "/a.b"),
        ] {
            assert_eq!(super::normalized(path), expected);
        }
    }
}
