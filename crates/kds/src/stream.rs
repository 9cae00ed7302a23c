//! Joins the state machines to a pair of message streams. Neither loop waits to write while it could read.

use std::{
    collections::{BTreeMap, VecDeque},
    convert::Infallible,
    pin::pin,
    time::{Duration, SystemTime},
};

use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use tokio::{
    sync::{mpsc, watch},
    time::{sleep, timeout},
};
use tonic::Status;
use ursa_model::{Key, Resource, zone::Unsynced};
use ursa_observe::spans::{self, Span, Step};
use ursa_store::{Commit, Snapshot, Store, journal::Trace};

use crate::{
    catalog::Catalog,
    export::Direction,
    holdings::Holdings,
    import::{self, Import},
    lag::Lag,
    receiver::{Arrival, Batch, Receiver},
    sender::{Report, Sender},
    wire::{DeltaRequest, DeltaResponse},
    zone::{Link, Stranger, last_commit},
};

/// Acknowledgements are small. A peer that leaves this many unread is dropped.
pub(crate) const MAX_UNREAD_ANSWERS: usize = 16_384;
const MAX_RESPONSES_AT_ONCE: usize = 256;
const LAST_WORD_WITHIN: Duration = Duration::from_secs(1);

pub(crate) trait Incoming<T>: Stream<Item = Result<T, Status>> + Unpin + Send {}

impl<T, S: Stream<Item = Result<T, Status>> + Unpin + Send> Incoming<T> for S {}

/// Even a clean end is a failure, since nothing more will arrive.
pub(crate) fn ended() -> Status {
    Status::unavailable("the other side ended the stream")
}

pub(crate) fn restored() -> Status {
    Status::aborted("the database may have been restored, so the sync starts again")
}

pub(crate) fn store_failed(error: ursa_store::Error) -> Status {
    Status::unavailable(error.to_string())
}

pub(crate) async fn send(
    mut sender: Sender,
    mut catalogs: watch::Receiver<Catalog>,
    mut requests: impl Incoming<DeltaRequest>,
    responses: mpsc::Sender<DeltaResponse>,
    mut observe: impl FnMut(&Report),
) -> Result<Infallible, Status> {
    let (mut queue, mut last_commit) = (VecDeque::new(), catalogs.borrow().last_commit);
    let mut lag = Lag::new(sender.zone.clone(), sender.direction == Direction::Down, last_commit);
    loop {
        if queue.is_empty() {
            let catalog = catalogs.borrow_and_update().clone();
            queue.extend(sender.catch_up(&catalog));
            last_commit = catalog.last_commit;
        }
        lag.follow(&sender.report, last_commit);
        observe(&sender.report);
        tokio::select! {
            request = requests.next() => sender.on_request(request.ok_or_else(ended)??),
            changed = catalogs.changed(), if queue.is_empty() => changed.map_err(|_| restored())?,
            room = responses.reserve(), if !queue.is_empty() => {
                let Ok(room) = room else { break };
                if let Some(response) = queue.pop_front() {
                    room.send(response);
                }
            }
            () = responses.closed() => break,
        }
    }
    // A peer stops reading a moment before it says why.
    let last_word = timeout(LAST_WORD_WITHIN, requests.try_for_each(|_| async { Ok(()) })).await;
    Err(last_word.ok().and_then(Result::err).unwrap_or_else(ended))
}

/// Why an [`Inbox`] stopped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error(transparent)]
    Failed(#[from] Status),
    #[error(transparent)]
    Stranger(#[from] Stranger),
}

impl From<ursa_store::Error> for Stop {
    fn from(error: ursa_store::Error) -> Self {
        Self::Failed(store_failed(error))
    }
}

impl From<Stop> for Status {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Failed(status) => status,
            Stop::Stranger(stranger) => Self::failed_precondition(stranger.to_string()),
        }
    }
}

/// Applies what one stream receives to the store.
pub(crate) struct Inbox<'a> {
    pub store: &'a Store,
    pub zone: &'a str,
    pub direction: Direction,
    pub receiver: Receiver,
    pub answers: mpsc::Sender<DeltaRequest>,
    /// What is not applied as it was sent. `None` until the first batch.
    pub unsynced: watch::Sender<Option<Vec<Unsynced>>>,
    /// Zero means never.
    pub drift_check_interval: Duration,
}

