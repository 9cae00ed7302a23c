//! Checks that the policies share.

use super::*;
use crate::{Check, Labels, TargetKind, TargetKind::*, label, syntax};

/// What a top-level `targetRef` may always be.
pub const PROXIES: &[TargetKind] = &[Mesh, Dataplane, MeshSubset, MeshService, MeshServiceSubset];
/// What a `to` entry may always be, in a policy that is not a route.
pub const DESTINATIONS: &[TargetKind] = &[Mesh, MeshService, MeshExternalService, MeshMultiZoneService];
/// What a `from` entry may be, in a policy that tells callers apart.
pub const CALLERS: &[TargetKind] = &[Mesh, MeshSubset, MeshService, MeshServiceSubset];

/// Checks a policy's top-level `targetRef`, and returns its kind.
///
/// `system_kinds` are allowed beside [`PROXIES`], except in an application's namespace. Only a policy with `from` or
/// `rules` has `inbound` settings, and so may pick one inbound.
pub fn top_level(
    target: Option<&TargetRef>,
    system_kinds: &[TargetKind],
    inbound: bool,
    labels: &Labels,
    check: &mut Check<'_>,
) -> TargetKind {
    let Some(target) = target else { return Mesh };
    let mut check = check.field("targetRef");
    let system = labels.get(label::POLICY_ROLE).is_none_or(|role| role == "system");
    target.validate(&[PROXIES, if system { system_kinds } else { &[] }].concat(), &mut check);
    match target.kind {
        MeshSubset | MeshService | MeshServiceSubset => {
            check.field("kind").warn(format!("{} is deprecated here; use Dataplane with labels", target.kind));
        }
        MeshHTTPRoute => check.field("kind").warn("MeshHTTPRoute is deprecated here; name the route in a `to` entry"),
        MeshGateway => check.field("kind").warn("picks nothing, as there is no builtin gateway; use a delegated one"),
        Dataplane if !inbound && is_set(&target.section_name) => {
            check.field("sectionName").error("picks an inbound, so the policy needs `rules` or `from`");
        }
        _ => {}
    }
    target.kind
}

/// What a `to` entry may be in a policy that can also be attached to a route.
pub fn destinations_or_routes(top: TargetKind) -> Vec<TargetKind> {
    match top {
        MeshGateway | MeshHTTPRoute => vec![Mesh, MeshExternalService],
        _ => [DESTINATIONS, &[MeshHTTPRoute]].concat(),
    }
}

/// Checks which of a policy's sections have entries: some must, and `rules` stands alone.
pub fn sections(to: usize, from: usize, rules: usize, check: &mut Check<'_>) {
    check.require(to + from + rules > 0, "has no entries, so it would do nothing");
    check.require(rules == 0 || to + from == 0, "cannot have `rules` beside `to` or `from`; make it two policies");
    if from > 0 {
        check.field("from").warn("is deprecated; use `rules`");
    }
}

pub fn to<C: Default + PartialEq>(
    entries: &[To<C>],
    kinds: &[TargetKind],
    check: &mut Check<'_>,
    conf: impl Fn(&C, &mut Check<'_>),
) {
    check.each("to", entries, |entry, check| {
        targeted(&entry.target_ref, kinds, check, |check| conf(&entry.default, check))
    });
}

pub fn from<C: Default + PartialEq>(
    entries: &[From<C>],
    kinds: &[TargetKind],
    check: &mut Check<'_>,
    conf: impl Fn(&C, &mut Check<'_>),
) {
    check.each("from", entries, |entry, check| {
        targeted(&entry.target_ref, kinds, check, |check| conf(&entry.default, check))
    });
}

fn targeted(target: &TargetRef, kinds: &[TargetKind], check: &mut Check<'_>, conf: impl FnOnce(&mut Check<'_>)) {
    target.validate(kinds, &mut check.field("targetRef"));
    conf(&mut check.field("default"));
}

/// For a policy whose rules hold for all traffic.
pub fn rules<C: Default + PartialEq>(entries: &[Rule<C>], check: &mut Check<'_>, conf: impl Fn(&C, &mut Check<'_>)) {
    check.each("rules", entries, |rule, check| {
        check.field("matches").require(rule.matches.is_none(), "is not a field of this policy's rules");
        conf(&rule.default, &mut check.field("default"));
    });
}

