//! What the leader's controllers wrote in answer to which commits. It is kept in memory, by the instance that leads.
//!
//! A change is not over when it is stored: it may make a controller assign an address, which changes proxies again.

#[cfg(test)]
mod tests;
mod watermarks;

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use tokio::sync::watch;
use ursa_model::Key;
pub use watermarks::{Imported, Watermarks};

use crate::{Committed, Outcome, Snapshot, Store};

const REACTIONS_KEPT: usize = 4096;
/// No chain of controllers is longer. Without a limit, steady churn would keep any change from ending.
const LONGEST_CHAIN: usize = 3;

/// Some commits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub revisions: Vec<Range<u64>>,
    /// Without a ledger each instance counts revisions by itself. So this has each key, with the version replaced.
    pub writes: Vec<(Key, u64)>,
    /// There may be earlier ones, which are not known.
    pub is_partial: bool,
}

impl Trace {
    pub fn at(revision: u64) -> Self {
        Self::over(revision..revision + 1)
    }

    fn over(revisions: Range<u64>) -> Self {
        Self { revisions: vec![revisions], ..Self::default() }
    }

    /// A commit that was planned on `before`, and that has just returned.
    pub fn of(store: &Store, before: &Snapshot, committed: &Committed) -> Self {
        if committed.outcomes.values().all(|outcome| *outcome == Outcome::Unchanged) {
            return Self::default();
        }
        if store.has_ledger() { Self::at(committed.revision) } else { Self::between(before, &store.snapshot()) }
    }

    /// All that happened from one snapshot to another. An object store may take several attempts over one commit.
    pub fn between(before: &Snapshot, after: &Snapshot) -> Self {
        let changes = after.changes_since(before).filter(|change| Self::counts(change.key()));
        let writes = changes.map(|change| (change.key().clone(), change.old.map_or(0, |old| old.version))).collect();
        Self { writes, ..Self::over(before.revision() + 1..after.revision() + 1) }
    }

    /// Whether a write to `key` is listed. Insights and the control plane's own notes are many, and cause nothing.
    pub fn counts(key: &Key) -> bool {
        !key.kind.name.ends_with("Insight") && !key.kind.is::<ursa_model::Config>()
    }

    pub fn overlaps(&self, revisions: &Range<u64>) -> bool {
        self.revisions.iter().any(|own| own.start.max(revisions.start) < own.end.min(revisions.end))
    }

    /// The revision of its last commit.
    pub fn last(&self) -> u64 {
        self.revisions.iter().map(|revisions| revisions.end.saturating_sub(1)).max().unwrap_or(0)
    }

    fn add(&mut self, other: &Self) {
        self.revisions.extend(other.revisions.iter().cloned());
        self.writes.extend(other.writes.iter().cloned());
        self.is_partial |= other.is_partial;
    }
}

#[derive(Default)]
pub struct Journal {
    pages: watch::Sender<Pages>,
    pub watermarks: Watermarks,
}

#[derive(Default)]
struct Pages {
    /// The revision up to which each controller has done its work.
    followers: BTreeMap<u64, u64>,
    /// What a controller wrote, with the revisions that were new to it.
    reactions: VecDeque<(Range<u64>, Trace)>,
    /// Reactions that were written up to this revision are not known.
    horizon: u64,
}

impl Journal {
    /// `cause` with all that it led to, once the controllers have done with it. Never returns unless they run here.
    pub async fn settled(&self, cause: &Trace) -> Trace {
        let mut effect = None;
        let is_settled = |pages: &Pages| {
            effect = pages.effect(cause);
            effect.is_some()
        };
        _ = self.pages.subscribe().wait_for(is_settled).await;
        effect.unwrap_or_default()
    }
}

impl Pages {
    fn effect(&self, cause: &Trace) -> Option<Trace> {
        let (done, mut effect) = (*self.followers.values().min()?, cause.clone());
        if let Some(first) = cause.revisions.iter().map(|it| it.start).min().filter(|first| *first <= self.horizon) {
            effect.revisions.push(first..self.horizon + 1);
            effect.is_partial |= !effect.writes.is_empty();
        }
        let mut latest = effect.clone();
        for _ in 0..LONGEST_CHAIN {
            if done < latest.last() {
                return None;
            }
            let mut next = Trace::default();
            self.reactions.iter().filter(|(news, _)| latest.overlaps(news)).for_each(|(_, wrote)| next.add(wrote));
            if next.revisions.is_empty() {
                break;
            }
            effect.add(&next);
            latest = next;
        }
        Some(effect)
    }
}

/// One controller's pen in the journal. No change settles until each that exists has seen it.
pub struct Follower {
    store: Store,
    id: u64,
    done: u64,
    /// The revision on which a commit was planned that may or may not have been made.
    doubted: Option<u64>,
}

impl Follower {
    pub fn new(store: &Store) -> Self {
        let (mut id, revision) = (0, store.snapshot().revision());
        store.journal().pages.send_modify(|pages| {
            id = pages.followers.keys().next_back().map_or(0, |last| last + 1);
            pages.followers.insert(id, 0);
            pages.horizon = revision;
        });
        Self { store: store.clone(), id, done: 0, doubted: None }
    }

    /// The controller has made these commits, which are all that `planned` calls for.
    pub fn done<'a>(&mut self, planned: &Snapshot, commits: impl IntoIterator<Item = &'a Committed>) {
        let (mut wrote, mut commits) = (Trace::default(), commits.into_iter());
        match self.store.has_ledger() {
            true => commits.for_each(|committed| wrote.add(&Trace::of(&self.store, planned, committed))),
            false => {
                let is_write = |trace: &Trace| !trace.revisions.is_empty();
                wrote =
                    commits.find_map(|it| Some(Trace::of(&self.store, planned, it)).filter(is_write)).unwrap_or(wrote);
            }
        }
        if let Some(doubted) = self.doubted.take() {
            let is_partial = !self.store.has_ledger();
            wrote.add(&Trace { is_partial, ..Trace::over(doubted + 1..planned.revision() + 1) });
        }
        let news = std::mem::replace(&mut self.done, planned.revision()) + 1..planned.revision() + 1;
        self.store.journal().pages.send_modify(|pages| {
            pages.followers.insert(self.id, self.done);
            if !wrote.revisions.is_empty() {
                pages.reactions.push_back((news, wrote));
            }
            if pages.reactions.len() > REACTIONS_KEPT
                && let Some((_, forgotten)) = pages.reactions.pop_front()
            {
                pages.horizon = pages.horizon.max(forgotten.last());
            }
        });
    }

    /// Returns `has_work`. Without any, the controller has done with `now`.
    pub fn is_needed(&mut self, now: &Snapshot, has_work: bool) -> bool {
        if !has_work {
            self.done(now, []);
        }
        has_work
    }

    /// A commit that was planned on `planned` failed, perhaps after it was made.
    pub fn doubt(&mut self, planned: &Snapshot) {
        self.doubted.get_or_insert(planned.revision());
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.store.journal().pages.send_modify(|pages| _ = pages.followers.remove(&self.id));
    }
}
