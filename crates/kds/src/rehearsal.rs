//! A change on global that is not made, in the form that sync would give it in a zone.

use serde::{Deserialize, Serialize};
use ursa_model::{Key, Labels, Registry, Resource, Str, preview::Named};
use ursa_store::{Change, Snapshot};

use crate::{
    export::Direction,
    import,
    receiver::{Arrival, Batch},
};

/// The copies that zones would be sent, and those that they would lose.
#[derive(Default, Serialize, Deserialize)]
pub struct Rehearsal(Vec<Item>);

#[derive(Serialize, Deserialize)]
struct Item {
    kind: Str,
    mesh: Str,
    name: Str,
    labels: Labels,
    /// As JSON. `None` removes it.
    spec: Option<String>,
}

/// What a zone would make of a [`Rehearsal`].
pub struct Rehearsed {
    /// `None` deletes.
    pub writes: Vec<(Key, Option<Resource>)>,
    /// Each with its mesh, and the reason.
    pub refusals: Vec<(Str, Named, String)>,
}

impl Rehearsal {
    /// `snapshot` is global's. Fails with a sentence that says why.
    pub fn of(changes: &[Change], snapshot: &Snapshot) -> Result<Self, String> {
        let mut copies = Vec::new();
        for change in changes.iter().filter(|change| Direction::Down.carries(change.key().kind)) {
            let export = |side: Option<&Resource>| side.map_or(Ok(None), |it| Direction::Down.export(it, snapshot));
            let unsent = |error: &dyn std::error::Error| format!("{} cannot be synced: {error}", change.key());
            // What could not be exported before is in no zone.
            let old = export(change.old.as_deref()).unwrap_or_default();
            let new = export(change.new.as_deref()).map_err(|error| unsent(&error))?;
            let gone = old.filter(|old| new.as_ref().is_none_or(|new| new.key != old.key));
            let spec = new.as_ref().map(|new| new.spec.to_json()).transpose().map_err(|error| unsent(&error))?;
            for (resource, spec) in [(gone, None), (new, spec)] {
                copies.extend(resource.map(|Resource { key, labels, .. }| Item {
                    kind: key.kind.name.into(),
                    mesh: key.mesh,
                    name: key.name,
                    labels,
                    spec,
                }));
            }
        }
        Ok(Self(copies))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `snapshot` is the zone's. Fails with a sentence that says why.
    pub fn arrive(self, registry: &Registry, snapshot: &Snapshot) -> Result<Rehearsed, String> {
        let mut batch = Batch::default();
        for Item { kind, mesh, name, labels, spec } in self.0 {
            let kind = registry.by_name(&kind).ok_or_else(|| format!("its release does not know the type {kind}"))?;
            let key = Key::new(kind, mesh, name);
            let spec = spec.map(|json| (kind.codec.spec_from_json)(&json)).transpose();
            let spec = spec.map_err(|error| format!("it cannot read {key}: {error}"))?;
            let put = |spec| Arrival::Put(Box::new(Resource::from_body(key.clone(), spec).with_labels(labels)));
            let arrival = spec.map_or(Arrival::Removed, put);
            batch.arrivals.insert(key, arrival);
        }
        let import = import::plan(&Direction::Down, &batch, snapshot);
        let named = |(key, reason): (Key, String)| match batch.arrivals.get(&key)? {
            Arrival::Put(resource) => Some((key.mesh, Named::of(resource), reason)),
            _ => None,
        };
        Ok(Rehearsed {
            writes: import.commit.writes().map(|(key, resource)| (key.clone(), resource.cloned())).collect(),
            refusals: import.refusals.into_iter().filter_map(named).collect(),
        })
    }
}
