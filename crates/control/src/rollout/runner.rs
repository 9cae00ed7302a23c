//! The leader's part: waiting for each stage, and taking the step that follows.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep};
use ursa_model::{
    Spec, Str, Timestamp, Zone,
    rollout::{Rollout, RolloutState, StageState},
    status::{State, Status, ZoneStatus},
};
use ursa_store::{Commit, Snapshot, Store};

use super::steps::{AUTHOR, Record};
use crate::{admission::Error, revisions::Global};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A zone speaks of a revision only when it is asked, so a soak has to ask.
const BETWEEN_SOAK_CHECKS: Duration = Duration::from_secs(2);
const MOST_NAMED: usize = 10;

#[derive(Clone, Debug)]
enum Step {
    Soak,
    Advance,
    Pause(String),
    Revert(String),
}

/// Drives every rollout. It is for the leader of global, and returns when the store closes.
pub async fn run(store: Store, revisions: Global) {
    let (runner, mut snapshots) = (Runner { store: store.clone(), revisions }, store.watch());
    let (mut driven, mut drivers) = (BTreeSet::new(), FuturesUnordered::new());
    loop {
        let seen = snapshots.borrow_and_update().only(Rollout::kind());
        for rollout in seen.all::<Rollout>().filter(|rollout| rollout.state == RolloutState::Running) {
            if driven.insert(rollout.id) {
                drivers.push(runner.drive(rollout.id));
            }
        }
        let has_changed = |now: &Snapshot| now.changes_of(Rollout::kind(), &seen).next().is_some();
        tokio::select! {
            Some(id) = drivers.next() => driven.retain(|other| *other != id),
            open = async { snapshots.wait_for(has_changed).await.is_ok() } => if !open { return },
        }
    }
}

struct Runner {
    store: Store,
    revisions: Global,
}

impl Runner {
    /// Returns the id, once the rollout is no longer running.
    async fn drive(&self, id: u64) -> u64 {
        let is_running = |record: &Record| record.rollout.state == RolloutState::Running;
        while let Some(record) = Record::read(&self.store.snapshot(), id).filter(is_running) {
            let mut snapshots = self.store.watch();
            let overtaken = async {
                if snapshots.wait_for(|now| !record.is_current(now)).await.is_err() {
                    std::future::pending().await
                }
            };
            tokio::select! {
                biased;
                () = overtaken => {}
                step = self.decide(&record) => self.take(&record, step).await,
            }
        }
        id
    }

    async fn decide(&self, record: &Record) -> Step {
        let rollout = &record.rollout;
        let stage = &rollout.stages[rollout.current()];
        let soak_ends = stage.live_time.and_then(|time| time.checked_add(rollout.soak.to_std()).ok());
        while let Some(left) = soak_ends.and_then(|ends| Duration::try_from(ends.duration_since(Timestamp::now())).ok())
            && !left.is_zero()
        {
            sleep(left.min(BETWEEN_SOAK_CHECKS)).await;
            if let Some(status) = self.status(rollout, Duration::ZERO).await.filter(|it| it.state == State::Rejected) {
                return Step::Revert(describe(&status));
            }
        }
        // Counted from now, so that a time when no leader ran is not held against the zones.
        let deadline = Instant::now() + rollout.timeout.to_std();
        let status = loop {
            match self.status(rollout, deadline.saturating_duration_since(Instant::now())).await {
                Some(status) => break status,
                None => sleep(RETRY_AFTER).await,
            }
        };
        let soaks = stage.state == StageState::Applying && !rollout.soak.to_std().is_zero();
        match status.state {
            State::Rejected => Step::Revert(describe(&status)),
            State::Pending => Step::Revert(format!("not live within {}: {}", rollout.timeout, describe(&status))),
            State::Unknown if !stage.resumed => Step::Pause(describe(&status)),
            _ if soaks && record.has_more_to_do(&self.store.snapshot()) => Step::Soak,
            _ => Step::Advance,
        }
    }

    /// Of the current stage.
    async fn status(&self, rollout: &Rollout, wait: Duration) -> Option<Status> {
        let stage = &rollout.stages[rollout.current()];
        let mut zones: Vec<Str> = stage.zones.clone();
        if zones.is_empty() {
            zones.extend(self.store.snapshot().list(Zone::kind()).map(|zone| zone.key.name.clone()));
            zones.retain(|zone| rollout.stage_of(zone) == Some(rollout.current()));
        }
        let status = self.revisions.status_in(&zones, stage.revision, wait).await;
        status.inspect_err(|error| tracing::warn!(rollout = rollout.id, %error, "cannot tell how far a stage is")).ok()
    }

    /// Keeps trying until the step is taken, or the rollout has moved on without it.
    async fn take(&self, record: &Record, step: Step) {
        let plan = |snapshot: &Snapshot| {
            let (record, now) = (record.clone(), Timestamp::now());
            Ok::<_, Error>(match step.clone() {
                _ if !record.is_current(snapshot) => Commit::new(),
                Step::Soak => record.soak(now),
                Step::Advance => record.advance(snapshot, now),
                Step::Pause(reason) => record.pause(reason),
                Step::Revert(reason) => record.revert((snapshot, self.store.registry()), reason, AUTHOR, now)?,
            })
        };
        let (id, stage) = (record.rollout.id, &record.rollout.stages[record.rollout.current()]);
        loop {
            match self.store.update(plan).await {
                Ok(committed) if committed.outcomes.is_empty() => return,
                Ok(_) => return tracing::info!(rollout = id, %stage, ?step, "a rollout took a step"),
                Err(error) => tracing::warn!(rollout = id, %error, "a rollout cannot take its step; will try again"),
            }
            sleep(RETRY_AFTER).await;
        }
    }
}

/// What is wrong in the zones that give `status` its state.
fn describe(status: &Status) -> String {
    let describe_zone = |zone: &ZoneStatus| {
        if !zone.rejections.is_empty() {
            return zone.rejections.iter().take(MOST_NAMED).map(ToString::to_string).collect::<Vec<_>>().join("; ");
        }
        let behind: Vec<Str> = zone.behind.iter().take(MOST_NAMED).map(|it| it.proxy.full_name()).collect();
        let more = if zone.behind_count > behind.len() { " and more" } else { "" };
        let behind = if behind.is_empty() { String::new() } else { format!("waiting for {}{more}", behind.join(", ")) };
        let details: Vec<String> = [zone.reason.clone(), behind].into_iter().filter(|it| !it.is_empty()).collect();
        format!("zone {} is {} ({})", zone.zone, zone.state, details.join("; "))
    };
    status.zones.iter().filter(|zone| zone.state == status.state).map(describe_zone).collect::<Vec<_>>().join("; ")
}
