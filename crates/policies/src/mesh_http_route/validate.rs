use std::collections::BTreeSet;

use ursa_model::{
    Check, Labels,
    TargetKind::{Mesh, MeshExternalService, MeshGateway, MeshMultiZoneService, MeshService, MeshServiceSubset},
    policy::validate,
};

use super::{
    Filter, FilterType, HeaderModifier, Match, MeshHttpRoute, PathMatch, PathMatchType, PathRewrite, PathRewriteType,
    QueryParamMatchType, Rule,
};
use crate::checks;

pub(super) fn policy(policy: &MeshHttpRoute, labels: &Labels, check: &mut Check<'_>) {
    let gateway = validate::top_level(policy.target_ref.as_ref(), &[MeshGateway], false, labels, check) == MeshGateway;
    check.each("to", &policy.to, |to, check| {
        let kinds: &[_] = if gateway { &[Mesh] } else { &[MeshService, MeshExternalService, MeshMultiZoneService] };
        to.target_ref.validate(kinds, &mut check.field("targetRef"));
        let by_host = to.hostnames.as_ref().is_some_and(|names| !names.is_empty());
        check.field("hostnames").require(gateway || !by_host, "is only for a builtin gateway");
        check.each("rules", &to.rules, |each, check| rule(each, gateway, check));
    });
}

fn rule(rule: &Rule, gateway: bool, check: &mut Check<'_>) {
    check.each("matches", &rule.matches, request_match);
    let mut check = check.field("default");
    let filters = rule.default.filters.as_deref().unwrap_or_default();
    let backends = rule.default.backend_refs.as_deref().unwrap_or_default();
    check.each("filters", filters, |each, check| filter(each, &rule.matches, gateway, check));
    validate::backend_refs(backends, &mut check);
    let answered = !backends.is_empty() || filters.iter().any(|filter| filter.r#type == FilterType::RequestRedirect);
    check.field("backendRefs").require(answered || !gateway, "is required on a gateway, unless the rule redirects");
}

fn request_match(request: &Match, check: &mut Check<'_>) {
    check.optional("path.value", request.path.as_ref(), path);
    check.each("headers", request.headers.iter().flatten(), |header, check| header.validate(check));
    let mut seen = BTreeSet::new();
    check.each("queryParams", request.query_params.iter().flatten(), |parameter, check| {
        check.field("name").unique(&mut seen, &parameter.name);
        check.field("name").require(parameter.name.len() <= 1024, "must be at most 1024 characters long");
        if parameter.r#type == QueryParamMatchType::RegularExpression {
            check.field("value").regex(&parameter.value);
        }
    });
}

fn path(path: &PathMatch, check: &mut Check<'_>) {
    if path.r#type == PathMatchType::RegularExpression {
        return check.regex(&path.value);
    }
    check.require(path.value.starts_with('/'), "must start with /");
    check.single_line(&path.value);
    if path.r#type == PathMatchType::PathPrefix {
        let trailing = path.value != "/" && path.value.ends_with('/');
        check.require(!trailing, "must not end with /, as a prefix already fits whole segments");
        check.require(!path.value.contains(['?', '#']), "must not hold ? or #; use queryParams");
    }
}

fn filter(filter: &Filter, matches: &[Match], gateway: bool, check: &mut Check<'_>) {
    let chosen = match filter.r#type {
        FilterType::RequestHeaderModifier => "requestHeaderModifier",
        FilterType::ResponseHeaderModifier => "responseHeaderModifier",
        FilterType::RequestRedirect => "requestRedirect",
        FilterType::UrlRewrite => "urlRewrite",
        FilterType::RequestMirror => "requestMirror",
    };
    check.variants(
        chosen,
        &[
            ("requestHeaderModifier", filter.request_header_modifier.is_some()),
            ("responseHeaderModifier", filter.response_header_modifier.is_some()),
            ("requestRedirect", filter.request_redirect.is_some()),
            ("urlRewrite", filter.url_rewrite.is_some()),
            ("requestMirror", filter.request_mirror.is_some()),
        ],
    );
    check.optional("requestHeaderModifier", filter.request_header_modifier.as_ref(), header_modifier);
    check.optional("responseHeaderModifier", filter.response_header_modifier.as_ref(), header_modifier);
    let redirected = filter.request_redirect.as_ref().and_then(|redirect| redirect.path.as_ref());
    check.optional("requestRedirect.path", redirected, |path, check| path_rewrite(path, matches, check));
    check.optional("urlRewrite", filter.url_rewrite.as_ref(), |rewrite, check| {
        check.optional("path", rewrite.path.as_ref(), |path, check| path_rewrite(path, matches, check));
        if rewrite.host_to_backend_hostname == Some(true) {
            check.field("hostToBackendHostname").require(gateway, "is only for a builtin gateway");
            check.field("hostToBackendHostname").require(rewrite.hostname.is_none(), "cannot go with hostname");
        }
    });
    check.optional("requestMirror", filter.request_mirror.as_ref(), |mirror, check| {
        check.field("percentage").decimal_percent(mirror.percentage.as_ref());
        mirror.backend_ref.validate(&[MeshService, MeshServiceSubset], &mut check.field("backendRef"));
    });
}

fn path_rewrite(rewrite: &PathRewrite, matches: &[Match], check: &mut Check<'_>) {
    let fields =
        [("replaceFullPath", &rewrite.replace_full_path), ("replacePrefixMatch", &rewrite.replace_prefix_match)];
    let chosen = match rewrite.r#type {
        PathRewriteType::ReplaceFullPath => "replaceFullPath",
        PathRewriteType::ReplacePrefixMatch => "replacePrefixMatch",
    };
    check.variants(chosen, &fields.map(|(name, value)| (name, value.is_some())));
    for (name, value) in fields {
        check.optional(name, value.as_ref(), |value, check| check.single_line(value));
    }
    let by_prefix = |each: &Match| each.path.as_ref().is_some_and(|path| path.r#type == PathMatchType::PathPrefix);
    check.field("replacePrefixMatch").require(
        rewrite.replace_prefix_match.is_none() || matches.iter().all(by_prefix),
        "needs a PathPrefix path in each of the rule's matches",
    );
}

fn header_modifier(modifier: &HeaderModifier, check: &mut Check<'_>) {
    validate::some_setting(modifier, check);
    let mut seen = BTreeSet::new();
    let mut name = |name: &str, check: &mut Check<'_>| {
        validate::changed_header(name, check);
        check.unique(&mut seen, name.to_ascii_lowercase());
    };
    for (list, headers) in [("set", &modifier.set), ("add", &modifier.add)] {
        check.each(list, headers.iter().flatten(), |header, check| {
            name(&header.name, &mut check.field("name"));
            checks::header_value(&header.value, &mut check.field("value"));
        });
    }
    check.each("remove", modifier.remove.iter().flatten(), |header, check| name(header, check));
}
