use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use sha2::{Digest, Sha256};
use ursa_model::{IntOrString, policy::BackendRef, records};
use ursa_translate::{
    envoy::{
        core::RuntimeFractionalPercent,
        route::{DirectResponseAction, RouteMatch, route::Action},
    },
    inspect::RouteRule,
    plan::RoutePlan,
    policy::{Entry, Outbound, Policy, Routing, Sections, Upstream},
};

use super::{Filter, Match, MeshHttpRoute, PathMatchType, Rule, RuleConf, filters, matching};
use crate::lower::fraction;

records! {
    /// The rules of one `to` entry.
    pub struct Rules {
        pub rules: Vec<Rule>,
    }
}

/// The rules that have the same matches, merged. Each part remembers its policy, in whose namespace its names are meant.
struct Merged<'a> {
    matches: &'a [Match],
    entry: &'a Entry,
    filters: Option<(&'a Entry, &'a [Filter])>,
    backends: Option<(&'a Entry, &'a [BackendRef])>,
}

impl Policy for MeshHttpRoute {
    type Conf = Rules;
    type RuleConf = Rules;

    const ORDER: u16 = 100;

    fn sections(&self) -> Sections<Self> {
        let confs = self.to.iter().flat_map(|to| &to.rules).map(|rule| &rule.default);
        let mirrors = confs
            .clone()
            .flat_map(|conf| conf.filters.iter().flatten())
            .filter_map(|each| each.request_mirror.as_ref());
        Sections::new(self.target_ref.as_ref())
            .to_each(self.to.iter().map(|to| (&to.target_ref, Rules { rules: to.rules.clone() })))
            .backends(confs.flat_map(|conf| conf.backend_refs.iter().flatten()))
            .backends(mirrors.map(|mirror| &mirror.backend_ref))
    }

    fn routes(cx: &Outbound<'_>, routing: &mut Routing) {
        let rules = merged(cx.entries::<Self>().collect());
        let mut ordered: Vec<_> =
            rules.iter().flat_map(|rule| rule.matches.iter().map(move |each| (each, rule))).collect();
        ordered.sort_by_key(|(each, _)| specificity(each));
        for (wanted, rule) in ordered {
            let upstreams = upstreams(cx, rule);
            for condition in matching::conditions(wanted) {
                routing.http.extend(failure(cx, rule, &upstreams, &condition));
                if upstreams.is_empty() {
                    continue;
                }
                let mut plan = routing.forward(&upstreams);
                plan.source = Some(rule.entry.source.key.clone());
                plan.route.name = name(cx, rule);
                plan.route.r#match = Some(condition);
                if let Some((entry, filters)) = rule.filters {
                    filters.iter().for_each(|filter| {
                        filters::apply(filter, &mut plan, |backend| mirror(cx, routing, entry, backend))
                    });
                }
                routing.http.push(plan);
            }
        }
    }

    fn route_rules(entries: &[Arc<Entry>]) -> Option<Vec<RouteRule>> {
        let show = |rule: Merged<'_>| {
            let filters = rule.filters.map(|(_, filters)| filters.to_vec());
            let default = RuleConf { filters, backend_refs: rule.backends.map(|(_, backends)| backends.to_vec()) };
            let matches = Some((hash(rule.matches), json!(rule.matches)));
            RouteRule { source: rule.entry.source.clone(), matches, default: json!(default) }
        };
        let own = entries.iter().filter_map(|entry| Some((&**entry, entry.conf.get()?)));
        Some(merged(own.collect()).into_iter().map(show).collect())
    }
}

/// Highest precedence first, and each entry's rules as written.
fn merged<'a>(entries: Vec<(&'a Entry, &'a Rules)>) -> Vec<Merged<'a>> {
    let (mut merged, mut positions) = (Vec::<Merged<'_>>::new(), HashMap::new());
    for (entry, conf) in entries.into_iter().rev() {
        for Rule { matches, default } in &conf.rules {
            let position = *positions.entry(matches).or_insert_with(|| {
                merged.push(Merged { matches, entry, filters: None, backends: None });
                merged.len() - 1
            });
            let rule = &mut merged[position];
            rule.filters = rule.filters.or(default.filters.as_deref().map(|filters| (entry, filters)));
            rule.backends = rule.backends.or(default.backend_refs.as_deref().map(|backends| (entry, backends)));
        }
    }
    merged
}

/// The Gateway API's order: exact paths, longer prefixes, then a method, more headers, more query parameters.
fn specificity(wanted: &Match) -> impl Ord + use<> {
    let path = wanted.path.as_ref().map(|path| {
        let length = if path.r#type == PathMatchType::Exact { 0 } else { path.value.len() };
        (Reverse(path.r#type), length)
    });
    let (headers, parameters) =
        (wanted.headers.as_ref().map_or(0, Vec::len), wanted.query_params.as_ref().map_or(0, Vec::len));
    Reverse((path, wanted.method.is_some(), headers, parameters))
}

/// The backends that exist and speak HTTP. A rule that names none goes to the destination itself.
fn upstreams(cx: &Outbound<'_>, rule: &Merged<'_>) -> Vec<Upstream> {
    let mut upstreams = match rule.backends.filter(|(_, backends)| !backends.is_empty()) {
        Some((entry, backends)) => backends.iter().filter_map(|backend| cx.upstream(&entry.source, backend)).collect(),
        None => vec![cx.own_upstream()],
    };
    upstreams.retain(|upstream| upstream.weight > 0 && upstream.protocol.is_http());
    upstreams
}

/// Answers the share of a rule's requests that is meant for unresolved backends, as the Gateway API demands.
fn failure(cx: &Outbound<'_>, rule: &Merged<'_>, upstreams: &[Upstream], condition: &RouteMatch) -> Option<RoutePlan> {
    let unresolved = rule.backends?.1.iter().filter(|it| it.target.name.as_deref() == Some(BackendRef::UNRESOLVED));
    let lost: f64 = unresolved.map(|backend| f64::from(backend.weight)).sum();
    let served: f64 = upstreams.iter().map(|upstream| f64::from(upstream.weight)).sum();
    (lost > 0.0).then(|| {
        let percentage = IntOrString::String(format!("{:.4}", 100.0 * lost / (lost + served)).into());
        let share = RuntimeFractionalPercent { default_value: Some(fraction(&percentage)), ..Default::default() };
        let mut plan = RoutePlan::forward("/", &[]);
        plan.route.name = name(cx, rule);
        plan.route.r#match =
            Some(RouteMatch { runtime_fraction: (served > 0.0).then_some(share), ..condition.clone() });
        plan.route.action = Some(Action::DirectResponse(DirectResponseAction { status: 500, ..Default::default() }));
        plan
    })
}

fn mirror(cx: &Outbound<'_>, routing: &mut Routing, entry: &Entry, backend: &BackendRef) -> Option<Upstream> {
    let upstream = cx.upstream(&entry.source, backend).filter(|upstream| upstream.protocol.is_http())?;
    routing.require(&upstream);
    Some(upstream)
}

fn name(cx: &Outbound<'_>, rule: &Merged<'_>) -> String {
    let policy = &rule.entry.source.kri;
    match cx.destination.resource {
        Some(_) => cx.scope.name(policy.with_section(format!("rule_{}", rule.entry.index)), policy),
        None => hash(rule.matches),
    }
}

fn hash(matches: &[Match]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(serde_json::to_vec(matches).unwrap_or_default()))
}
