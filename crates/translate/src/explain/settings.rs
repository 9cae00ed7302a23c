//! Each field of a merged configuration, with the policy that it comes from.

use std::sync::Arc;

use serde_json::Value;
use ursa_model::{
    Key, Labels,
    policy::SpiffeIdMatchType,
    preview::{Setting, SettingSide},
};

use crate::{
    Installation,
    access::{Credentials, Need},
    inspect::of_kind,
    policy::{Applies, Entry, Outbound, PolicyKind, by_match, merge},
    service::tags_of,
};

/// A field's path, its value, and the entry that sets it.
type Attributed<'a> = (String, Value, &'a Entry);

/// `entries` are of one kind, lowest precedence first. A list named `append…` is listed for each entry that adds to it.
pub(crate) fn attribute(entries: &[Arc<Entry>]) -> Vec<Attributed<'_>> {
    let confs: Vec<(Value, &Entry)> = entries.iter().filter_map(|it| Some((it.conf.to_value().ok()?, &**it))).collect();
    let mut found = Vec::new();
    if let Some(merged) = merge(confs.iter().map(|(conf, _)| conf)) {
        descend("", &merged, &confs.iter().map(|(conf, entry)| (conf, *entry)).collect::<Vec<_>>(), &mut found);
    }
    found
}

fn descend<'a>(path: &str, merged: &Value, parts: &[(&Value, &'a Entry)], found: &mut Vec<Attributed<'a>>) {
    match merged {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                let given = parts.iter().filter_map(|&(part, entry)| Some((part.get(name)?, entry)));
                let given: Vec<_> = given.filter(|(part, _)| !part.is_null()).collect();
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                if name.starts_with("append") && value.is_array() {
                    found.extend(given.into_iter().map(|(part, entry)| (path.clone(), part.clone(), entry)));
                } else {
                    descend(&path, value, &given, found);
                }
            }
        }
        _ => found.extend(parts.last().map(|&(_, entry)| (path.to_owned(), merged.clone(), entry))),
    }
}

/// Routes, permissions and patches are explained by other means.
fn listed(
    installation: &Installation,
    side: SettingSide,
    entries: impl Fn(&PolicyKind) -> Vec<Arc<Entry>>,
) -> Vec<Setting> {
    let mut settings = Vec::new();
    for policy in installation.policies.iter().filter(|it| !it.guards && !it.patches && !it.is_for_routing()) {
        let entries = of_kind(policy, &entries(policy));
        let setting =
            |(field, value, entry): Attributed<'_>| Setting { side, field, value, policy: entry.source.named() };
        settings.extend(attribute(&entries).into_iter().map(setting));
    }
    settings
}

pub(super) fn of_destination(cx: &Outbound<'_>) -> Vec<Setting> {
    listed(&cx.installation, SettingSide::Outbound, |_| cx.reaching().to_vec())
}

pub(super) fn of_caller(cx: &Outbound<'_>, route: Option<&Key>) -> Vec<Setting> {
    let on_route =
        |policy: &PolicyKind| route.and_then(|route| cx.route_entries(policy.kind, route)).unwrap_or_default();
    let of_proxy = listed(&cx.installation, SettingSide::Proxy, |_| cx.proxy_wide().to_vec());
    [listed(&cx.installation, SettingSide::Route, on_route), of_destination(cx), of_proxy].concat()
}

/// The entries for all callers, and over them those that single this one out.
pub(super) fn of_server(
    installation: &Installation,
    entries: &[Arc<Entry>],
    caller: Credentials<'_>,
    tags: &[Labels],
) -> Vec<Setting> {
    let mut rules = by_match(entries);
    rules.retain(|(_, only)| only.is_none_or(|only| Need::of_match(only).iter().all(|need| need.is_met(caller))));
    rules.sort_by_key(|(_, only)| only.map(|it| it.spiffe_id.as_ref().map(|id| id.r#type == SpiffeIdMatchType::Exact)));
    let fits = |entry: &&Arc<Entry>| match &entry.applies {
        Applies::From(callers) => tags_of(callers)
            .is_some_and(|wanted| wanted.iter().all(|(key, value)| tags.iter().any(|own| own.has(key, value)))),
        _ => false,
    };
    listed(installation, SettingSide::Inbound, |policy| {
        let from = entries.iter().filter(fits).filter(|_| !policy.reads_from_as_rules());
        from.chain(rules.iter().map(|(entry, _)| *entry)).cloned().collect()
    })
}
