//! The resources that a controller has yet to see as it wants them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ursa_model::{Body, Dataplane, DataplaneInsight, Key, Resource, Spec, Timestamp, label};
use ursa_store::{Commit, Expect, Snapshot};

#[derive(Default)]
pub(super) struct Unsettled {
    keys: BTreeSet<Key>,
    later: BTreeMap<Timestamp, Vec<Key>>,
}

/// What a key should hold.
pub(super) enum Wanted {
    AsItIs,
    /// As it is, to be looked at again then.
    AsItIsUntil(Timestamp),
    This(Box<Resource>),
    Nothing,
}

impl From<Resource> for Wanted {
    fn from(resource: Resource) -> Self {
        Self::This(Box::new(resource))
    }
}

impl Unsettled {
    pub fn insert(&mut self, key: Key) {
        self.keys.insert(key);
    }

    pub fn extend(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.keys.extend(keys);
    }

    /// The writes that would settle them. A key stays until a snapshot shows that it needs none.
    pub fn settle(
        &mut self,
        now: &Snapshot,
        time: Timestamp,
        mut wanted: impl FnMut(&Key, Option<&Arc<Resource>>) -> Wanted,
    ) -> Commit {
        while let Some(due) = self.later.first_entry().filter(|due| *due.key() <= time) {
            self.keys.extend(due.remove());
        }
        let mut commit = Commit::new();
        self.keys.retain(|key| {
            let stored = now.get(key);
            match if now.is_unreadable(key) { Wanted::AsItIs } else { wanted(key, stored) } {
                Wanted::This(resource) if !stored.is_some_and(|stored| stored.same_content(&resource)) => {
                    commit.put_if(*resource, Expect::still(stored));
                    return true;
                }
                Wanted::Nothing if stored.is_some() => {
                    commit.delete_if(key.clone(), Expect::still(stored));
                    return true;
                }
                Wanted::AsItIsUntil(due) => self.later.entry(due).or_default().push(key.clone()),
                _ => {}
            }
            false
        });
        commit
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.later.keys().next().copied()
    }
}

/// A copy with its status edited, if it is an `S`.
pub(super) fn with_status<S: Spec>(resource: Resource, edit: impl FnOnce(&mut S::Status)) -> Resource {
    if !resource.key.kind.is::<S>() {
        return resource;
    }
    let stored = resource.status::<S>().cloned().unwrap_or_default();
    let mut status = stored.clone();
    edit(&mut status);
    if status == stored { resource } else { Resource { status: Some(Body::new(status)), ..resource } }
}

/// Whether it was written in this zone. A copy from elsewhere always arrives through global.
pub(super) fn is_local(resource: &Resource) -> bool {
    !resource.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL)
}

/// The Dataplanes that changed, or whose insights did.
pub(super) fn changed_proxies(before: &Snapshot, now: &Snapshot) -> BTreeSet<Key> {
    let changes = now.changes_of(Dataplane::kind(), before).chain(now.changes_of(DataplaneInsight::kind(), before));
    changes.map(|change| Key { kind: Dataplane::kind(), ..change.key().clone() }).collect()
}
