//! Which resources a change wrote. It may alter nothing for a proxy, as when it is undone before it is translated, and
//! yet not be in force there, because the proxy still lacks an earlier change to the same resource.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};
use ursa_model::Key;
use ursa_store::{Change, Snapshot, journal::Trace};
use xxhash_rust::xxh3::Xxh3Default;

const BATCHES_KEPT: usize = 1024;

/// Some resources, by short hashes that are the same on global and in a zone. They are sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<u32>")]
pub struct Written(Arc<[u32]>);

impl From<Vec<u32>> for Written {
    fn from(mut hashes: Vec<u32>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.into())
    }
}

impl Written {
    pub fn of_keys<'a>(keys: impl Iterator<Item = &'a Key>, now: &Snapshot) -> Self {
        keys.map(|key| hash(key, now.get(key).map_or(&key.name, |it| it.display_name()))).collect::<Vec<_>>().into()
    }

    /// Those whose spec or labels are no longer the same.
    pub fn of_changes(changes: &[Change]) -> Self {
        let is_altered = |change: &&Change| {
            let sides = change.old.as_ref().zip(change.new.as_ref());
            Trace::counts(change.key())
                && sides.is_none_or(|(old, new)| old.spec != new.spec || old.labels != new.labels)
        };
        let altered = changes.iter().filter(is_altered).filter_map(|change| change.sides().next());
        altered.map(|it| hash(&it.key, it.display_name())).collect::<Vec<_>>().into()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        [&self.0[..], &other.0[..]].concat().into()
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|hash| self.0.binary_search(hash).is_ok())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.len() < other.len() { (self, other) } else { (other, self) };
        few.0.iter().any(|hash| many.0.binary_search(hash).is_ok())
    }
}

fn hash(key: &Key, display_name: &str) -> u32 {
    let mut hasher = Xxh3Default::new();
    for part in [key.kind.name, "\0", &key.mesh, "\0", display_name] {
        hasher.update(part.as_bytes());
    }
    hasher.digest() as u32
}

/// What the latest batches altered.
#[derive(Default)]
pub(super) struct Sightings(VecDeque<(Range<u64>, Written)>);

impl Sightings {
    pub fn record(&mut self, revisions: Range<u64>, written: Written) {
        if !written.is_empty() {
            self.0.drain(..self.0.len().saturating_sub(BATCHES_KEPT));
            self.0.push_back((revisions, written));
        }
    }

    /// Those of `written` that translation is not known to have seen change in `commits`.
    pub fn unseen(&self, written: &Written, commits: &Trace) -> Written {
        let mut unseen = written.0.to_vec();
        for (_, seen) in self.0.iter().filter(|(revisions, _)| commits.overlaps(revisions)) {
            unseen.retain(|hash| seen.0.binary_search(hash).is_err());
        }
        unseen.into()
    }
}
