//! The names that references can lead to. It catches up when it is asked, so a write costs as much as has changed
//! since the last, however large the mesh is.

use std::{collections::BTreeMap, sync::Arc};

use ursa_model::{Dataplane, Key, Kind, Resource, Spec, Str, ZoneIngress, label};
use ursa_store::Snapshot;

use crate::controllers::tally::Tally;

#[derive(Default)]
pub(super) struct Directory {
    seen: BTreeMap<Kind, Snapshot>,
    /// Kind, mesh, display name and name.
    names: Tally<(Kind, Str, Str, Str)>,
    /// Mesh and service.
    tags: Tally<(Str, Str)>,
}

impl Directory {
    /// `now` may be older than the last one.
    pub fn follow(&mut self, kind: Kind, now: &Snapshot) {
        let before = self.seen.insert(kind, now.only(kind)).unwrap_or_default();
        for change in now.changes_of(kind, &before) {
            let sides = [&change.old, &change.new];
            if kind.is::<Dataplane>() || kind.is::<ZoneIngress>() {
                let [old, new] = sides.map(|side| side.as_deref().map(service_tags).unwrap_or_default());
                self.tags.replace(old, new);
            } else {
                let entry =
                    |it: &Arc<Resource>| (kind, it.key.mesh.clone(), it.display_name().clone(), it.key.name.clone());
                let [old, new] = sides.map(|side| side.iter().map(entry).collect());
                self.names.replace(old, new);
            }
        }
    }

    pub fn follow_tags(&mut self, now: &Snapshot) {
        self.follow(Dataplane::kind(), now);
        self.follow(ZoneIngress::kind(), now);
    }

    /// A mesh's resources of one kind with their display names, from the display name `first` on.
    pub fn names(&self, kind: Kind, mesh: &Str, first: &Str) -> impl Iterator<Item = (&Str, Key)> {
        let listed = self.names.starting_at((kind, mesh.clone(), first.clone(), Str::default()));
        let within = listed.take_while(move |entry| entry.0 == kind && entry.1 == *mesh);
        within.map(move |(_, mesh, shown, name)| (shown, Key::new(kind, mesh.clone(), name.clone())))
    }

    pub fn tags(&self, mesh: &Str) -> impl Iterator<Item = &Str> {
        let listed = self.tags.starting_at((mesh.clone(), Str::default()));
        listed.take_while(move |entry| entry.0 == *mesh).map(|(_, service)| service)
    }

    pub fn has_tag(&self, mesh: &Str, service: &Str) -> bool {
        self.tags.contains(&(mesh.clone(), service.clone()))
    }
}

fn service_tags(resource: &Resource) -> Vec<(Str, Str)> {
    let own = resource.spec::<Dataplane>().into_iter().flat_map(Dataplane::services);
    let offered = resource.spec::<ZoneIngress>().into_iter().flat_map(|ingress| &ingress.available_services);
    let offered = offered.filter_map(|it| Some((it.mesh.clone(), it.tags.get(label::SERVICE)?.clone())));
    own.map(|service| (resource.key.mesh.clone(), service.clone())).chain(offered).collect()
}