/// For a policy whose rules may have `matches`.
pub fn matched_rules<C: Default + PartialEq>(
    entries: &[Rule<C>],
    check: &mut Check<'_>,
    conf: impl Fn(&Rule<C>, &mut Check<'_>),
) {
    check.each("rules", entries, |rule, check| {
        check.each("matches", rule.matches.iter().flatten(), |each, check| {
            check.require(*each != Match::default(), "needs spiffeID or sni");
            each.validate(check);
        });
        conf(rule, &mut check.field("default"));
    });
}

/// Refuses settings in which nothing is set.
pub fn some_setting<C: Default + PartialEq>(conf: &C, check: &mut Check<'_>) {
    check.require(!crate::is_default(conf), "must have at least one setting");
}

fn is_set(text: &Option<Str>) -> bool {
    text.as_ref().is_some_and(|text| !text.is_empty())
}

impl TargetRef {
    /// Checks that the kind is one of `kinds`, and that the other fields suit it.
    pub fn validate(&self, kinds: &[TargetKind], check: &mut Check<'_>) {
        let kind = self.kind;
        if !kinds.contains(&kind) {
            let names: Vec<String> = kinds.iter().map(ToString::to_string).collect();
            return check.field("kind").error(format!("cannot be {kind} here; use one of: {}", names.join(", ")));
        }
        let filled = |labels: &Option<Labels>| labels.as_ref().is_some_and(|labels| !labels.is_empty());
        let (named, labelled) = (is_set(&self.name), filled(&self.labels));
        let allowed: &[&str] = match kind {
            Mesh => &["proxyTypes"],
            MeshSubset => &["tags", "proxyTypes"],
            MeshServiceSubset | MeshGateway => &["name", "tags"],
            Dataplane | MeshService | MeshMultiZoneService => &["name", "namespace", "labels", "sectionName"],
            MeshExternalService | MeshHTTPRoute => &["name", "namespace", "labels"],
        };
        for (field, given) in [
            ("name", named),
            ("namespace", is_set(&self.namespace)),
            ("mesh", is_set(&self.mesh)),
            ("tags", filled(&self.tags)),
            ("labels", labelled),
            ("sectionName", is_set(&self.section_name)),
            ("proxyTypes", self.proxy_types.is_some()),
        ] {
            if given && !allowed.contains(&field) {
                check.field(field).error(format!("does not go with kind {kind}, which takes: {}", allowed.join(", ")));
            }
        }
        check.field("proxyTypes").require(self.proxy_types != Some(Vec::new()), "must not be empty; leave it out");
        let name = self.name.as_deref().unwrap_or_default();
        check.field("name").require(
            syntax::is_reference_name(name) || name == BackendRef::UNRESOLVED,
            "must be made of lower-case letters, digits and - _ .",
        );
        let tags = self.tags.clone().unwrap_or_default();
        match kind {
            Mesh => {}
            MeshSubset => check.field("tags").tags(&tags),
            MeshServiceSubset | MeshGateway => {
                check.field("name").require(named, format!("is required with kind {kind}"));
                check.field("tags").tag_selector(&tags);
            }
            _ if labelled => {
                check
                    .field("labels")
                    .require(!named && !is_set(&self.namespace), "cannot go with a name or a namespace");
            }
            _ => check.require(named || kind == Dataplane, format!("needs a name or labels with kind {kind}")),
        }
    }
}

impl BackendRef {
    /// The name that stands for an HTTPRoute's backend that does not exist. Its share of the requests fails.
    pub const UNRESOLVED: &str = "kuma.io/unresolved-backend";

    pub fn validate(&self, kinds: &[TargetKind], check: &mut Check<'_>) {
        self.target.validate(kinds, check);
        let has_port = self.port.is_some() || self.target.kind != MeshMultiZoneService;
        check.field("port").require(has_port, "is required with kind MeshMultiZoneService");
    }
}

/// Checks a route's `backendRefs`.
pub fn backend_refs(backends: &[BackendRef], check: &mut Check<'_>) {
    let kinds = [MeshService, MeshServiceSubset, MeshExternalService, MeshMultiZoneService];
    check.each("backendRefs", backends, |backend, check| backend.validate(&kinds, check));
    match backends.iter().try_fold(0_u32, |sum, backend| sum.checked_add(backend.weight)) {
        None => check.field("backendRefs").error(format!("the weights must add up to at most {}", u32::MAX)),
        Some(0) if !backends.is_empty() => check.field("backendRefs").warn("all weights are 0, so none gets traffic"),
        Some(_) => {}
    }
}

impl Match {
    pub fn validate(&self, check: &mut Check<'_>) {
        check.optional("spiffeID", self.spiffe_id.as_ref(), |id, check| {
            check.require(syntax::is_spiffe_id(&id.value), "must be spiffe://DOMAIN/PATH, with no slash at the end");
        });
        check.optional("sni.value", self.sni.as_ref(), |sni, check| {
            check.require(syntax::is_subdomain(&sni.value), "must be a host name in lower case");
        });
    }
}

impl HeaderMatch {
    pub fn validate(&self, check: &mut Check<'_>) {
        let mut value = check.field("value");
        match self.r#type {
            HeaderMatchType::Exact => {}
            HeaderMatchType::Prefix => value.filled(&self.value),
            HeaderMatchType::RegularExpression => value.regex(&self.value),
            HeaderMatchType::Present | HeaderMatchType::Absent => {
                value.require(self.value.is_empty(), format!("does not go with type {}", self.r#type));
            }
        }
    }
}

/// Checks the name of a header that is set, added or removed.
pub fn changed_header(name: &str, check: &mut Check<'_>) {
    check.require(syntax::is_header_name(&name.to_ascii_lowercase()), "must be an HTTP header name");
    check.require(!name.eq_ignore_ascii_case("host"), "cannot be changed as a header; use a URLRewrite filter");
}
