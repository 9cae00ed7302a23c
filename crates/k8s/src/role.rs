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
    of(spec.to_value().and_then(serde_json::from_value).unwrap_or_default(), namespace)
}

fn of(Sections { to, from }: Sections, namespace: &str) -> Result<&'static str, &'static str> {
    let is_own = |To { target_ref: target }: &&To| {
        matches!(target.kind, TargetKind::MeshService | TargetKind::MeshHTTPRoute)
            && target.name.as_ref().is_some_and(|name| !name.is_empty())
            && target.namespace.as_ref().is_none_or(|named| named.is_empty() || named == namespace)
    };
    // A tag such as `web_shop_svc_80` says its namespace itself.
    let is_anothers = |To { target_ref: target }: &To| {
        let parts: Vec<&str> = target.name.as_deref().unwrap_or_default().split('_').collect();
        matches!(parts[..], [_, named, "svc"] | [_, named, "svc", _] if named != namespace)
    };
    match to.iter().filter(is_own).count() {
        _ if to.is_empty() => Ok("workload-owner"),
        _ if !from.is_empty() => {
            Err("cannot have both `to` and `from` outside the system namespace; make it two policies")
        }
        0 => Ok(CONSUMER),
        own if own == to.len() => Ok(if to.iter().any(is_anothers) { CONSUMER } else { "producer" }),
        _ => Err("cannot name both this namespace's own services and other destinations; make it two policies"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_of_another_namespace_makes_a_consumer() {
        let role = |names: &[&str]| {
            let to = |name| serde_json::json!({"targetRef": {"kind": "MeshService", "name": name}});
            let sections = serde_json::json!({"to": names.iter().map(to).collect::<Vec<_>>()});
            of(serde_json::from_value(sections).unwrap(), "shop").unwrap()
        };
        for own in ["web", "web_shop_svc_80", "my_old_name"] {
            assert_eq!(role(&[own]), "producer");
            assert_eq!(role(&[own, "db_bank_svc_80"]), CONSUMER);
        }
        assert_eq!(role(&["job_bank_svc"]), CONSUMER);
    }
}
