//! The latest batches that were translated, for a store on which each instance counts revisions by itself.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
};

use ursa_model::Key;
use ursa_store::{Change, journal::Trace};

const BATCHES_KEPT: usize = 1024;

#[derive(Default)]
pub(super) struct Batches(VecDeque<Batch>);

struct Batch {
    revisions: Range<u64>,
    /// Each key, with the versions that it left behind.
    writes: Vec<(Key, Range<u64>)>,
}

impl Batches {
    pub fn record(&mut self, revisions: Range<u64>, changes: &[Change]) {
        let write = |change: &Change| {
            let (old, new) = (change.old.as_ref(), change.new.as_ref());
            (change.key().clone(), old.map_or(0, |old| old.version)..new.map_or(u64::MAX, |new| new.version))
        };
        let writes: Vec<_> = changes.iter().filter(|change| Trace::counts(change.key())).map(write).collect();
        if !writes.is_empty() {
            self.0.drain(..self.0.len().saturating_sub(BATCHES_KEPT));
            self.0.push_back(Batch { revisions, writes });
        }
    }

    /// This instance's revisions that may have brought `writes`, all of which it has applied by `latest`.
    pub fn locate(&self, writes: &[(Key, u64)], latest: u64) -> Vec<Range<u64>> {
        let mut sought: HashMap<&Key, Vec<(u64, bool)>> = HashMap::new();
        writes.iter().for_each(|(key, replaced)| sought.entry(key).or_default().push((*replaced, false)));
        let mut revisions = Vec::new();
        for batch in &self.0 {
            for (key, versions) in &batch.writes {
                for (_, found) in sought.get_mut(key).into_iter().flatten().filter(|(it, _)| versions.contains(it)) {
                    *found = true;
                    revisions.push(batch.revisions.clone());
                }
            }
        }
        if sought.values().flatten().any(|(_, found)| !found) {
            revisions.push(0..self.0.front().map_or(latest + 1, |oldest| oldest.revisions.start));
        }
        revisions.dedup();
        revisions
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use ursa_model::{Mesh, Resource};

    use super::*;

    #[test]
    fn a_write_is_found_by_the_version_that_it_replaced() {
        let key = Key::global::<Mesh>("demo");
        let at = |version| Some(Arc::new(Resource { version, ..Resource::new("", "demo", Mesh::default()) }));
        let mut batches = Batches::default();
        batches.record(5..6, &[Change::new(key.clone(), at(100), at(300))]);
        batches.record(6..9, &[Change::new(key.clone(), at(300), None)]);
        let located = [200, 300, 50].map(|replaced| batches.locate(&[(key.clone(), replaced)], 8).pop());
        assert_eq!(located, [Some(5..6), Some(6..9), Some(0..5)]);
    }
}
