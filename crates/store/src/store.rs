use std::{ops::Range, sync::Arc};

use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use ursa_model::{Key, Registry, Resource, Str};
use uuid::Uuid;

use crate::{
    Commit, Committed, Error, Fence, Instance, Ledger, Membership, Memory, Options, Result, Snapshot,
    backend::{Backend, Objects},
    history::{Edit, Log, Topic},
    journal::Journal,
    membership::Member,
    mirror::{Mirror, Request},
};

const QUEUE_LENGTH: usize = 4096;
/// Each round of a race has a winner, so this bounds the number of writers racing for one key.
const MAX_ATTEMPTS: usize = 100;

/// A handle on the store. Cloning it is cheap.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    fence: Option<Fence>,
}

struct Shared {
    registry: Registry,
    options: Options,
    backend: Backend,
    requests: mpsc::Sender<Request>,
    snapshots: watch::Receiver<Snapshot>,
    membership: watch::Receiver<Membership>,
    journal: Journal,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Store {
    /// Returns once everything in the backend has been read.
    pub async fn open(ledger: impl Ledger, registry: Registry, options: Options) -> Result<Self> {
        Self::start(Backend::Ledger(Arc::new(ledger)), registry, options).await
    }

    /// As [`open`](Self::open). A commit to such a store is not atomic, and a leader's is not fenced.
    pub async fn open_objects(objects: impl Objects, registry: Registry, options: Options) -> Result<Self> {
        Self::start(Backend::Objects(Arc::new(objects)), registry, options).await
    }

    async fn start(backend: Backend, registry: Registry, options: Options) -> Result<Self> {
        let mirror = Mirror::load(backend.clone()).await?;
        let member = Member::join(backend.feed(), options.clone()).await?;
        let (snapshots, membership) = (mirror.subscribe(), member.subscribe());
        let (requests, queue) = mpsc::channel(QUEUE_LENGTH);
        let (closing, tasks) = (CancellationToken::new(), TaskTracker::new());
        tasks.spawn(mirror.run(queue, options.audit_interval, closing.clone()));
        tasks.spawn(closing.clone().run_until_cancelled_owned(member.run()));
        tasks.close();
        let journal = Journal::default();
        let shared = Shared { registry, options, backend, requests, snapshots, membership, journal, closing, tasks };
        Ok(Self { shared: Arc::new(shared), fence: None })
    }

    /// An empty store that keeps nothing once dropped.
    pub async fn memory(registry: Registry) -> Result<Self> {
        Self::open(Memory::default(), registry, Options::default()).await
    }

    pub fn registry(&self) -> &Registry {
        &self.shared.registry
    }

    /// This process's name among those that share the store.
    pub fn instance_id(&self) -> &Str {
        &self.shared.options.instance.id
    }

    /// The latest state that this instance knows.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.snapshots.borrow().clone()
    }

    /// Each new snapshot. A slow reader skips to the latest, and diffs it against the one that it saw last.
    pub fn watch(&self) -> watch::Receiver<Snapshot> {
        let mut snapshots = self.shared.snapshots.clone();
        snapshots.mark_unchanged();
        snapshots
    }

    /// Whether commits are atomic, numbered and remembered.
    pub fn has_ledger(&self) -> bool {
        self.shared.backend.ledger().is_ok()
    }

    /// A snapshot with every commit that any instance has acknowledged; without a ledger, all that has been heard of.
    pub async fn fresh(&self) -> Result<Snapshot> {
        if self.shared.backend.feed().is_shared() {
            self.ask(Request::Refresh).await?;
        }
        Ok(self.snapshot())
    }

    /// As [`fresh`](Self::fresh), but with every commit even without a ledger, where that costs a listing of the store.
    pub async fn current(&self) -> Result<Snapshot> {
        if let Backend::Objects(objects) = &self.shared.backend {
            objects.catch_up().await?;
        }
        self.fresh().await
    }

