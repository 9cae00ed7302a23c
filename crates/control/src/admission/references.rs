//! Warns of a reference that leads nowhere. It is no error, as its target may come later.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use ursa_model::{
    Check, Dataplane, Labels, MeshMultiZoneService, MeshService, Resource, Str, label, service::section_name, syntax,
};
use ursa_translate::world::has_labels;

use super::{directory::Directory, plan::Future};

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

/// What the request itself brings of one kind to one mesh.
#[derive(Default)]
struct Requested<'a> {
    by_name: BTreeMap<&'a Str, Vec<&'a Resource>>,
    tags: BTreeSet<&'a Str>,
}

pub(super) struct References<'a> {
    future: &'a Future<'a>,
    directory: &'a Mutex<Directory>,
    /// Each kind is gathered when it is first needed.
    requested: BTreeMap<(Str, Str), Requested<'a>>,
}

impl<'a> References<'a> {
    pub fn new(future: &'a Future<'a>, directory: &'a Mutex<Directory>) -> Self {
        Self { future, directory, requested: BTreeMap::new() }
    }

    pub fn warn_of_unknown(&mut self, resource: &Resource, check: &mut Check<'_>) {
        let (kind, mesh) = (resource.key.kind, &resource.key.mesh);
        let may_refer = kind.policy.is_some() || resource.spec().is_some_and(has_references);
        match may_refer.then(|| resource.spec.to_value()) {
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
        let stored_kind = self.future.registry.by_name(kind).filter(|_| !["Mesh", "Dataplane"].contains(&&**kind));
        let (by_tag, snapshot) = (BY_TAG.contains(&&**kind), self.future.snapshot);
        if !(stored_kind.is_some() || by_tag) || name.is_empty() && labels.is_empty() {
            return;
        }
        let requested =
            &*self.requested.entry((mesh.clone(), kind.clone())).or_insert_with(|| gather(self.future, mesh, kind));
        let mut directory = self.directory.lock();
        stored_kind.into_iter().for_each(|kind| directory.follow(kind, snapshot));
        if by_tag {
            directory.follow_tags(snapshot);
        }

        let (wanted, start) =
            (if labels.is_empty() { Some(name) } else { labels.get(label::DISPLAY_NAME) }, Str::default());
        let stored = stored_kind.into_iter().flat_map(|kind| directory.names(kind, mesh, wanted.unwrap_or(&start)));
        let stored = stored.take_while(|(shown, _)| wanted.is_none_or(|wanted| wanted == *shown));
        let mut found: Vec<&Resource> = stored.filter_map(|(_, key)| Some(&**snapshot.get(&key)?)).collect();
        match wanted {
            Some(wanted) => found.extend(requested.by_name.get(wanted).into_iter().flatten()),
            None => found.extend(requested.by_name.values().flatten()),
        }
        found.retain(|each| has_labels(each, labels));
        let (field, section) = if section_name.is_empty() {
            ("port", port.to_string())
        } else {
            ("sectionName", section_name.to_string())
        };
        if found.is_empty() && !labels.is_empty() {
            check.field("labels").warn(format!("no {kind} with these labels is known yet"));
        } else if found.is_empty() && !requested.tags.contains(name) && !(by_tag && directory.has_tag(mesh, name)) {
            let stored = stored_kind.into_iter().flat_map(|kind| directory.names(kind, mesh, &start));
            let stored = stored.map(|(shown, _)| shown).chain(directory.tags(mesh).take_while(|_| by_tag));
            let names = requested.by_name.keys().chain(&requested.tags).copied().chain(stored);
            let names = names.take(1000).map(Str::as_str);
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

fn has_references(dataplane: &Dataplane) -> bool {
    let networking = &dataplane.networking;
    networking.outbound.iter().any(|outbound| outbound.backend_ref.is_some())
        || networking.transparent_proxying.iter().any(|proxying| proxying.reachable_backends.is_some())
}

fn gather<'a>(future: &Future<'a>, mesh: &str, kind: &str) -> Requested<'a> {
    let mut requested = Requested::default();
    for &resource in future.requested.values().filter(|resource| resource.key.mesh == mesh) {
        if resource.key.kind.name == kind {
            requested.by_name.entry(resource.display_name()).or_default().push(resource);
        } else if let Some(dataplane) = resource.spec::<Dataplane>().filter(|_| BY_TAG.contains(&kind)) {
            requested.tags.extend(dataplane.services());
        }
    }
    requested
}
