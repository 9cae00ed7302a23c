//! Says on each MeshOpenTelemetryBackend whether a policy uses it, and on each policy whether its backends exist.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use ursa_model::{Key, Labels, MeshOpenTelemetryBackend, Resource, Spec, Str, Timestamp, common::Condition};
use ursa_store::{Commit, Snapshot};
use ursa_translate::world::has_labels;

use super::{
    runner::Controller,
    unsettled::{Unsettled, Wanted, with_status},
};

#[derive(Default)]
pub(super) struct Telemetry {
    /// The labels by which each policy names backends, by mesh. The policies that report on it are those with a status.
    references: BTreeMap<Str, BTreeMap<Key, Vec<Labels>>>,
    unsettled: Unsettled,
}

impl Controller for Telemetry {
    const NAME: &str = "telemetry backends";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        let mut meshes = BTreeSet::new();
        let reporting = now.kinds().filter(|kind| kind.policy.is_some() && (kind.codec.has_status)());
        for change in reporting.flat_map(|kind| now.changes_of(kind, before)) {
            let (key, mut new) = (change.key(), Vec::new());
            change
                .new
                .iter()
                .filter_map(|policy| policy.spec.to_value().ok())
                .for_each(|spec| collect(&spec, &mut new));
            let policies = self.references.entry(key.mesh.clone()).or_default();
            if policies.remove(key).unwrap_or_default() != new {
                meshes.insert(key.mesh.clone());
            }
            policies.extend((!new.is_empty()).then(|| (key.clone(), new)));
            self.unsettled.insert(key.clone());
        }
        for change in now.changes_of(MeshOpenTelemetryBackend::kind(), before) {
            let mesh = &change.key().mesh;
            meshes.insert(mesh.clone());
            self.unsettled.extend(self.references.get(mesh).into_iter().flat_map(BTreeMap::keys).cloned());
        }
        for mesh in meshes {
            self.unsettled.extend(now.list_in(MeshOpenTelemetryBackend::kind(), &mesh).map(|it| it.key.clone()));
        }
        self.references.retain(|_, policies| !policies.is_empty());

        self.unsettled.settle(now, time, |key, stored| {
            let (Some(stored), policies) = (stored, self.references.get(&key.mesh)) else { return Wanted::AsItIs };
            let resolve = |labels: &Labels| {
                let backends = now.list_in(MeshOpenTelemetryBackend::kind(), &key.mesh);
                backends.filter(|it| has_labels(it, labels)).min_by_key(|it| it.created).map(|it| &it.key)
            };
            if key.kind.is::<MeshOpenTelemetryBackend>() {
                let references = policies.into_iter().flat_map(BTreeMap::values).flatten();
                return with_use((**stored).clone(), references.filter(|it| resolve(it) == Some(key)).count()).into();
            }
            let references = policies.and_then(|policies| policies.get(key)).into_iter().flatten();
            with_resolution((**stored).clone(), &references.filter(|it| resolve(it).is_none()).collect()).into()
        })
    }
}

/// Specs are read as JSON, since this crate knows no policy.
fn collect(value: &Value, references: &mut Vec<Labels>) {
    if let Some(labels) = value.pointer("/openTelemetry/backendRef/labels") {
        references.extend(serde_json::from_value::<Labels>(labels.clone()));
    }
    let children =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    children.for_each(|child| collect(child, references));
}

fn with_use(backend: Resource, uses: usize) -> Resource {
    let (reason, message) = match uses {
        0 => ("NotReferenced", "no policy sends anything here".to_owned()),
        _ => ("Referenced", format!("policies' backends that lead here: {uses}")),
    };
    let condition = Condition::new("ReferencedByPolicies", uses > 0, reason, message);
    with_status::<MeshOpenTelemetryBackend>(backend, |status| status.conditions = vec![condition])
}

fn with_resolution(policy: Resource, unresolved: &BTreeSet<&Labels>) -> Resource {
    let (reason, message) = match unresolved.is_empty() {
        true => ("AllBackendRefsResolved", "every MeshOpenTelemetryBackend that it names exists".to_owned()),
        false => {
            let listed: Vec<_> = unresolved.iter().map(|labels| format!("{labels:?}")).collect();
            ("UnresolvedBackendRefs", format!("no MeshOpenTelemetryBackend has the labels {}", listed.join(" or ")))
        }
    };
    let status = json!({"conditions": [Condition::new("BackendRefsResolved", unresolved.is_empty(), reason, message)]});
    Resource { status: (policy.key.kind.codec.status_from_json)(&status.to_string()).ok(), ..policy }
}

#[cfg(test)]
mod tests {
    use ursa_model::{Descriptor, PolicyShape, records, telemetry_backend::MeshOpenTelemetryBackendStatus};

    use super::*;
    use crate::controllers::tests::{Bench, resource};

    records! {
        pub struct Logs {
            pub backends: Value,
        }
    }

    impl Spec for Logs {
        type Status = MeshOpenTelemetryBackendStatus;

        const DESCRIPTOR: &'static Descriptor = &Descriptor {
            policy: Some(PolicyShape { to: false, from: false, rules: false, from_as_rules: false }),
            ..Descriptor::of::<Self>("Logs", "logs", "")
        };
    }

    #[test]
    fn a_policy_and_its_backend_say_whether_they_have_found_each_other() {
        let backends = json!({"backends": [{"openTelemetry": {"backendRef": {"labels": {"team": "red"}}}}]});
        let backend = |team| resource::<MeshOpenTelemetryBackend>("m", "a", json!({})).with_labels([("team", team)]);
        let mut bench = Bench::new(Telemetry::default());
        let mut reasons_after = |change: &mut Commit| {
            bench.settle(change);
            let statuses = bench.now.iter().filter_map(|each| each.status::<Logs>());
            statuses.map(|status| status.conditions[0].reason.clone()).collect::<Vec<_>>()
        };
        let start = reasons_after(Commit::new().put(resource::<Logs>("m", "a", backends)).put(backend("blue")));
        assert_eq!(start, ["UnresolvedBackendRefs", "NotReferenced"]);
        assert_eq!(reasons_after(Commit::new().put(backend("red"))), ["AllBackendRefsResolved", "Referenced"]);
        assert_eq!(reasons_after(Commit::new().delete(Key::of::<Logs>("m", "a"))), ["NotReferenced"]);
    }
}
