use std::{
    collections::{HashSet, VecDeque},
    ops::Range,
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::{
    Authorship, Change, Feed, Fence, Ledger, Result,
    backend::{Begun, Entry, Position, Transaction, Update},
    history::{DEFAULT_COMMITS_KEPT, Edit, Log, Logged, Topic},
};

/// A backend that lasts as long as its process. The store's own mirror is the only copy of the resources.
#[derive(Clone)]
pub struct Memory {
    commits_kept: usize,
    past: Arc<Mutex<Past>>,
}

#[derive(Default)]
struct Past {
    /// Newest first.
    commits: VecDeque<(Authorship, Vec<Change>)>,
    forgotten: u64,
    ids: HashSet<Uuid>,
}

impl Memory {
    /// Keeps the versions of this many commits.
    pub fn with_history(commits_kept: usize) -> Self {
        Self { commits_kept, past: Arc::default() }
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::with_history(DEFAULT_COMMITS_KEPT)
    }
}

#[async_trait]
impl Feed for Memory {
    async fn read(&self, after: Option<Position>) -> Result<Update> {
        Ok(Update { position: after.unwrap_or_default(), ..Update::default() })
    }
}

#[async_trait]
impl Ledger for Memory {
    async fn begin(&self, _after: Position) -> Result<Begun> {
        Ok(Begun { transaction: Box::new(self.clone()), missed: None, fence: Fence::default() })
    }

    async fn history(&self, topic: Topic<'_>) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for (authorship, changes) in &self.past.lock().commits {
            let wanted = changes.iter().filter(|change| topic.covers(authorship.revision, change));
            edits.extend(wanted.map(|change| Edit { authorship: authorship.clone(), change: change.clone() }));
        }
        Ok(edits)
    }

    async fn log(&self, revisions: Range<u64>, most: usize) -> Result<Log> {
        let past = self.past.lock();
        let wanted =
            past.commits.iter().filter(|(it, changes)| revisions.contains(&it.revision) && !changes.is_empty());
        let commits = wanted.take(most).map(|(authorship, changes)| Logged {
            authorship: authorship.clone(),
            outcomes: changes.iter().map(|change| (change.key().clone(), change.outcome())).collect(),
        });
        Ok(Log { commits: commits.collect(), forgotten: past.forgotten })
    }

    async fn has_commit(&self, id: Uuid) -> Result<bool> {
        Ok(self.past.lock().ids.contains(&id))
    }
}

#[async_trait]
impl Transaction for Memory {
    async fn append(self: Box<Self>, entries: &[Entry], _position: Position) -> Result<()> {
        let mut past = self.past.lock();
        for entry in entries {
            let Some(authorship) = &entry.authorship else { continue };
            let mut changes: Vec<Change> = entry.edits().cloned().collect();
            changes.sort_by(|one, other| one.key().cmp(other.key()));
            past.ids.insert(authorship.id);
            past.commits.push_front((authorship.clone(), changes));
        }
        past.forgotten = past.commits.get(self.commits_kept).map_or(past.forgotten, |(it, _)| it.revision);
        past.commits.truncate(self.commits_kept);
        Ok(())
    }
}
