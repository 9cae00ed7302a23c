//! Warns of a reference that leads nowhere. It is no error, as its target may come later.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use ursa_model::{
    Check, Dataplane, Labels, MeshMultiZoneService, MeshService, Resource, Spec, Str, ZoneIngress, label,
    service::section_name, syntax,
};
use ursa_translate::world::has_labels;

use super::plan::Future;

/// The fields that hold references, or lists of them.
const FIELDS: [&str; 4] = ["targetRef", "backendRef", "backendRefs", "refs"];
const BY_TAG: [&str; 2] = ["MeshService", "MeshServiceSubset"];

/// What all forms of reference share. Specs are read as JSON, since this crate knows no policy.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    kind: Str,
    name: Str,
    labels: Labels,
    section_name: Str,
    port: u32,
}

/// What exists of one kind in one mesh.
#[derive(Default)]
struct Known<'a> {
    by_name: BTreeMap<&'a Str, Vec<&'a Resource>>,
    tags: BTreeSet<&'a Str>,
}

/// Each kind is gathered when it is first needed.
pub(super) struct References<'a> {
    future: &'a Future<'a>,
    known: BTreeMap<(Str, Str), Known<'a>>,
}

impl<'a> References<'a> {
    pub fn new(future: &'a Future<'a>) -> Self {
        Self { future, known: BTreeMap::new() }
    }

    pub fn warn_of_unknown(&mut self, resource: &Resource, check: &mut Check<'_>) {
        let (kind, mesh) = (resource.key.kind, &resource.key.mesh);
        match (kind.policy.is_some() || kind.is::<Dataplane>()).then(|| resource.spec.to_value()) {
            Some(Ok(spec)) if kind.policy.is_some() => self.search(mesh, &spec, false, &mut check.field("spec")),
            Some(Ok(spec)) => self.search(mesh, &spec, false, check),
            _ => {}
        }
    }

    fn search(&mut self, mesh: &Str, value: &Value, is_reference: bool, check: &mut Check<'_>) {
        match value {
            Value::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.search(mesh, item, is_reference, &mut check.index(index)));
            }
            _ if is_reference => self.follow(mesh, &Reference::deserialize(value).unwrap_or_default(), check),
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.search(mesh, value, FIELDS.contains(&name.as_str()), &mut check.field(name));
                }
            }
            _ => {}
        }
    }

    fn follow(&mut self, mesh: &Str, reference: &Reference, check: &mut Check<'_>) {
        let Reference { kind, name, labels, section_name, port } = reference;
        // Proxies come and go, so a policy for one that is absent is nothing unusual.
        let names_a_resource =
            self.future.registry.by_name(kind).is_some() && !["Mesh", "Dataplane"].contains(&&**kind);
        if !(names_a_resource || BY_TAG.contains(&&**kind)) || name.is_empty() && labels.is_empty() {
            return;
        }
        let known = self.known.entry((mesh.clone(), kind.clone())).or_insert_with(|| gather(self.future, mesh, kind));
        let found: Vec<&Resource> = match labels.is_empty() {
            true => known.by_name.get(name).cloned().unwrap_or_default(),
            false => known.by_name.values().flatten().copied().filter(|each| has_labels(each, labels)).collect(),
        };
        let (field, section) = if section_name.is_empty() {
            ("port", port.to_string())
        } else {
            ("sectionName", section_name.to_string())
        };
        if found.is_empty() && !labels.is_empty() {
            check.field("labels").warn(format!("no {kind} with these labels is known yet"));
        } else if found.is_empty() && !known.tags.contains(name) {
            let names = known.by_name.keys().chain(&known.tags).take(1000).map(|name| name.as_str());
            let hint = syntax::nearest(name, names).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
            check.field("name").warn(format!("no service or route named {name:?} is known yet{hint}"));
        } else if section != "0" && !found.is_empty() && found.iter().all(|service| lacks_port(service, &section)) {
            check.field(field).warn(format!("the {kind} has no port {section}"));
        }
    }
}

fn lacks_port(service: &Resource, wanted: &str) -> bool {
    let is_other = |name: &Option<Str>, port| section_name(name.as_ref(), port) != wanted && wanted.parse() != Ok(port);
    service.spec::<MeshService>().is_some_and(|it| it.ports.iter().all(|port| is_other(&port.name, port.port)))
        || service
            .spec::<MeshMultiZoneService>()
            .is_some_and(|it| it.ports.iter().all(|port| is_other(&port.name, port.port)))
}

fn gather<'a>(future: &Future<'a>, mesh: &str, kind: &str) -> Known<'a> {
    let snapshot = future.snapshot;
    let stored = future.registry.by_name(kind).into_iter().flat_map(|kind| snapshot.list_in(kind, mesh));
    let proxies = snapshot.list_in(Dataplane::kind(), mesh).chain(snapshot.list(ZoneIngress::kind()));
    let by_tag = BY_TAG.contains(&kind);
    let requested = future.requested.values().copied().filter(|resource| resource.key.mesh == mesh);
    let mut known = Known::default();
    for resource in stored.chain(proxies.take_while(|_| by_tag)).map(AsRef::as_ref).chain(requested) {
        if resource.key.kind.name == kind {
            known.by_name.entry(resource.display_name()).or_default().push(resource);
        } else if let Some(dataplane) = resource.spec::<Dataplane>().filter(|_| by_tag) {
            known.tags.extend(dataplane.services());
        } else if let Some(ingress) = resource.spec::<ZoneIngress>() {
            let remote = ingress.available_services.iter().filter(|service| service.mesh == mesh);
            known.tags.extend(remote.filter_map(|service| service.tags.get(label::SERVICE)));
        }
    }
    known
}
