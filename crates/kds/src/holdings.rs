//! What one stream has put in the store, and what it could not.
//!
//! A sender resends only what changes on its side. So the receiver compares its copies with this record now and then,
//! and starts a new stream if anything else has changed them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use ursa_model::{Key, Kind, Resource, Zone, zone::Unsynced};
use ursa_store::Snapshot;

use crate::{
    MAX_UNSYNCED,
    export::Direction,
    import::is_copy,
    names::unsynced,
    receiver::{Arrival, Batch},
};

pub(crate) struct Holdings {
    direction: Direction,
    kinds: Vec<Kind>,
    /// As each was stored. They share their memory with the store.
    copies: HashMap<Key, Arc<Resource>>,
    faults: BTreeMap<Key, Unsynced>,
}

impl Holdings {
    pub fn new(direction: Direction, kinds: &[Kind], now: &Snapshot) -> Self {
        let mut this = Self { direction, kinds: kinds.to_vec(), copies: HashMap::new(), faults: BTreeMap::new() };
        this.copies = this.stored(now).map(|copy| (copy.key.clone(), copy.clone())).collect();
        this
    }

    /// `after` is the store once `batch` has been applied, less its `refusals`.
    pub fn record(&mut self, batch: &Batch, refusals: &[(Key, String)], after: &Snapshot) {
        if !batch.whole.is_empty() {
            self.copies.retain(|key, _| !batch.whole.contains(&key.kind));
        }
        for key in batch.arrivals.keys() {
            self.faults.remove(key);
            match after.get(key).filter(|stored| is_copy(&self.direction, stored)) {
                Some(copy) => self.copies.insert(key.clone(), copy.clone()),
                None => self.copies.remove(key),
            };
        }
        let trimmed = batch.trimmed.iter().filter(|(key, _)| matches!(batch.arrivals.get(key), Some(Arrival::Put(_))));
        for (key, reason) in trimmed.chain(refusals.iter().map(|(key, reason)| (key, reason))) {
            self.faults.insert(key.clone(), unsynced(key, reason));
        }
    }

    pub fn faults(&self) -> &BTreeMap<Key, Unsynced> {
        &self.faults
    }

    pub fn unsynced(&self) -> Vec<Unsynced> {
        self.faults.values().take(MAX_UNSYNCED).cloned().collect()
    }

    /// A copy that something other than the stream has made, changed or deleted. A status is not the stream's to keep.
    pub fn drift(&self, now: &Snapshot) -> Option<Key> {
        let same =
            |a: &Arc<Resource>, b: &Arc<Resource>| Arc::ptr_eq(a, b) || (a.labels == b.labels && a.spec == b.spec);
        let altered = self.copies.iter().find(|(key, held)| !now.get(key).is_some_and(|stored| same(held, stored)));
        let stray = || self.stored(now).map(|copy| &copy.key).find(|key| !self.copies.contains_key(key));
        altered.map(|(key, _)| key).or_else(stray).cloned()
    }

    fn stored<'a>(&'a self, now: &'a Snapshot) -> impl Iterator<Item = &'a Arc<Resource>> {
        let candidates: Vec<_> = match &self.direction {
            Direction::Down => self.kinds.iter().flat_map(|&kind| now.list(kind)).collect(),
            Direction::Up(zone) => {
                now.owned_by(&Key::global::<Zone>(zone.clone())).filter_map(|key| now.get(key)).collect()
            }
        };
        candidates.into_iter().filter(|it| {
            self.kinds.contains(&it.key.kind) && is_copy(&self.direction, it) && !now.is_unreadable(&it.key)
        })
    }
}
