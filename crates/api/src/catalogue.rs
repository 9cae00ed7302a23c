//! What this control plane is, and which types it has.

use serde_json::{Value, json};
use ursa_model::{Config, Kind, Scope};

use crate::{
    Api,
    call::{Answer, Call, json},
};

/// The release of Kuma whose API this one follows.
const BASED_ON_KUMA: &str = "2.14.3";

/// Open to all, and answered from memory, so that it works while the store is down.
pub(crate) fn index(api: &Api) -> Answer {
    let cluster = api.store.snapshot().typed::<Config>("", Config::CLUSTER_ID);
    json(json!({
        "hostname": api.settings.hostname,
        "product": "Ursa",
        "version": env!("CARGO_PKG_VERSION"),
        "basedOnKuma": BASED_ON_KUMA,
        "gui": api.settings.gui,
        "instanceId": api.store.instance_id(),
        "clusterId": cluster.map(|cluster| cluster.config.clone()).unwrap_or_default(),
    }))
}

pub(crate) fn resources(call: &Call) -> Answer {
    let describe = |kind: Kind| {
        let mut entry = entry(call, kind);
        entry["scope"] = if kind.scope == Scope::Mesh { "Mesh" } else { "Global" }.into();
        entry["shortName"] = kind.short.into();
        entry["includeInFederation"] = (kind.flow.down && !kind.read_only).into();
        if let Some(shape) = kind.policy {
            entry["policy"] = json!({
                "isTargetRef": true,
                "hasToTargetRef": shape.to,
                "hasFromTargetRef": shape.from,
                "hasRulesTargetRef": shape.rules,
                "isFromAsRules": shape.from_as_rules,
            });
        }
        entry
    };
    let kinds = call.api.store.registry().kinds().filter(|kind| !kind.internal);
    json(json!({"resources": kinds.map(describe).collect::<Value>()}))
}

pub(crate) fn policies(call: &Call) -> Answer {
    let describe = |kind: Kind| {
        let (shape, mut entry) = (kind.policy?, entry(call, kind));
        entry["isExperimental"] = false.into();
        entry["isTargetRefBased"] = true.into();
        entry["isInbound"] = (shape.from || shape.rules).into();
        entry["isOutbound"] = shape.to.into();
        Some(entry)
    };
    json(json!({"policies": call.api.store.registry().kinds().filter_map(describe).collect::<Value>()}))
}

fn entry(call: &Call, kind: Kind) -> Value {
    let singular = spaced(kind.name);
    let plural = match (singular.strip_suffix('y'), kind.plural.get(kind.name.len()..)) {
        (Some(stem), _) => format!("{stem}ies"),
        (None, Some("es")) => format!("{singular}es"),
        (None, _) => format!("{singular}s"),
    };
    json!({
        "name": kind.name,
        "path": kind.plural,
        "readOnly": call.api.settings.read_only || call.api.admission.read_only_reason(kind).is_some(),
        "singularDisplayName": singular,
        "pluralDisplayName": plural,
    })
}

/// `MeshHTTPRoute` becomes `Mesh HTTP Route`.
fn spaced(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let is_lower = |index: usize| letters.get(index).is_some_and(char::is_ascii_lowercase);
    let mut spaced = String::new();
    for (index, letter) in letters.iter().enumerate() {
        if index > 0 && letter.is_ascii_uppercase() && (is_lower(index - 1) || is_lower(index + 1)) {
            spaced.push(' ');
        }
        spaced.push(*letter);
    }
    spaced
}
