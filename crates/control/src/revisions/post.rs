//! Questions between a zone's replicas. They go through the store, which is all that replicas are sure to share.
//!
//! Each replica has one record, which only it writes. A zone with one replica has none.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};
use ursa_model::{Config, Key, Resource, Spec, Str};
use ursa_store::{Commit, Snapshot, Store};

const PREFIX: &str = "ursa-replica-";
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// What is done with stays until the next write. Contents stay as JSON here, so that a replica can pass over what a
/// later release sends.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Letters {
    questions: BTreeMap<u64, Value>,
    /// By who asked, and then by question.
    answers: BTreeMap<Str, BTreeMap<u64, Value>>,
}

impl Letters {
    fn read(record: Option<&Resource>) -> Self {
        record.and_then(|record| serde_json::from_str(&record.spec::<Config>()?.config).ok()).unwrap_or_default()
    }
}

pub(super) struct Post {
    store: Store,
    own: watch::Sender<Letters>,
    asked: AtomicU64,
}

struct Outstanding<'a>(&'a Post, u64);

impl Drop for Outstanding<'_> {
    fn drop(&mut self) {
        self.0.own.send_if_modified(|letters| {
            letters.questions.remove(&self.1);
            false
        });
    }
}

fn record_of(instance: &str) -> Key {
    Key::global::<Config>(format!("{PREFIX}{instance}"))
}

impl Post {
    pub fn new(store: Store) -> Self {
        Self { store, own: watch::Sender::default(), asked: AtomicU64::new(0) }
    }

    /// Asks every other replica. Returns the answers when they are `enough`, or at `deadline`.
    pub async fn ask<A: for<'a> Deserialize<'a>>(
        &self,
        question: &impl Serialize,
        deadline: Instant,
        enough: impl Fn(&BTreeMap<Str, A>) -> bool,
    ) -> BTreeMap<Str, A> {
        let (mut snapshots, mut answers, mut id) = (self.store.watch(), BTreeMap::new(), 0);
        let mut seen = self.store.snapshot().only(Config::kind());
        self.own.send_modify(|letters| {
            id = self.asked.fetch_add(1, Ordering::Relaxed) + 1;
            letters.questions.insert(id, serde_json::to_value(question).unwrap_or_default());
        });
        let _outstanding = Outstanding(self, id);
        while !enough(&answers) && matches!(timeout_at(deadline, snapshots.changed()).await, Ok(Ok(()))) {
            let now = snapshots.borrow_and_update().only(Config::kind());
            for (sender, mut letters) in self.news(&std::mem::replace(&mut seen, now.clone()), &now) {
                let answer = letters.answers.get_mut(self.store.instance_id()).and_then(|own| own.remove(&id));
                answers.extend(answer.and_then(|answer| Some((sender, serde_json::from_value(answer).ok()?))));
            }
        }
        answers
    }

    /// Sends this replica's letters, and answers the others' questions. Returns when the store closes.
    pub async fn run<Q: for<'a> Deserialize<'a>, A: Serialize, F: Future<Output = Option<A>>>(
        &self,
        answer: impl Fn(Q) -> F,
    ) {
        tokio::select! { () = self.send() => {}, () = self.receive(answer) => {}, () = self.sweep() => {} }
    }

    async fn send(&self) {
        let mut own = self.own.subscribe();
        if self.asked.load(Ordering::Relaxed) > 0 {
            own.mark_changed();
        }
        while own.changed().await.is_ok() {
            let config = serde_json::to_string(&*own.borrow_and_update()).unwrap_or_default();
            let record = Resource::new("", record_of(self.store.instance_id()).name, Config { config });
            if let Err(error) = self.store.put(record).await {
                tracing::warn!(%error, "cannot write to the other replicas; will try again");
                sleep(RETRY_AFTER).await;
                own.mark_changed();
            }
        }
    }

    async fn receive<Q: for<'a> Deserialize<'a>, A: Serialize, F: Future<Output = Option<A>>>(
        &self,
        answer: impl Fn(Q) -> F,
    ) {
        let (mut snapshots, mut seen) = (self.store.watch(), self.store.snapshot().only(Config::kind()));
        let (mut last_heard, mut answering) = (BTreeMap::<Str, u64>::new(), FuturesUnordered::new());
        loop {
            tokio::select! {
                changed = snapshots.changed() => if changed.is_err() { return },
                Some((asker, id, reply)) = answering.next() => {
                    if let Some(reply) = reply {
                        self.own.send_modify(|own| _ = own.answers.entry(asker).or_default().insert(id, reply));
                    }
                    continue;
                }
            }
            let now = snapshots.borrow_and_update().only(Config::kind());
            for (asker, Letters { questions, .. }) in self.news(&std::mem::replace(&mut seen, now.clone()), &now) {
                self.forget_answers(&asker, &questions);
                let heard = last_heard.remove(&asker).unwrap_or(0);
                last_heard.extend(questions.keys().next_back().map(|last| (asker.clone(), heard.max(*last))));
                for (id, question) in questions.into_iter().filter(|(id, _)| *id > heard) {
                    let Ok(reply) = serde_json::from_value(question).map(&answer) else { continue };
                    let asker = asker.clone();
                    answering
                        .push(async move { (asker, id, reply.await.and_then(|it| serde_json::to_value(it).ok())) });
                }
            }
        }
    }

    fn forget_answers(&self, asker: &Str, questions: &BTreeMap<u64, Value>) {
        self.own.send_if_modified(|own| {
            own.answers
                .get_mut(asker)
                .into_iter()
                .for_each(|answers| answers.retain(|id, _| questions.contains_key(id)));
            own.answers.retain(|_, answers| !answers.is_empty());
            false
        });
    }

    /// The leader removes the records of replicas that have gone. One that it misses goes at the next sweep.
    async fn sweep(&self) {
        let mut membership = self.store.membership();
        loop {
            let (members, mut commit) = (membership.borrow_and_update().clone(), Commit::new());
            for record in self.store.snapshot().list_prefixed(Config::kind(), "", PREFIX) {
                if members.fence.is_some() && !members.instances.iter().any(|it| record_of(&it.id) == record.key) {
                    commit.delete(record.key.clone());
                }
            }
            _ = self.store.commit(commit).await;
            if membership.changed().await.is_err() {
                return;
            }
        }
    }

    /// The other replicas' records that have changed.
    fn news(&self, before: &Snapshot, now: &Snapshot) -> Vec<(Str, Letters)> {
        let letters = now.changes_of(Config::kind(), before).filter_map(|change| {
            let sender =
                change.key().name.strip_prefix(PREFIX).filter(|it| *it != self.store.instance_id().as_str())?;
            Some((sender.into(), Letters::read(change.new.as_deref())))
        });
        letters.collect()
    }
}
