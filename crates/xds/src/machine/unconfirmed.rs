//! The resources whose latest change a client has not accepted.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use smol_str::SmolStr;

use super::subscription::Change;

#[derive(Clone, Default)]
pub struct Delivery {
    pub serial: u64,
    pub epoch: u64,
    pub rejected: bool,
    /// Set if the client had no copy before.
    pub new_until: Option<Instant>,
    /// Where the versions that the client may still be using send traffic.
    pub clusters: BTreeSet<SmolStr>,
}

/// Sorted by name. After a mesh-wide change every stream has all its clusters here at once, so an entry is kept small:
/// those of one response share their [`Delivery`] until they differ.
#[derive(Default)]
pub struct Unconfirmed(Vec<(SmolStr, Arc<Delivery>)>);

impl Unconfirmed {
    /// Notes that `changes` went out in response `serial`.
    pub fn record(&mut self, changes: &[Change], serial: u64, epoch: u64, deadline: Instant) {
        let changed = Arc::new(Delivery { serial, epoch, ..Delivery::default() });
        let added = Arc::new(Delivery { serial, epoch, new_until: Some(deadline), ..Delivery::default() });
        let mut fresh = Vec::with_capacity(changes.len());
        for Change { name, old, .. } in changes {
            if let Some(delivery) = self.get_mut(name) {
                (delivery.serial, delivery.epoch, delivery.rejected) = (serial, epoch, false);
                match old {
                    Some(old) => delivery.clusters.extend(old.clusters().iter().cloned()),
                    None => delivery.new_until = Some(deadline),
                }
                continue;
            }
            let delivery = match old.as_ref().map(|old| old.clusters()) {
                None => added.clone(),
                Some([]) => changed.clone(),
                Some(used) => Arc::new(Delivery { clusters: used.iter().cloned().collect(), ..(*changed).clone() }),
            };
            fresh.push((name.clone(), delivery));
        }
        self.0.reserve_exact(fresh.len());
        self.0.append(&mut fresh);
        self.0.sort_by(|(a, _), (b, _)| a.cmp(b));
    }

    /// Marks what went out in response `serial`, or before it, as refused.
    pub fn reject(&mut self, serial: u64) {
        for (_, delivery) in self.0.iter_mut().filter(|(_, each)| each.serial <= serial && !each.rejected) {
            Arc::make_mut(delivery).rejected = true;
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&SmolStr, &Delivery) -> bool) {
        self.0.retain(|(name, delivery)| keep(name, delivery));
        self.0.shrink_to_fit();
    }

    pub fn get(&self, name: &str) -> Option<&Delivery> {
        self.0.get(self.position(name)?).map(|(_, delivery)| &**delivery)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Delivery> {
        let position = self.position(name)?;
        self.0.get_mut(position).map(|(_, delivery)| Arc::make_mut(delivery))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SmolStr, &Delivery)> {
        self.0.iter().map(|(name, delivery)| (name, &**delivery))
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &SmolStr> {
        self.0.iter().map(|(name, _)| name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.binary_search_by(|(each, _)| each.as_str().cmp(name)).ok()
    }
}