impl Inbox<'_> {
    /// `guard` sees each commit before it is made, and may add to it or stop the stream.
    pub async fn receive(
        mut self,
        responses: &mut impl Incoming<DeltaResponse>,
        mut guard: impl FnMut(&Batch, &Snapshot, &mut Commit) -> Result<(), Stop>,
    ) -> Result<Infallible, Stop> {
        let mut blocked: BTreeMap<Key, Resource> = BTreeMap::new();
        // What the store would not take. It may later, once a quota or a rule of the cluster's has changed.
        let mut left_out: BTreeMap<Key, Arrival> = BTreeMap::new();
        let (mut snapshots, mut check) = (self.store.watch(), pin!(sleep(self.drift_check_interval)));
        let mut holdings = Holdings::new(self.direction.clone(), self.receiver.kinds(), &self.store.snapshot());
        let mut is_first = true;
        loop {
            let freed = |now: &Snapshot| blocked.keys().any(|key| !now.contains(key));
            let first = tokio::select! {
                response = responses.next() => Some(response),
                Ok(()) = snapshots.wait_for(freed).map(|it| it.map(drop)), if !blocked.is_empty() => None,
                () = self.answers.closed() => return Err(ended().into()),
                () = &mut check, if !self.drift_check_interval.is_zero() => {
                    if let Some(key) = holdings.drift(&self.store.snapshot()) {
                        let reason = format!("the copy {key} is not as it was synced, so the sync starts again");
                        return Err(Status::aborted(reason).into());
                    }
                    check.set(sleep(self.drift_check_interval));
                    if left_out.is_empty() {
                        continue;
                    }
                    None
                }
            };
            let batch = match first {
                Some(first) => self.gather(first, responses)?,
                None => {
                    let again = std::mem::take(&mut blocked).into_iter();
                    let again = again.map(|(key, resource)| (key, Arrival::Put(Box::new(resource))));
                    Some(Batch::of(again.chain(std::mem::take(&mut left_out))))
                }
            };
            let Some(batch) = batch else { continue };
            let (import, trace, from) = self.apply(&batch, &mut guard).await?;
            holdings.record(&batch, &import.refusals, &self.store.snapshot());
            if self.direction == Direction::Down {
                // Without a ledger, an earlier stream may have applied part of this batch.
                let is_exact = !std::mem::take(&mut is_first) || self.store.has_ledger();
                let (span, watermarks) =
                    ((is_exact.then_some(from), batch.watermark.unwrap_or(from)), &self.store.journal().watermarks);
                watermarks.record(span, trace, holdings.faults(), |key| batch.arrivals.contains_key(key));
            }
            let unsynced = Some(holdings.unsynced());
            self.unsynced.send_if_modified(|known| std::mem::replace(known, unsynced) != *known);
            blocked.retain(|key, _| !batch.arrivals.contains_key(key));
            blocked.extend(import.blocked.into_iter().map(|resource| (resource.key.clone(), resource)));
            left_out.retain(|key, _| !batch.arrivals.contains_key(key));
            left_out.extend(import.left_out);
        }
    }

    /// Takes in `first` and whatever else is waiting already.
    fn gather(
        &mut self,
        first: Option<Result<DeltaResponse, Status>>,
        responses: &mut impl Incoming<DeltaResponse>,
    ) -> Result<Option<Batch>, Status> {
        let waiting = std::iter::from_fn(|| responses.next().now_or_never());
        for response in std::iter::once(first).chain(waiting).take(MAX_RESPONSES_AT_ONCE) {
            let was_open = self.receiver.is_in_batch();
            let response = response.ok_or_else(ended)??;
            self.receiver.on_response(response).map_err(|error| Status::invalid_argument(error.to_string()))?;
            // Reading on from here might start another batch, and keep this one waiting for its end.
            if was_open && !self.receiver.is_in_batch() {
                break;
            }
        }
        Ok(self.receiver.take_batch())
    }

    /// Also gives what was committed and, in a zone, the watermark before that.
    async fn apply(
        &self,
        batch: &Batch,
        guard: &mut impl FnMut(&Batch, &Snapshot, &mut Commit) -> Result<(), Stop>,
    ) -> Result<(Import, Trace, u64), Stop> {
        let (mut import, mut from, before) = (Import::default(), 0, self.store.snapshot());
        let started = SystemTime::now();
        let plan = |snapshot: &Snapshot| {
            if self.direction == Direction::Down {
                from = Link::read(snapshot).watermark;
            }
            import = import::plan(&self.direction, batch, snapshot);
            guard(batch, snapshot, &mut import.commit)?;
            Ok::<_, Stop>(import.commit.retrying_what_is_left_out().into())
        };
        let committed = self.store.update(plan).await?;
        let trace = Trace::of(self.store, &before, &committed);
        for (key, reason) in committed.left_out {
            // What did not arrive was pruned.
            import.left_out.push((key.clone(), batch.arrivals.get(&key).cloned().unwrap_or(Arrival::Removed)));
            import.refusals.push((key, format!("the store does not take it: {reason}")));
        }
        let commit = batch.commit_id.as_ref().filter(|_| self.direction == Direction::Down && batch.whole.is_empty());
        if let Some(commit) = commit.and_then(|id| id.parse().ok()).filter(|id| Some(*id) != last_commit(&before)) {
            let (step, parent) = (Step::Store { zone: self.zone }, Step::Send { zone: self.zone });
            let failure = import.refusals.first().map(|(key, _)| format!("refused {key}"));
            spans::record(|| Span { failure, ..Span::new(commit, step, Some(parent), started) });
        }
        for (key, reason) in &import.refusals {
            tracing::warn!(zone = self.zone, resource = ?key.to_string(), ?reason, "refused a synced resource");
        }
        for answer in batch.answers(self.zone, &import.refusals) {
            self.answers
                .try_send(answer)
                .map_err(|_| Status::resource_exhausted("acknowledgements are not being read"))?;
        }
        Ok((import, trace, from))
    }
}

/// A channel that starts with a receiver's subscriptions, and has room for its answers.
pub(crate) fn answer_channel(
    subscriptions: Vec<DeltaRequest>,
) -> (mpsc::Sender<DeltaRequest>, impl Stream<Item = DeltaRequest> + Send + 'static) {
    let (answers, queue) = mpsc::channel(MAX_UNREAD_ANSWERS);
    (answers, futures::stream::iter(subscriptions).chain(tokio_stream::wrappers::ReceiverStream::new(queue)))
}
