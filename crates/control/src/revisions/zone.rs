//! A zone's side. The leader knows which commits a revision led to, and each replica what its own proxies have of those.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout_at};
use ursa_model::{
    Str, Timestamp,
    status::{Rejection, State, Status, ZoneStatus},
    zone::Unsynced,
};
use ursa_store::{Snapshot, Store, journal::Trace};

use super::{
    AT_LEAST, Error, Inquiry, MOST_REJECTIONS, ROUND,
    post::Post,
    replica::{self, Check, Report},
    roster,
};
use crate::driver::{Driver, Steps};

/// What another replica gets, beyond the wait, to read a question and to write its answer.
const POST_TAKES: Duration = Duration::from_secs(2);

/// Cloning it is cheap.
#[derive(Clone)]
pub struct Zone {
    store: Store,
    driver: Driver,
    post: Arc<Post>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Question {
    /// For the leader, about one of the zone's own revisions or about everything.
    Status { revision: Option<u64>, wait: Duration },
    /// From the leader.
    Check(Check),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    Status(ZoneStatus),
    Report(Report),
}

impl Zone {
    pub fn new(store: Store, driver: Driver) -> Self {
        Self { post: Arc::new(Post::new(store.clone())), store, driver }
    }

    /// Answers the other replicas. Returns when the store closes.
    pub async fn run(self) {
        let this = &self;
        let answer = |question| async move {
            match question {
                Question::Check(check) => {
                    Some(Answer::Report(replica::report(&this.store, &this.driver, &check).await))
                }
                Question::Status { revision, wait } if this.leads() => {
                    Some(Answer::Status(this.of_own(revision, wait).await))
                }
                Question::Status { .. } => None,
            }
        };
        self.post.run(answer).await;
    }

    /// The state of one of the zone's own revisions, or of everything. Returns when it is no longer pending, or after
    /// `wait`.
    pub async fn status(&self, revision: Option<u64>, wait: Duration) -> Result<Status, Error> {
        let deadline = Instant::now() + wait;
        if let Some(asked) = revision {
            if !self.store.has_ledger() {
                return Err(ursa_store::Error::NoLedger.into());
            }
            super::require(&self.store, asked).await?;
        }
        loop {
            let ends = deadline.min(Instant::now() + ROUND);
            let wait = ends.saturating_duration_since(Instant::now());
            let zone =
                if self.leads() { self.of_own(revision, wait).await } else { self.ask_leader(revision, wait).await };
            if zone.state != State::Pending || Instant::now() >= deadline {
                return Ok(Status::new(revision, vec![zone]));
            }
            // A store that has closed ends a round at once.
            sleep_until(ends).await;
        }
    }

    /// Answers global. Only the leader is asked.
    pub async fn answer(&self, Inquiry { revision, steps, everything, wait }: Inquiry) -> ZoneStatus {
        let deadline = Instant::now() + wait.min(ROUND);
        let watermarks = &self.store.journal().watermarks;
        let Ok(imported) = timeout_at(patiently(deadline), watermarks.imported(revision)).await else {
            return self.pending("it has not received the change");
        };
        match everything {
            true => self.of_everything(deadline).await,
            false => self.judge(imported.trace, Some(steps), imported.refused, deadline).await,
        }
    }

    async fn of_own(&self, revision: Option<u64>, wait: Duration) -> ZoneStatus {
        let deadline = Instant::now() + wait;
        let Some(revision) = revision else { return self.of_everything(deadline).await };
        match super::steps_in(&self.store, revision, false).await {
            Ok(steps) => self.judge(Some(Trace::at(revision)), Some(steps), Vec::new(), deadline).await,
            Err(_) => self.pending("it cannot read its store"),
        }
    }

    async fn of_everything(&self, deadline: Instant) -> ZoneStatus {
        self.judge(None, None, self.store.journal().watermarks.refused(), deadline).await
    }

