//! Warns of a `to` entry that names nothing. It is no error, as the destination may come later.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use ursa_model::{Check, Dataplane, Resource, Spec, Str, TargetKind, TargetRef, ZoneIngress, label, syntax};

use super::plan::Future;

/// The part that all policies with a `to` section share.
#[derive(Deserialize)]
struct Outbound {
    #[serde(default)]
    to: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    target_ref: TargetRef,
}

/// The names that exist, by mesh and kind. Each set is gathered when it is first needed.
pub(super) struct Destinations<'a> {
    future: &'a Future<'a>,
    names: BTreeMap<(Str, TargetKind), BTreeSet<Str>>,
}

impl<'a> Destinations<'a> {
    pub fn new(future: &'a Future<'a>) -> Self {
        Self { future, names: BTreeMap::new() }
    }

    pub fn warn_of_unknown(&mut self, policy: &Resource, check: &mut Check<'_>) {
        let spec = policy.key.kind.policy.filter(|shape| shape.to).and_then(|_| policy.spec.to_json().ok());
        let Some(Outbound { to }) = spec.and_then(|spec| serde_json::from_str(&spec).ok()) else { return };
        let mesh = &policy.key.mesh;
        check.field("spec").each("to", to, |entry, check| {
            let TargetRef { kind, name: Some(name), .. } = entry.target_ref else { return };
            let names = self.names.entry((mesh.clone(), kind)).or_insert_with(|| gather(self.future, mesh, kind));
            if !names.contains(&name) {
                let meant = syntax::nearest(&name, names.iter().take(1000).map(Str::as_str));
                let hint = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
                check.field("targetRef.name").warn(format!("no service or route named {name:?} is known yet{hint}"));
            }
        });
    }
}

fn gather(future: &Future<'_>, mesh: &str, target: TargetKind) -> BTreeSet<Str> {
    let target_name = target.to_string();
    let stored = future.registry.by_name(&target_name).into_iter().flat_map(|kind| future.snapshot.list_in(kind, mesh));
    let proxies = future.snapshot.list_in(Dataplane::kind(), mesh).chain(future.snapshot.list(ZoneIngress::kind()));
    let by_tag = target == TargetKind::MeshService;
    let requested = future.requested.values().copied().filter(|resource| resource.key.mesh == mesh);

    let mut names = BTreeSet::new();
    for resource in stored.chain(proxies.take_while(|_| by_tag)).map(AsRef::as_ref).chain(requested) {
        if resource.key.kind.name == target_name {
            names.insert(resource.display_name().clone());
        } else if let Some(dataplane) = resource.spec::<Dataplane>().filter(|_| by_tag) {
            names.extend(dataplane.services().cloned());
        } else if let Some(ingress) = resource.spec::<ZoneIngress>() {
            let remote = ingress.available_services.iter().filter(|service| service.mesh == mesh);
            names.extend(remote.filter_map(|service| service.tags.get(label::SERVICE)).cloned());
        }
    }
    names
}
