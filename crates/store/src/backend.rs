//! What a backend provides. The mirror needs only a [`Feed`]; revisions, atomic commits, fencing and history need
//! a [`Ledger`], and Kubernetes has only [`Objects`]. Backends keep rows and know nothing of preconditions or owners.

use std::{collections::BTreeSet, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use ursa_model::{Key, Resource, Str};
use uuid::Uuid;

use crate::{
    Authorship, Change, Error, Fence, Instance, Membership, RawKey, Result,
    history::{Edit, Log, Topic},
};

/// An ordered record of what was written. Every call must fail, rather than hang, when the backend stalls.
#[async_trait]
pub trait Feed: Send + Sync + 'static {
    /// What was written after `after`; everything, if that is `None` or a place that the backend does not know.
    /// An update that ends at `after` is ignored.
    async fn read(&self, after: Option<Position>) -> Result<Update>;

    /// Whether other processes may write too.
    fn is_shared(&self) -> bool {
        false
    }

    /// Returns when another process may have written. Dropping the future loses no wake-up.
    async fn stirred(&self) {
        std::future::pending().await
    }

    /// Keeps `instance` listed, and takes or renews the leader's lease for it if no other holds that.
    async fn heartbeat(&self, instance: &Instance, _lease: Duration) -> Result<Membership> {
        Ok(Membership::alone(instance))
    }

    /// Unlists `instance`, and ends its lease.
    async fn leave(&self, _instance: &Instance) -> Result<()> {
        Ok(())
    }

    async fn close(&self) {}
}

#[async_trait]
pub trait Ledger: Feed {
    /// Takes the write lock, and reads what the caller has missed.
    async fn begin(&self, after: Position) -> Result<Begun>;

    /// The edits that are still kept: newest first, and then in key order.
    async fn history(&self, topic: Topic<'_>) -> Result<Vec<Edit>>;

    /// The latest commits within `revisions` that have edits.
    async fn log(&self, revisions: Range<u64>, most: usize) -> Result<Log>;

    /// Whether an operator's commit is part of this store's past.
    async fn has_commit(&self, id: Uuid) -> Result<bool>;
}

/// A backend that can only compare and swap one object at a time. Versions are its own, and it keeps no history.
#[async_trait]
pub trait Objects: Feed {
    /// Makes the changes, each only if its object is still at `old`. What was written, and whatever stood in the way of
    /// a change that fails with a conflict, is in the next read. Returns the changes that it left out, with the reasons.
    async fn write(&self, changes: &[Change], leniency: Leniency) -> Result<Vec<(Key, Str)>>;

    /// Puts in the next read all that was written before this call, however far its watches lag.
    async fn catch_up(&self) -> Result<()>;
}

/// Which of the changes that a backend refuses are left out. Any other fails its commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leniency {
    None,
    /// Those that it will never take.
    LastingRefusals,
    /// Those too that a quota or a rule forbids for now.
    AllRefusals,
}

#[derive(Clone)]
pub(crate) enum Backend {
    Ledger(Arc<dyn Ledger>),
    Objects(Arc<dyn Objects>),
}

impl Backend {
    pub fn feed(&self) -> Arc<dyn Feed> {
        match self {
            Self::Ledger(ledger) => ledger.clone(),
            Self::Objects(objects) => objects.clone(),
        }
    }

    pub fn ledger(&self) -> Result<&dyn Ledger> {
        match self {
            Self::Ledger(ledger) => Ok(&**ledger),
            Self::Objects(_) => Err(Error::NoLedger),
        }
    }
}

pub struct Begun {
    pub transaction: Box<dyn Transaction>,
    pub missed: Option<Update>,
    /// The current term. It cannot change before the transaction ends.
    pub fence: Fence,
}

/// Holds the write lock. Dropping it writes nothing.
#[async_trait]
pub trait Transaction: Send {
    /// Durably appends `entries`, which end at `position`.
    async fn append(self: Box<Self>, entries: &[Entry], position: Position) -> Result<()>;

    /// The key of every stored resource, if anything but the store can remove one.
    async fn keys(&mut self) -> Result<Option<BTreeSet<RawKey>>> {
        Ok(None)
    }

    /// Ends without writing.
    async fn release(self: Box<Self>) {}
}

/// The end of one transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub revision: u64,
    /// Random, because a database restored from a backup reaches the same revision again with other content.
    pub token: i64,
}

/// One commit, as it is written.
#[derive(Clone, Debug)]
pub struct Entry {
    pub revision: u64,
    pub authorship: Option<Authorship>,
    pub changes: Vec<Change>,
}

impl Entry {
    /// The changes that the history keeps: an operator's, but not what the control plane notes beside them.
    pub fn edits(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| self.authorship.is_some() && !change.key().kind.internal)
    }
}

/// One consistent read.
#[derive(Debug, Default)]
pub struct Update {
    pub position: Position,
    /// The rows are all that there is, so whatever they lack is gone.
    pub complete: bool,
    pub rows: Vec<Row>,
    pub last_authored: Option<Authorship>,
}

#[derive(Debug)]
pub enum Row {
    Put(Arc<Resource>),
    Deleted(RawKey),
    /// Of an unknown kind, or undecodable.
    Unreadable(RawKey),
}

impl Row {
    pub(crate) fn key(&self) -> RawKey {
        match self {
            Self::Put(resource) => (&resource.key).into(),
            Self::Deleted(key) | Self::Unreadable(key) => key.clone(),
        }
    }
}
