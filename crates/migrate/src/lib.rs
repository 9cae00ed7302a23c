//! Judges what a Kuma holds: what Ursa takes as it is, what it treats differently, and what it refuses.

mod behaviour;
mod entry;
mod finding;
mod legacy;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use entry::Entry;
pub use finding::{Finding, Severity};
use serde_json::Value;
pub use settings::review_settings;
use ursa_model::{
    Config, Key, Kind, Resource, label,
    read::{Decoder, replacement_for},
};

#[derive(Default)]
pub struct Review {
    /// What Ursa takes, with its status.
    pub resources: Vec<Resource>,
    pub findings: Vec<Finding>,
    /// What replaces the legacy policies, in the order in which to apply it.
    pub equivalents: Vec<Resource>,
}

pub fn review(decoder: &Decoder, entries: &[Entry]) -> Review {
    let (mut review, mut left_out, mut seen, mut taken) = (Review::default(), Vec::new(), BTreeSet::new(), Vec::new());
    for entry in entries {
        if !seen.insert((&entry.kind, &entry.mesh, &entry.name)) {
            let (problem, fix) = ("It is given twice, and only the first was read", "Keep one");
            review.findings.push(Finding::refused(entry, problem, fix));
            continue;
        }
        match decoder.registry().by_name(&entry.kind) {
            Some(kind) if kind.read_only || kind.internal => taken.extend(record(kind, entry).map(|it| (entry, it))),
            Some(_) => taken.extend(decode(decoder, entry, &mut review.findings).map(|it| (entry, it))),
            None if replacement_for(&entry.kind).is_some() => left_out.push(entry),
            None => review.findings.push(Finding::refused(
                entry,
                format!("{} is not a type that Ursa has", entry.kind),
                "Delete it, or keep this control plane",
            )),
        }
    }
    review.findings.extend(behaviour::differences(&taken));
    let dated = |(entry, it): (&Entry, Resource)| Resource { created: entry.created.unwrap_or(it.created), ..it };
    review.resources = taken.into_iter().map(dated).collect();
    review.equivalents = legacy::convert(decoder, &left_out, &review.resources, &mut review.findings);
    review.findings.sort();
    review.findings.dedup();
    review
}

/// What a control plane wrote for itself. An insight that cannot be read is made again.
fn record(kind: Kind, entry: &Entry) -> Option<Resource> {
    let is_shared = entry.name == Config::CLUSTER_ID || Config::mesh_of_kumas_addresses(&entry.name).is_some();
    if kind.internal && !(kind.is::<Config>() && is_shared) {
        return None;
    }
    let spec = (kind.codec.spec_from_json)(&serde_json::to_string(&entry.content).ok()?).ok()?;
    let resource = Resource::from_body(Key::new(kind, entry.mesh.clone(), entry.name.clone()), spec);
    Some(resource.with_labels(entry.labels.clone()))
}

fn decode(decoder: &Decoder, entry: &Entry, findings: &mut Vec<Finding>) -> Option<Resource> {
    // Kuma writes this label with colons, which no label may have. Without it, the grace period starts again.
    let document = Entry { labels: entry.labels.without(label::GRACE_PERIOD_START), ..entry.clone() }.into_document();
    match decoder.decode(document) {
        Ok(decoded) => {
            // What is deprecated works alike in both.
            let notable = decoded.warnings.iter().filter(|warning| !warning.reason.contains("is deprecated"));
            findings.extend(notable.map(|warning| Finding::of_field(Severity::Differs, entry, warning)));
            let parse = decoded.resource.key.kind.codec.status_from_json;
            let status = entry.content.get("status").and_then(|status| parse(&status.to_string()).ok());
            Some(Resource { status: status.filter(|it| parse("{}").ok().as_ref() != Some(it)), ..decoded.resource })
        }
        Err(errors) => {
            findings.extend(errors.iter().map(|error| Finding::of_field(Severity::Refused, entry, error)));
            None
        }
    }
}

/// The values at a path such as `to.default.http`, through any lists on the way.
fn values_at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        Value::Null => Vec::new(),
        _ if path.is_empty() => vec![value],
        _ => values_at(&value[first], rest),
    }
}