    async fn ask_leader(&self, revision: Option<u64>, wait: Duration) -> ZoneStatus {
        let (question, deadline) = (Question::Status { revision, wait }, Instant::now() + wait + 2 * POST_TAKES);
        let mut answers = self.post.ask(&question, deadline, |answers| !answers.is_empty()).await;
        answers.pop_first().map_or_else(|| self.pending("waiting for its leader"), |(_, status)| status)
    }

    /// Without a `cause`, answers for all that has been stored. Without `steps`, the question is about no one revision.
    async fn judge(
        &self,
        cause: Option<Trace>,
        steps: Option<Steps>,
        refused: Vec<Unsynced>,
        deadline: Instant,
    ) -> ZoneStatus {
        let deadline = if refused.is_empty() { deadline } else { Instant::now() };
        let is_cumulative = cause.is_none();
        let cause = cause.unwrap_or_else(|| Trace::at(self.store.snapshot().revision()));
        let mut status = match timeout_at(patiently(deadline), self.store.journal().settled(&cause)).await {
            Ok(commits) => self.follow(&commits, Check::by_revision(&commits, is_cumulative, steps), deadline).await,
            Err(_) => self.pending("its controllers are at work"),
        };
        for unsynced in &refused {
            status.state = State::Rejected;
            Rejection::of_sync(unsynced, self.name(), "").join(&mut status.rejections, MOST_REJECTIONS);
        }
        status
    }

    async fn follow(&self, commits: &Trace, mut check: Check, deadline: Instant) -> ZoneStatus {
        loop {
            check.wait = deadline.saturating_duration_since(Instant::now());
            let roster = self.store.snapshot();
            let reports = self.reports(commits, &check, &roster).await;
            let status = roster::judge((self.name(), self.store.registry()), &roster, &reports, Timestamp::now());
            // No replica waits for a proxy that is away. Wherever that comes back, its insight says so.
            let is_stirred = |now: &Snapshot| {
                let mut kinds = roster::proxy_kinds().into_iter().map(|(_, insights)| insights);
                kinds.any(|kind| now.changes_of(kind, &roster).next().is_some())
            };
            let mut snapshots = self.store.watch();
            let stirred = async { snapshots.wait_for(is_stirred).await.is_ok() };
            if status.state != State::Pending
                || Instant::now() >= deadline
                || timeout_at(deadline, stirred).await != Ok(true)
            {
                return status;
            }
        }
    }

    async fn reports(&self, commits: &Trace, check: &Check, now: &Snapshot) -> BTreeMap<Str, Option<Report>> {
        let (own_id, members) = (self.store.instance_id(), self.store.membership().borrow().instances.clone());
        let others: Vec<Str> = members.into_iter().map(|instance| instance.id).filter(|id| id != own_id).collect();
        let theirs = async {
            if others.is_empty() {
                return BTreeMap::new();
            }
            let deadline = Instant::now() + check.wait + POST_TAKES;
            let check = if self.store.has_ledger() { check.clone() } else { check.by_version(commits, now) };
            let from_all = |answers: &BTreeMap<Str, Report>| others.iter().all(|id| answers.contains_key(id));
            self.post.ask(&Question::Check(check), deadline, from_all).await
        };
        let (own, mut theirs) = tokio::join!(replica::report(&self.store, &self.driver, check), theirs);
        let theirs = others.iter().map(|id| (id.clone(), theirs.remove(id)));
        theirs.chain([(own_id.clone(), Some(own))]).collect()
    }

    fn leads(&self) -> bool {
        self.store.membership().borrow().fence.is_some()
    }

    fn name(&self) -> &Str {
        &self.driver.installation().zone
    }

    fn pending(&self, reason: &str) -> ZoneStatus {
        ZoneStatus::because(self.name(), State::Pending, reason)
    }
}

fn patiently(deadline: Instant) -> Instant {
    deadline.max(Instant::now() + AT_LEAST)
}
