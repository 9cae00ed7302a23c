use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use ursa_model::Key;
use uuid::Uuid;

use crate::{
    Feed, Fence, Ledger, Result,
    backend::{Begun, Edit, Entry, Position, Transaction, Update},
};

const EDITS_KEPT: usize = 10_000;

/// A backend that lasts as long as its process. The store's own mirror is the only copy of the resources.
#[derive(Clone, Default)]
pub struct Memory {
    edits: Arc<Mutex<VecDeque<Edit>>>,
    commits: Arc<Mutex<HashSet<Uuid>>>,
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

    async fn history(&self, key: &Key) -> Result<Vec<Edit>> {
        Ok(self.edits.lock().iter().filter(|edit| edit.change.key() == key).cloned().collect())
    }

    async fn has_commit(&self, id: Uuid) -> Result<bool> {
        Ok(self.commits.lock().contains(&id))
    }
}

#[async_trait]
impl Transaction for Memory {
    async fn append(self: Box<Self>, entries: &[Entry], _position: Position) -> Result<()> {
        let mut edits = self.edits.lock();
        for entry in entries {
            let Some(authorship) = &entry.authorship else { continue };
            self.commits.lock().insert(authorship.id);
            for change in &entry.changes {
                edits.push_front(Edit { authorship: authorship.clone(), change: change.clone() });
            }
        }
        edits.truncate(EDITS_KEPT);
        Ok(())
    }
}
