//! Turns a batch into a commit. Each side changes and prunes only what the other owns.

use std::sync::Arc;

use ursa_model::{Config, Dataplane, Key, Labels, Mesh, Resource, Str, Zone, ZoneEgress, ZoneIngress, label};
use ursa_store::{Commit, Expect, Snapshot};

use crate::{
    export::{Direction, edit, home_zone},
    names::hashed_name,
    receiver::{Arrival, Batch},
};

#[derive(Default)]
pub(crate) struct Import {
    pub commit: Commit,
    pub refusals: Vec<(Key, String)>,
    /// Refused only because something else has their name. They can be applied once it is gone.
    pub blocked: Vec<Resource>,
    /// Refused by the store itself.
    pub left_out: Vec<(Key, Arrival)>,
}

pub(crate) fn plan(direction: &Direction, batch: &Batch, snapshot: &Snapshot) -> Import {
    let mut import = Import::default();
    let mut doomed: Vec<&Arc<Resource>> = Vec::new();
    for (key, arrival) in &batch.arrivals {
        let stored = snapshot.get(key);
        match arrival {
            Arrival::Removed => doomed.extend(stored),
            Arrival::Refused(reason) => import.refusals.push((key.clone(), reason.clone())),
            Arrival::Put(sent) => import.put(direction, sent, stored, snapshot),
        }
    }
    for &kind in &batch.whole {
        let unlisted = |stored: &&Arc<Resource>| !batch.arrivals.contains_key(&stored.key);
        match direction {
            Direction::Down => doomed.extend(snapshot.list(kind).filter(unlisted)),
            Direction::Up(zone) => {
                let owned = snapshot.owned_by(&Key::global::<Zone>(zone.clone())).filter(|key| key.kind == kind);
                doomed.extend(owned.filter_map(|key| snapshot.get(key)).filter(unlisted));
            }
        }
    }
    for stored in doomed.into_iter().filter(|it| is_copy(direction, it) && !snapshot.is_unreadable(&it.key)) {
        import.commit.delete_if(stored.key.clone(), Expect::Version(stored.version));
    }
    import
}

impl Import {
    fn put(&mut self, direction: &Direction, sent: &Resource, stored: Option<&Arc<Resource>>, snapshot: &Snapshot) {
        let key = &sent.key;
        if snapshot.is_unreadable(key) {
            return self.refusals.push((key.clone(), "the stored copy cannot be read".to_owned()));
        }
        if stored.is_some_and(|stored| !is_copy(direction, stored) && !gives_way(direction, stored, sent)) {
            self.blocked.push(sent.clone());
            return self.refusals.push((key.clone(), "a resource of another origin has this name".to_owned()));
        }
        let copy = match direction {
            Direction::Down => Resource {
                labels: sent.labels.with(label::ORIGIN, label::ORIGIN_GLOBAL),
                status: stored.and_then(|stored| stored.status.clone()),
                ..sent.clone()
            },
            Direction::Up(zone) => pinned(sent.clone(), zone),
        };
        if !stored.is_some_and(|stored| stored.same_content(&copy)) {
            self.commit.put_if(copy, Expect::still(stored));
        }
    }
}

pub(crate) fn is_copy(direction: &Direction, stored: &Resource) -> bool {
    match direction {
        Direction::Down => stored.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL),
        Direction::Up(zone) => home_zone(stored) == Some(zone),
    }
}

/// A zone that ran alone before it joined gives up its meshes and cluster id, and whatever global has the same of.
/// And a zone cannot shut another out by taking the names that its copies are due.
fn gives_way(direction: &Direction, stored: &Resource, sent: &Resource) -> bool {
    let kind = stored.key.kind;
    match direction {
        Direction::Down => kind.is::<Mesh>() || kind.is::<Config>() || stored.spec == sent.spec,
        Direction::Up(zone) => {
            is_named_for(sent, zone) && home_zone(stored).is_some_and(|it| !is_named_for(stored, it))
        }
    }
}

fn is_named_for(copy: &Resource, zone: &str) -> bool {
    copy.key.name == hashed_name(&copy.key.mesh, copy.display_name(), zone, &copy.labels.value(label::NAMESPACE))
}

/// Whatever a zone sends is attributed to that zone.
fn pinned(mut resource: Resource, zone: &Str) -> Resource {
    let pin = |tags: &mut Labels| {
        if tags.get(label::ZONE).is_some_and(|named| named != zone) {
            tags.insert(label::ZONE, zone.clone());
        }
    };
    edit(&mut resource, |egress: &mut ZoneEgress| egress.zone = zone.clone());
    edit(&mut resource, |ingress: &mut ZoneIngress| {
        ingress.zone = zone.clone();
        ingress.available_services.iter_mut().for_each(|service| pin(&mut service.tags));
    });
    edit(&mut resource, |Dataplane { networking, .. }: &mut Dataplane| {
        networking.inbound.iter_mut().for_each(|inbound| pin(&mut inbound.tags));
        networking.gateway.iter_mut().for_each(|gateway| pin(&mut gateway.tags));
    });
    let labels = resource.labels.with(label::ORIGIN, label::ORIGIN_ZONE).with(label::ZONE, zone.clone());
    resource.with_labels(labels).with_owner(Key::global::<Zone>(zone.clone()))
}
