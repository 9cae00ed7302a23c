//! Validation that several policies share.

use std::collections::BTreeSet;

use ursa_model::{
    Check, Labels, ProxyType, TargetKind, TargetRef,
    policy::{Rule, To, validate},
    syntax,
};

use crate::headers::HeaderChanges;

/// For a policy that cannot pick proxies by their service.
pub fn top_level_without_services(
    target: Option<&TargetRef>,
    inbound: bool,
    labels: &Labels,
    check: &mut Check<'_>,
) -> TargetKind {
    let kinds = [TargetKind::Mesh, TargetKind::Dataplane, TargetKind::MeshSubset];
    match target.filter(|target| !kinds.contains(&target.kind)) {
        Some(target) => {
            target.validate(&kinds, &mut check.field("targetRef"));
            target.kind
        }
        None => validate::top_level(target, &[], inbound, labels, check),
    }
}

/// As [`validate::sections`], for a policy that may have no entries.
pub fn optional_sections(to: usize, from: usize, rules: usize, check: &mut Check<'_>) {
    if to + from + rules == 0 {
        check.warn("has no entries, so it does nothing");
    } else {
        validate::sections(to, from, rules, check);
    }
}

/// For a policy whose `to` entries configure a builtin gateway. `inbound` lists its sections that are for sidecars
/// alone, with their lengths.
pub fn gateway_or_sidecar<C: Default + PartialEq>(
    target: Option<&TargetRef>,
    to: &[To<C>],
    inbound: &[(&str, usize)],
    check: &mut Check<'_>,
    conf: impl Fn(&C, &mut Check<'_>),
) {
    let gateways = target.is_none_or(|target| match target.kind {
        TargetKind::Mesh | TargetKind::MeshSubset => {
            target.proxy_types.as_ref().is_none_or(|types| types.contains(&ProxyType::Gateway))
        }
        kind => matches!(kind, TargetKind::MeshGateway | TargetKind::MeshHTTPRoute),
    });
    for (section, entries) in inbound {
        let reason = "needs a top-level targetRef that leaves out gateways, such as `kind: Dataplane`";
        check.field(section).require(!gateways || *entries == 0, reason);
    }
    if !to.is_empty() {
        check.field("to").require(gateways, "is only for a builtin gateway; use `rules`");
        check.field("to").warn("has no effect, as there is no builtin gateway; use `rules`");
    }
    validate::to(to, &[TargetKind::Mesh], check, conf);
}

/// For a policy in which a match that tests nothing stands for all traffic.
pub fn loosely_matched_rules<C: Default + PartialEq>(
    rules: &[Rule<C>],
    check: &mut Check<'_>,
    conf: impl Fn(&C, &mut Check<'_>),
) {
    check.each("rules", rules, |rule, check| {
        check.each("matches", rule.matches.iter().flatten(), |each, check| each.validate(check));
        conf(&rule.default, &mut check.field("default"));
    });
}

pub fn file_path(path: &str, check: &mut Check<'_>) {
    check.require(path.starts_with('/') && !path.ends_with('/'), "must be the absolute path of a file");
}

pub fn header_changes(changes: &HeaderChanges, check: &mut Check<'_>) {
    for (list, headers) in [("set", &changes.set), ("add", &changes.add)] {
        let mut seen = BTreeSet::new();
        check.each(list, headers.iter().flatten(), |header, check| {
            check.field("name").unique(&mut seen, &header.name);
            header_value(&header.value, &mut check.field("value"));
        });
    }
}

/// Splits `host:port`, `[::1]:port` or a host alone. `None` if it is none of these.
pub fn host_and_port(text: &str) -> Option<(&str, Option<u32>)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !syntax::is_ip(text) && !text.ends_with(']')) {
        Some((host, port)) => (host, Some(port.parse::<u16>().ok().filter(|port| *port > 0)?.into())),
        None => (text, None),
    };
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    (syntax::is_ip(host) || syntax::is_host_name(host)).then_some((host, port))
}

pub fn address_with_port(text: &str, check: &mut Check<'_>) {
    check.require(matches!(host_and_port(text), Some((_, Some(_)))), "must be HOST:PORT");
}

/// Any other command that Envoy would refuse is sent as plain text, as `%2F%` in a URL must be.
pub fn header_value(text: &str, check: &mut Check<'_>) {
    // Envoy measures it with each plain percent sign doubled.
    check.single_line(&crate::format::lower(text, |_| None));
    for command in crate::format::commands(text) {
        match (command.fault(), command.doubt()) {
            (Some(fault), _) if command.is_expression() => check.error(fault),
            (None, Some(doubt)) => check.warn(doubt),
            _ => {}
        }
    }
}
