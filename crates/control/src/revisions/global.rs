//! Global's side: it keeps no state, and asks each zone. So every replica gives the same answer.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::{BoxFuture, join_all};
use tokio::time::{Instant, timeout, timeout_at};
use ursa_model::{
    Key, Spec, Str, Zone, ZoneInsight,
    status::{Rejection, State, Status, ZoneStatus},
};
use ursa_store::{Snapshot, Store};

use super::{Error, Inquiry, MOST_REJECTIONS, ROUND};

/// What a zone gets, beyond the wait, to hear from its replicas and to answer.
const ANSWER_WITHIN: Duration = Duration::from_secs(5);

/// Puts an inquiry to a zone. Fails with a sentence that says why there is no answer.
pub type Ask = Arc<dyn Fn(Str, Inquiry) -> BoxFuture<'static, Result<ZoneStatus, String>> + Send + Sync>;

/// Cloning it is cheap.
#[derive(Clone)]
pub struct Global {
    store: Store,
    ask: Ask,
}

impl Global {
    pub fn new(store: Store, ask: Ask) -> Self {
        Self { store, ask }
    }

    /// The state in every zone of `revision`, or of everything. Returns when it is no longer pending, or after `wait`.
    pub async fn status(&self, revision: Option<u64>, wait: Duration) -> Result<Status, Error> {
        let zones: Vec<Str> = self.store.fresh().await?.list(Zone::kind()).map(|it| it.key.name.clone()).collect();
        self.status_in(&zones, revision, wait).await
    }

    /// As [`Self::status`], in some zones only.
    pub async fn status_in(&self, zones: &[Str], revision: Option<u64>, wait: Duration) -> Result<Status, Error> {
        let (deadline, now) = (Instant::now() + wait, super::require(&self.store, revision.unwrap_or(0)).await?);
        // Only an operator's commit moves a zone's watermark.
        let watermark = now.last_authored().map_or(0, |commit| commit.revision).min(revision.unwrap_or(u64::MAX));
        drop(now);
        let steps = match revision {
            Some(revision) => super::steps_in(&self.store, revision, true).await?,
            None => Default::default(),
        };

        let mut known: BTreeMap<&Str, ZoneStatus> = BTreeMap::new();
        loop {
            let (seen, ends) = (self.store.snapshot().only(ZoneInsight::kind()), deadline.min(Instant::now() + ROUND));
            let wait = ends.saturating_duration_since(Instant::now());
            let inquiry = Inquiry { revision: watermark, steps: steps.clone(), everything: revision.is_none(), wait };
            let open: Vec<&Str> =
                zones.iter().filter(|zone| known.get(zone).is_none_or(|it| it.state == State::Pending)).collect();
            let answers: Vec<_> = open.iter().map(|zone| self.of_zone(&seen, zone, inquiry.clone())).collect();
            known.extend(open.into_iter().zip(join_all(answers).await));
            // Deleting a zone is how an operator says that it will not be back.
            let now = self.store.snapshot().only(Zone::kind());
            known.retain(|zone, _| now.contains(&Key::global::<Zone>((*zone).clone())));

            let status = Status::new(revision, known.values().cloned().collect());
            if status.state != State::Pending || Instant::now() >= deadline {
                return Ok(status);
            }
            // A zone that cannot be asked is answered for at once, and says here when it is back.
            let mut snapshots = self.store.watch();
            let stirred = |now: &Snapshot| now.changes_of(ZoneInsight::kind(), &seen).next().is_some();
            if let Ok(false) = timeout_at(ends, async { snapshots.wait_for(stirred).await.is_ok() }).await {
                return Err(ursa_store::Error::Closed.into());
            }
        }
    }

    async fn of_zone(&self, insights: &Snapshot, zone: &Str, inquiry: Inquiry) -> ZoneStatus {
        let inquiry = match crate::rollout::inquiry_for(&self.store.snapshot(), zone, inquiry) {
            Ok(inquiry) => inquiry,
            Err(answer) => return *answer,
        };
        let insight = insights.get(&Key::global::<ZoneInsight>(zone.clone())).and_then(|it| it.spec::<ZoneInsight>());
        let Some((insight, latest)) = insight.and_then(|it| Some((it, it.subscriptions.last()?))) else {
            return ZoneStatus::because(zone, State::Pending, "it has never connected");
        };
        if !latest.tracks_revisions {
            return ZoneStatus::because(zone, State::Unknown, "it runs Kuma, which does not say what is live");
        }
        if !latest.is_open() {
            return ZoneStatus::because(zone, State::Pending, "it is offline");
        }
        if !insight.held_back.is_empty() {
            return ZoneStatus::because(zone, State::Rejected, &insight.held_back);
        }
        match timeout(inquiry.wait + ANSWER_WITHIN, (self.ask)(zone.clone(), inquiry.clone())).await {
            Ok(Ok(mut status)) => {
                for unsynced in insight.unsynced_on_global.iter().filter(|_| inquiry.everything) {
                    status.state = State::Rejected;
                    Rejection::of_sync(unsynced, "", zone).join(&mut status.rejections, MOST_REJECTIONS);
                }
                ZoneStatus { zone: zone.clone(), ..status }
            }
            Ok(Err(reason)) => ZoneStatus::because(zone, State::Pending, reason),
            Err(_) => ZoneStatus::because(zone, State::Pending, "it does not answer"),
        }
    }
}