    /// Returns once the commit is durable and [`snapshot`](Self::snapshot) shows it.
    pub async fn commit(&self, commit: impl Into<Commit>) -> Result<Committed> {
        let commit = Commit { fence: self.fence, ..commit.into() };
        if commit.is_empty() && commit.preconditions.is_empty() {
            return Ok(Committed { revision: self.snapshot().revision(), ..Committed::default() });
        }
        self.ask(|reply| Request::Commit(commit, reply)).await
    }

    pub async fn put(&self, resource: Resource) -> Result<Committed> {
        self.commit(Commit::new().put(resource)).await
    }

    pub async fn delete(&self, key: Key) -> Result<Committed> {
        self.commit(Commit::new().delete(key)).await
    }

    /// Commits what `plan` makes of a fresh snapshot, and plans again if a precondition or an owner has gone stale.
    pub async fn update<E: From<Error>>(
        &self,
        mut plan: impl FnMut(&Snapshot) -> Result<Commit, E>,
    ) -> Result<Committed, E> {
        let (mut snapshot, mut attempts) = (self.fresh().await?, 1);
        loop {
            let commit = plan(&snapshot)?;
            match self.commit(commit).await {
                Err(Error::Conflict(_) | Error::MissingOwner { .. })
                    if attempts < MAX_ATTEMPTS && self.snapshot().revision() != snapshot.revision() =>
                {
                    (snapshot, attempts) = (self.snapshot(), attempts + 1);
                }
                result => return Ok(result?),
            }
        }
    }

    /// What operators have done to `key`, newest first.
    pub async fn history(&self, key: &Key) -> Result<Vec<Edit>> {
        self.edits(Topic::Resource(key)).await
    }

    /// The edits that are still kept: newest first, and then in key order.
    pub async fn edits(&self, topic: Topic<'_>) -> Result<Vec<Edit>> {
        self.shared.backend.ledger()?.history(topic).await
    }

    /// The latest operators' commits within `revisions`.
    pub async fn log(&self, revisions: Range<u64>, most: usize) -> Result<Log> {
        self.shared.backend.ledger()?.log(revisions, most).await
    }

    /// Whether an operator's commit is part of this store's past. After a restore, the latest ones are not.
    pub async fn has_commit(&self, id: Uuid) -> Result<bool> {
        self.shared.backend.ledger()?.has_commit(id).await
    }

    /// What led to which commits, as far as this instance made them.
    pub fn journal(&self) -> &Journal {
        &self.shared.journal
    }

    /// The live instances and this one's leadership, as of the last heartbeat.
    pub fn membership(&self) -> watch::Receiver<Membership> {
        self.shared.membership.clone()
    }

    /// The instances that are live now. Any that wrote to an earlier snapshot and is not among them is dead.
    pub async fn live_instances(&self) -> Result<Vec<Instance>> {
        let Options { instance, lease, .. } = &self.shared.options;
        Ok(self.shared.backend.feed().heartbeat(instance, *lease).await?.instances)
    }

    /// Runs `task` in each term that this instance leads, and drops it when the term ends. The store that `task`
    /// gets refuses commits once another instance has taken over. Returns when the store closes.
    pub async fn lead<F: Future<Output = ()>>(&self, mut task: impl FnMut(Store) -> F) {
        let mut membership = self.membership();
        loop {
            let Ok(fence) = membership.wait_for(|now| now.fence.is_some()).await.map(|now| now.fence) else { return };
            let term = async {
                task(Self { shared: self.shared.clone(), fence }).await;
                std::future::pending().await
            };
            let over = async { membership.wait_for(|now| now.fence != fence).await.is_err() };
            if tokio::select! { biased; closed = over => closed, never = term => never } {
                return;
            }
        }
    }

    /// Finishes the write in progress, hands over leadership and lets go of the backend.
    pub async fn close(&self) {
        let Shared { closing, tasks, backend, options, .. } = &*self.shared;
        let feed = backend.feed();
        closing.cancel();
        tasks.wait().await;
        if let Err(error) = feed.leave(&options.instance).await {
            tracing::warn!(%error, "could not hand over leadership; the lease will run out instead");
        }
        feed.close().await;
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<Result<T>>) -> Request) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.shared.requests.send(request(reply)).await.map_err(|_| Error::Closed)?;
        answer.await.map_err(|_| Error::Closed)?
    }
}
