//! The one task that changes the mirror.

use std::{
    collections::BTreeSet,
    pin::pin,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::future::join_all;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use ursa_model::{Resource, Timestamp};
use ursa_observe::{
    metrics::METRICS,
    spans::{self, Span, Step},
};
use uuid::Uuid;

use crate::{
    Change, Commit, Committed, Error, Ledger, Result, Snapshot,
    backend::{Backend, Entry, Feed, Objects, Position, Transaction, Update},
    plan::plan,
};

const MAX_BATCH: usize = 1024;
const MAX_CONFLICTS: u32 = 20;
const REREAD_AFTER: Duration = Duration::from_millis(500);

pub(crate) enum Request {
    Commit(Commit, oneshot::Sender<Result<Committed>>),
    Refresh(oneshot::Sender<Result<()>>),
}

pub(crate) struct Mirror {
    backend: Backend,
    feed: Arc<dyn Feed>,
    position: Position,
    snapshot: Snapshot,
    published: watch::Sender<Snapshot>,
    /// The last call failed, so the backend may hold something that the mirror lacks.
    in_doubt: bool,
}

impl Mirror {
    pub async fn load(backend: Backend) -> Result<Self> {
        let feed = backend.feed();
        let everything = feed.read(None).await?;
        let (position, snapshot, published) = Default::default();
        let mut mirror = Self { backend, feed, position, snapshot, published, in_doubt: false };
        mirror.absorb(everything);
        METRICS.store_available.set(1.0);
        Ok(mirror)
    }

    pub fn subscribe(&self) -> watch::Receiver<Snapshot> {
        self.published.subscribe()
    }

    pub async fn run(
        mut self,
        mut requests: mpsc::Receiver<Request>,
        audit_every: Duration,
        closing: CancellationToken,
    ) {
        let (mut batch, mut audit) = (Vec::new(), pin!(sleep(audit_every)));
        loop {
            tokio::select! {
                biased;
                () = closing.cancelled() => return,
                () = &mut audit, if !audit_every.is_zero() => {
                    if let Err(error) = self.put_back_lost_rows().await {
                        tracing::warn!(%error, "cannot compare the database with what was written to it");
                    }
                    audit.set(sleep(audit_every));
                }
                count = requests.recv_many(&mut batch, MAX_BATCH) => if count == 0 { return },
                () = self.feed.stirred() => {}
                () = sleep(REREAD_AFTER), if self.in_doubt => {}
            }
            self.serve(std::mem::take(&mut batch)).await;
        }
    }

    async fn serve(&mut self, batch: Vec<Request>) {
        let (mut commits, mut writers, mut readers) = (Vec::new(), Vec::new(), Vec::new());
        for request in batch {
            match request {
                Request::Commit(commit, reply) => {
                    commits.push(commit);
                    writers.push(reply);
                }
                Request::Refresh(reply) => readers.push(reply),
            }
        }
        let started = Instant::now();
        let result = match self.backend.clone() {
            _ if commits.is_empty() => self.read().await.map(|()| Vec::new()),
            Backend::Ledger(ledger) => self.append(&*ledger, commits).await,
            Backend::Objects(objects) => self.swap(&*objects, commits).await,
        };
        match (&result, self.in_doubt) {
            (Err(error), false) => tracing::warn!(%error, "serving the last known state until the store is back"),
            (Ok(_), true) => tracing::info!("the store is back"),
            _ => {}
        }
        self.in_doubt = result.is_err();
        METRICS.store_available.set(result.is_ok().into());
        METRICS.store_errors.inc_by(result.is_err().into());
        if !writers.is_empty() {
            METRICS.store_write_seconds.observe(started.elapsed().as_secs_f64());
        }

        // A caller that has stopped waiting needs no answer.
        for reader in readers {
            let _ = reader.send(result.as_ref().map(drop).map_err(Error::clone));
        }
        let results = result.unwrap_or_else(|error| vec![Err(error); writers.len()]);
        for (writer, result) in writers.into_iter().zip(results) {
            let _ = writer.send(result);
        }
    }

    async fn read(&mut self) -> Result<()> {
        let update = self.feed.read(Some(self.position)).await?;
        if update.position != self.position {
            self.absorb(update);
        }
        Ok(())
    }

    /// Writes many commits in one transaction. Each gets its own revision, and fails alone.
    async fn append(&mut self, ledger: &dyn Ledger, commits: Vec<Commit>) -> Result<Vec<Result<Committed>>> {
        let started = SystemTime::now();
        let begun = ledger.begin(self.position).await?;
        if let Some(missed) = begun.missed {
            self.absorb(missed);
        }
        let (mut snapshot, mut entries, now) = (self.snapshot.clone(), Vec::new(), Timestamp::now());
        let plan_next = |commit: Commit| {
            if commit.fence.is_some_and(|fence| fence != begun.fence) {
                return Err(Error::Fenced);
            }
            let planned = plan(&snapshot, commit, now)?;
            snapshot = planned.after;
            entries.extend(planned.entry);
            Ok(planned.committed)
        };
        let results = commits.into_iter().map(plan_next).collect();
        self.end(begun.transaction, &entries, snapshot).await?;
        for (commit, entry) in entries.iter().filter_map(|entry| Some((entry.authorship.as_ref()?, entry))) {
            spans::record(|| {
                let span = Span::new(commit.id, Step::Write, None, started).with("ursa.revision", commit.revision);
                span.with("ursa.author", &commit.author).with("ursa.resources", entry.changes.len())
            });
        }
        Ok(results)
    }

    /// A row that is deleted by hand leaves no tombstone, so the next instance to start would differ from this one.
    async fn put_back_lost_rows(&mut self) -> Result<()> {
        let Backend::Ledger(ledger) = self.backend.clone() else { return Ok(()) };
        let mut begun = ledger.begin(self.position).await?;
        if let Some(missed) = begun.missed {
            self.absorb(missed);
        }
        let stored = begun.transaction.keys().await?;
        let is_lost = |it: &&Arc<Resource>| stored.as_ref().is_some_and(|keys| !keys.contains(&(&it.key).into()));
        let (mut after, mut changes) = (self.snapshot.clone(), Vec::new());
        after.revision += 1;
        for lost in self.snapshot.iter().filter(is_lost) {
            tracing::warn!(resource = %lost.key, "its row is missing from the database; writing it again");
            let again = Arc::new(Resource { version: after.revision, ..Resource::clone(lost) });
            after.set(&lost.key, Some(again.clone()));
            changes.push(Change::new(lost.key.clone(), Some(lost.clone()), Some(again)));
        }
        let entry = (!changes.is_empty()).then_some(Entry { revision: after.revision, authorship: None, changes });
        self.end(begun.transaction, entry.as_slice(), after).await
    }

    /// Writes `entries`, which lead to `after`, if there are any.
    async fn end(&mut self, transaction: Box<dyn Transaction>, entries: &[Entry], after: Snapshot) -> Result<()> {
        if entries.is_empty() {
            transaction.release().await;
            return Ok(());
        }
        let position = Position { revision: after.revision, token: Uuid::new_v4().as_u64_pair().1.cast_signed() };
        transaction.append(entries, position).await?;
        (self.position, self.snapshot) = (position, after);
        self.published.send_replace(self.snapshot.clone());
        Ok(())
    }

    /// Writes commits that touch different objects side by side, in rounds. One that meets a newer object than the
    /// mirror had is planned again, so that only its own preconditions can make it fail.
    async fn swap(&mut self, objects: &dyn Objects, commits: Vec<Commit>) -> Result<Vec<Result<Committed>>> {
        let mut results = vec![Err(Error::Closed); commits.len()];
        let mut waiting: Vec<(usize, u32)> = (0..commits.len()).map(|index| (index, 0)).collect();
        while !waiting.is_empty() {
            self.read().await?;
            let (mut touched, mut round) = (BTreeSet::new(), Vec::new());
            for (index, conflicts) in std::mem::take(&mut waiting) {
                let commit = &commits[index];
                let mut keys = commit.writes.keys().chain(commit.preconditions.iter().map(|(key, _)| key));
                let must_wait = keys.any(|key| touched.contains(key));
                touched.extend(commit.writes.keys());
                if must_wait {
                    waiting.push((index, conflicts));
                    continue;
                }
                match plan(&self.snapshot, commit.clone(), Timestamp::now()) {
                    Ok(planned) => round.push((index, conflicts, planned)),
                    Err(Error::MissingOwner { owner, .. })
                        if !commit.writes.contains_key(&owner) && touched.contains(&owner) =>
                    {
                        waiting.push((index, conflicts))
                    }
                    Err(error) => results[index] = Err(error),
                }
            }
            let writes = round.iter().map(async |(index, _, planned)| match &planned.entry {
                Some(entry) => objects.write(&entry.changes, commits[*index].leniency()).await,
                None => Ok(Vec::new()),
            });
            let written = join_all(writes.collect::<Vec<_>>()).await;
            for ((index, conflicts, planned), result) in round.into_iter().zip(written) {
                match result {
                    Err(Error::Conflict(_)) if conflicts < MAX_CONFLICTS => waiting.push((index, conflicts + 1)),
                    result => results[index] = result.map(|left_out| Committed { left_out, ..planned.committed }),
                }
            }
            waiting.sort_unstable();
        }
        self.read().await?;
        results.iter_mut().flatten().for_each(|committed| committed.revision = self.snapshot.revision);
        Ok(results)
    }

    fn absorb(&mut self, update: Update) {
        self.position = update.position;
        self.snapshot.absorb(update);
        self.published.send_replace(self.snapshot.clone());
    }
}
