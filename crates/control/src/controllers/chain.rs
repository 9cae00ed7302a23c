//! Runs controllers that build on each other as one, so that nobody sees a resource half made.

use ursa_model::Timestamp;
use ursa_store::{Commit, Expect, Snapshot};

use super::runner::Controller;

/// `second` plans over what `first` is about to write. Each write holds only if its key is still as it was seen.
pub(super) struct Then<A, B> {
    first: A,
    second: B,
    seen_by_second: Snapshot,
}

pub(super) fn then<A, B>(first: A, second: B) -> Then<A, B> {
    Then { first, second, seen_by_second: Snapshot::default() }
}

impl<A: Controller, B: Controller> Controller for Then<A, B> {
    const NAME: &str = A::NAME;

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        let first = self.first.plan(before, now, time);
        // The store will refuse it for the same reason, which the runner reports.
        let Ok(between) = now.preview(first.clone()) else { return first };
        let second = self.second.plan(&self.seen_by_second, &between, time);
        self.seen_by_second = between;

        let mut commit = Commit::new();
        for (key, write) in first.writes().chain(second.writes()) {
            let unchanged = Expect::still(now.get(key));
            match write {
                Some(resource) => commit.put_if(resource.clone(), unchanged),
                None => commit.delete_if(key.clone(), unchanged),
            };
        }
        commit
    }

    fn next_deadline(&self) -> Option<Timestamp> {
        self.first.next_deadline().into_iter().chain(self.second.next_deadline()).min()
    }
}
