//! A policy's role follows from its namespace and its targets.

use serde::{Deserialize, de::IgnoredAny};
use ursa_model::{Body, TargetKind, TargetRef};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sections {
    to: Vec<To>,
    from: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct To {
    target_ref: TargetRef,
}

pub const SYSTEM: &str = "system";
pub const CONSUMER: &str = "consumer";

/// The role of a policy in an application's namespace, or why it can have none.
pub fn in_namespace(spec: &Body, namespace: &str) -> Result<&'static str, &'static str> {
    let Sections { to, from } = spec.to_value().and_then(serde_json::from_value).unwrap_or_default();
    let is_own = |To { target_ref: target }: &&To| {
        matches!(target.kind, TargetKind::MeshService | TargetKind::MeshHTTPRoute)
            && target.name.as_ref().is_some_and(|name| !name.is_empty())
            && target.namespace.as_ref().is_none_or(|named| named.is_empty() || named == namespace)
    };
    match to.iter().filter(is_own).count() {
        _ if to.is_empty() => Ok("workload-owner"),
        _ if !from.is_empty() => {
            Err("cannot have both `to` and `from` outside the system namespace; make it two policies")
        }
        0 => Ok(CONSUMER),
        own if own == to.len() => Ok("producer"),
        _ => Err("cannot name both this namespace's own services and other destinations; make it two policies"),
    }
}
