//! Keeps the store true to the cluster's pods, Services and routes. Every replica watches, and the leader writes.

mod plan;
mod report;
mod slot;
mod watches;

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use kube::Client;
pub use plan::{Admit, Notice, Plan, Planner, Write};
use slot::Slot;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};
use ursa_model::{ServiceAddress, Spec};
use ursa_store::{Committed, Error, Store, journal::Follower};
use watches::News;

use crate::convert::objects::{Id, Sort};

const RETRY_AFTER: Duration = Duration::from_secs(2);
const ADDRESSES_WITHIN: Duration = Duration::from_secs(30);
const QUEUE: usize = 4096;
const STATUSES_AT_ONCE: usize = 8;

/// Runs until the store closes. `listed` hears when every watch has listed once; until then nothing is written.
/// In a cluster that Kuma ran until now, it also waits for the Services' addresses, which Kuma does not store.
pub async fn run(client: Client, store: Store, planner: Planner, listed: oneshot::Sender<()>) {
    let ((news, heard), (notices, to_publish)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
    let instance = store.instance_id().to_string();
    let runner = Runner { client: client.clone(), store, planner, notices, failed: Failed::default() };
    tokio::select! {
        () = watches::follow_all(client.clone(), news) => {}
        () = report::publish(client, instance, to_publish) => {}
        _ = runner.run(heard, listed) => {}
    }
}

struct Runner {
    client: Client,
    store: Store,
    planner: Planner,
    notices: mpsc::Sender<Notice>,
    failed: Failed,
}

/// Writes to try again, and when.
#[derive(Default)]
struct Failed {
    slots: BTreeSet<Slot>,
    statuses: BTreeSet<Id>,
    due: Option<Instant>,
}

impl Runner {
    async fn run(mut self, mut heard: mpsc::Receiver<News>, listed: oneshot::Sender<()>) -> Option<()> {
        let mut unlisted = BTreeSet::from(Sort::ALL);
        while !unlisted.is_empty() {
            let news = heard.recv().await?;
            unlisted.retain(|sort| !matches!(&news, News::Listed(done, _) if done == sort));
            self.take(news);
        }
        let is_first_run = self.store.snapshot().count(ServiceAddress::kind()) == 0;
        let (mut listed, patience) = (Some(listed), Instant::now() + ADDRESSES_WITHIN);
        if let Some(listed) = listed.take_if(|_| !is_first_run) {
            _ = listed.send(());
        }

        let (mut snapshots, mut membership, mut term) = (self.store.watch(), self.store.membership(), None);
        let (mut batch, mut follower) = (Vec::new(), None);
        loop {
            let (now, fence) = (snapshots.borrow_and_update().clone(), membership.borrow_and_update().fence);
            if std::mem::replace(&mut term, fence) != fence {
                self.planner.doubt_all();
                follower = fence.map(|_| Follower::new(&self.store));
            }
            if let Some(follower) = &mut follower {
                let plan = self.planner.plan(&now);
                follower.done(&now, &self.apply(plan).await);
            } else {
                self.planner.stand_by(&now);
            }
            if let Some(listed) = listed.take_if(|_| self.planner.has_addresses(&now) || patience <= Instant::now()) {
                _ = listed.send(());
            }
            let due = self.failed.due;
            tokio::select! {
                () = sleep_until(patience), if listed.is_some() => {}
                count = heard.recv_many(&mut batch, QUEUE) => if count == 0 { return None },
                changed = snapshots.changed() => changed.ok()?,
                changed = membership.changed() => changed.ok()?,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    let Failed { slots, statuses, .. } = std::mem::take(&mut self.failed);
                    self.planner.doubt(slots, statuses);
                }
            }
            batch.drain(..).for_each(|news| self.take(news));
        }
    }

    fn take(&mut self, news: News) {
        match news {
            News::Listed(sort, objects) => self.planner.replace(sort, objects),
            News::Put(sort, object) => self.planner.put(sort, object),
            News::Deleted(sort, object) => {
                self.planner.remove(&sort.named(&object.metadata().namespace, &object.metadata().name));
            }
        }
    }

    async fn apply(&mut self, Plan { writes, mut notices, statuses }: Plan) -> Vec<Committed> {
        let (store, mut commits) = (&self.store, Vec::new());
        let write = async |Write { commit, slot }| {
            let put = commit.writes().find_map(|(_, resource)| Some(resource?.key.clone()));
            (slot, put, store.commit(commit).await)
        };
        for (slot, put, result) in join_all(writes.into_iter().map(write)).await {
            let reason = match result.map(|committed| commits.push(committed)) {
                // The store leaves out, and logs, what the API server finds invalid.
                Ok(()) => put
                    .filter(|key| !store.snapshot().contains(key))
                    .map(|key| format!("the API server refused {key}; the control plane's log says why")),
                Err(Error::Conflict(_) | Error::MissingOwner { .. }) => {
                    self.failed.slots.insert(slot.clone());
                    None
                }
                Err(error) => {
                    self.failed.slots.insert(slot.clone());
                    Some(error.to_string())
                }
            };
            notices.extend(reason.and_then(|reason| self.planner.blame(&slot, reason)));
        }

        let client = &self.client;
        let patch = |(id, status)| async move { report::write_status(client, &id, &status).await.then_some(id) };
        let unwritten: Vec<_> = stream::iter(statuses).map(patch).buffer_unordered(STATUSES_AT_ONCE).collect().await;
        self.failed.statuses.extend(unwritten.into_iter().flatten());
        if !self.failed.slots.is_empty() || !self.failed.statuses.is_empty() {
            self.failed.due.get_or_insert(Instant::now() + RETRY_AFTER);
        }
        // Events must never hold up endpoints.
        notices.into_iter().for_each(|notice| _ = self.notices.try_send(notice));
        commits
    }
}
