//! Tells an HTTPRoute's author what became of it, for each parent that is a Service.

use serde_json::{Value, json};
use ursa_model::{Str, Timestamp};

use super::{Parent, Route};

const CONTROLLER: &str = "gateways.kuma.io/controller";

/// Why a condition does not hold.
#[derive(Clone)]
pub(super) struct Objection {
    reason: &'static str,
    message: String,
}

impl Objection {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub fn no_parent(message: impl Into<String>) -> Self {
        Self::new("NoMatchingParent", message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new("UnsupportedValue", message)
    }
}

pub(super) struct Verdict<'a> {
    pub parent: &'a Parent,
    pub refused: Option<Objection>,
    pub unresolved: Option<Objection>,
}

/// A route's whole list of parents, since a merge patch cannot change a part of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct StatusUpdate {
    version: Str,
    /// A condition that has changed has no time yet.
    parents: Vec<Value>,
}

impl StatusUpdate {
    /// It holds only for the version that was read, so that no other controller's word is lost.
    pub fn patch(&self, now: Timestamp) -> Value {
        let mut parents = self.parents.clone();
        let conditions = parents.iter_mut().filter_map(|parent| parent.get_mut("conditions")?.as_array_mut()).flatten();
        for time in conditions.filter_map(|it| it.get_mut("lastTransitionTime")).filter(|time| time.is_null()) {
            *time = now.strftime("%FT%TZ").to_string().into();
        }
        json!({"metadata": {"resourceVersion": self.version}, "status": {"parents": parents}})
    }
}

/// `None` if the status already says this. The order of the list is nobody's, so it does not count.
pub(super) fn update(route: &Route, verdicts: &[Verdict<'_>]) -> Option<StatusUpdate> {
    let (written, others): (Vec<&Value>, _) =
        route.status.parents.iter().partition(|it| it["controllerName"] == CONTROLLER);
    let describe = |verdict: &Verdict<'_>| {
        let parent = json!(verdict.parent);
        let earlier = written.iter().find(|it| it["parentRef"] == parent).and_then(|it| it["conditions"].as_array());
        let condition = |r#type: &str, objection: &Option<Objection>| {
            let (status, reason, message) =
                objection.as_ref().map_or(("True", r#type, ""), |it| ("False", it.reason, &it.message));
            let same = earlier.into_iter().flatten().find(|it| it["type"] == r#type && it["status"] == status);
            json!({
                "type": r#type, "status": status, "reason": reason, "message": message,
                "observedGeneration": route.metadata.generation,
                "lastTransitionTime": same.map(|it| &it["lastTransitionTime"]),
            })
        };
        let conditions = [condition("Accepted", &verdict.refused), condition("ResolvedRefs", &verdict.unresolved)];
        json!({"parentRef": parent, "controllerName": CONTROLLER, "conditions": conditions})
    };
    let ours: Vec<Value> = verdicts.iter().map(describe).collect();
    let current = ours.len() == written.len() && ours.iter().all(|each| written.contains(&each));
    let parents = others.into_iter().cloned().chain(ours).collect();
    (!current).then(|| StatusUpdate { version: route.metadata.resource_version.clone(), parents })
}
