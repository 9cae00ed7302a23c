//! The one task that changes the mirror.

use std::{sync::Arc, time::Duration};

use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use ursa_model::Timestamp;
use uuid::Uuid;

use crate::{
    Commit, Committed, Error, Ledger, Result, Snapshot,
    backend::{Position, Update},
    plan::plan,
};

const MAX_BATCH: usize = 1024;
const REREAD_AFTER: Duration = Duration::from_millis(500);

pub(crate) enum Request {
    Commit(Commit, oneshot::Sender<Result<Committed>>),
    Refresh(oneshot::Sender<Result<()>>),
}

pub(crate) struct Mirror {
    ledger: Arc<dyn Ledger>,
    position: Position,
    snapshot: Snapshot,
    published: watch::Sender<Snapshot>,
    /// The last call failed, so the backend may hold something that the mirror lacks.
    in_doubt: bool,
}

impl Mirror {
    pub async fn load(ledger: Arc<dyn Ledger>) -> Result<Self> {
        let everything = ledger.read(None).await?;
        let (position, snapshot, published) = Default::default();
        let mut mirror = Self { ledger, position, snapshot, published, in_doubt: false };
        mirror.absorb(everything);
        Ok(mirror)
    }

    pub fn subscribe(&self) -> watch::Receiver<Snapshot> {
        self.published.subscribe()
    }

    pub async fn run(mut self, mut requests: mpsc::Receiver<Request>, closing: CancellationToken) {
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                biased;
                () = closing.cancelled() => return,
                count = requests.recv_many(&mut batch, MAX_BATCH) => if count == 0 { return },
                () = self.ledger.stirred() => {}
                () = tokio::time::sleep(REREAD_AFTER), if self.in_doubt => {}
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
        let result =
            if commits.is_empty() { self.read().await.map(|()| Vec::new()) } else { self.write(commits).await };
        match (&result, self.in_doubt) {
            (Err(error), false) => tracing::warn!(%error, "serving the last known state until the store is back"),
            (Ok(_), true) => tracing::info!("the store is back"),
            _ => {}
        }
        self.in_doubt = result.is_err();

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
        let update = self.ledger.read(Some(self.position)).await?;
        if update.position != self.position {
            self.absorb(update);
        }
        Ok(())
    }

    /// Writes many commits in one transaction. Each gets its own revision, and fails alone.
    async fn write(&mut self, commits: Vec<Commit>) -> Result<Vec<Result<Committed>>> {
        let begun = self.ledger.begin(self.position).await?;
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
        if entries.is_empty() {
            begun.transaction.release().await;
        } else {
            let position =
                Position { revision: snapshot.revision, token: Uuid::new_v4().as_u64_pair().1.cast_signed() };
            begun.transaction.append(&entries, position).await?;
            (self.position, self.snapshot) = (position, snapshot);
            self.published.send_replace(self.snapshot.clone());
        }
        Ok(results)
    }

    fn absorb(&mut self, update: Update) {
        self.position = update.position;
        self.snapshot.absorb(update);
        self.published.send_replace(self.snapshot.clone());
    }
}
