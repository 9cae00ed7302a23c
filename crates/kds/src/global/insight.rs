//! Keeps a zone's ZoneInsight.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};
use ursa_model::{
    Key, Resource, Str, Timestamp, Zone, ZoneInsight,
    insight::ResponseStats,
    zone::{EnvoyAdminStreams, HealthCheck, KdsStream, KdsStreams, KdsSubscription},
};
use ursa_store::{Commit, Error, Expect, Result, Snapshot, Store};
use uuid::Uuid;

use crate::sender::Report;

const SUBSCRIPTIONS_KEPT: usize = 10;
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Records one downward stream as a subscription.
pub(super) struct Recorder {
    store: Store,
    zone: Str,
    subscription: KdsSubscription,
}

impl Recorder {
    pub fn new(store: Store, zone: Str, global_instance_address: Str, auth_token_provided: bool) -> Self {
        // Subscriptions are ordered by this time, and another replica's clock may be ahead.
        let insight = store.snapshot().typed::<ZoneInsight>("", &zone);
        let latest = insight.and_then(|insight| insight.subscriptions.last()?.connect_time);
        let subscription = KdsSubscription {
            id: Uuid::new_v4().to_string().into(),
            global_instance_id: store.instance_id().clone(),
            global_instance_address,
            connect_time: Some(Timestamp::now()).max(latest),
            auth_token_provided,
            ..KdsSubscription::default()
        };
        Self { store, zone, subscription }
    }

    /// Writes at once when the zone connects, refuses something or leaves; in between, at most once an interval.
    pub async fn run(mut self, mut reports: watch::Receiver<Report>, interval: Duration) {
        if reports.wait_for(|report| report.greeting.is_some()).await.is_err() {
            return;
        }
        tracing::info!(zone = %self.zone, "a zone connected");
        let mut membership = self.store.membership();
        loop {
            let told = reports.borrow().clone();
            let written = self.write(&mut reports).await.is_ok();
            let mut closing = reports.clone();
            let is_news = |now: &Report| !now.tells_the_same_as(&told);
            let due = async {
                // The leader closes the subscriptions of an instance that it lost sight of, so write again then.
                tokio::select! {
                    _ = reports.changed() => {}
                    Ok(()) = membership.changed() => {}
                    () = std::future::ready(()), if !written => {}
                }
                sleep(interval).await;
            };
            tokio::select! {
                () = due => {}
                is_open = async { closing.wait_for(is_news).await.is_ok() } => if !is_open { break },
            }
        }
        tracing::info!(zone = %self.zone, "a zone disconnected");
        self.subscription.disconnect_time = Some(Timestamp::now());
        while let Err(Error::Unavailable(_)) = self.write(&mut reports).await {
            sleep(RETRY_AFTER).await;
        }
    }

    async fn write(&mut self, reports: &mut watch::Receiver<Report>) -> Result<()> {
        let report = reports.borrow_and_update().clone();
        let (unsynced, Report { greeting, stats, held_back, .. }) = (report.unsynced(), report);
        let (greeting, subscription) = (Arc::unwrap_or_clone(greeting.unwrap_or_default()), &mut self.subscription);
        (subscription.version.kuma_cp, subscription.tracks_revisions) = (greeting.version, greeting.tracks_revisions);
        (subscription.config, subscription.zone_instance_id) = (greeting.config, greeting.instance_id);
        if subscription.status.stat != stats {
            subscription.generation = subscription.generation.wrapping_add(1);
            subscription.status.last_update_time = Some(Timestamp::now());
            subscription.status.total = total(stats.values());
            subscription.status.stat = stats;
        }
        let change = |insight: &mut ZoneInsight| {
            merge(insight, subscription);
            if insight.subscriptions.last().is_some_and(|newest| newest.id == subscription.id) {
                (insight.held_back, insight.unsynced_in_zone) = (held_back.clone(), unsynced.clone());
            }
        };
        let result = edit(&self.store, &self.zone, change).await;
        result.inspect_err(|error| tracing::warn!(zone = %self.zone, %error, "cannot record a zone's status"))
    }
}

fn total<'a>(stats: impl Iterator<Item = &'a ResponseStats>) -> ResponseStats {
    stats.fold(ResponseStats::default(), |mut total, each| {
        total.responses_sent.0 += each.responses_sent.0;
        total.responses_acknowledged.0 += each.responses_acknowledged.0;
        total.responses_rejected.0 += each.responses_rejected.0;
        total
    })
}

/// A zone has one connection at a time, so a newer subscription ends the ones before it, and they stay ended.
fn merge(insight: &mut ZoneInsight, own: &KdsSubscription) {
    let subscriptions = &mut insight.subscriptions;
    match subscriptions.iter_mut().find(|each| each.id == own.id) {
        Some(known) => *known = own.clone(),
        None => subscriptions.push(own.clone()),
    }
    // The first write of an older one may come late.
    subscriptions.sort_by_key(|each| each.connect_time);
    subscriptions.drain(..subscriptions.len().saturating_sub(SUBSCRIPTIONS_KEPT));
    let Some((newest, older)) = subscriptions.split_last_mut() else { return };
    for each in older.iter_mut().filter(|each| each.is_open()) {
        each.disconnect_time = newest.connect_time;
    }
    let holder = newest.is_open().then_some(&newest.global_instance_id);
    insight.envoy_admin_streams = holder.map(|id| EnvoyAdminStreams {
        config_dump_global_instance_id: id.clone(),
        stats_global_instance_id: id.clone(),
        clusters_global_instance_id: id.clone(),
    });
    let stream = || holder.map(|id| KdsStream { global_instance_id: id.clone(), connect_time: newest.connect_time });
    insight.kds_streams = holder.map(|_| KdsStreams {
        clusters: stream(),
        config_dump: stream(),
        stats: stream(),
        global_to_zone: stream(),
        zone_to_global: stream(),
    });
}

/// A restore ends every stream, and may bring back as open the subscriptions of some that had ended long before.
pub(super) async fn close_own(store: Store, restored: Snapshot) {
    for insight in restored.all::<ZoneInsight>() {
        let open =
            insight.subscriptions.iter().filter(|it| it.is_open() && it.global_instance_id == *store.instance_id());
        for stale in open {
            let closed = KdsSubscription { disconnect_time: Some(Timestamp::now()), ..stale.clone() };
            let close = |insight: &mut ZoneInsight| merge(insight, &closed);
            while let Err(Error::Unavailable(_)) = edit(&store, &insight.key().name, close).await {
                sleep(RETRY_AFTER).await;
            }
        }
    }
}

pub(super) async fn record_health_check(store: &Store, zone: &str) -> Result<()> {
    edit(store, zone, |insight| insight.health_check = Some(HealthCheck { time: Some(Timestamp::now()) })).await
}

pub(super) async fn edit(store: &Store, zone: &str, change: impl Fn(&mut ZoneInsight)) -> Result<()> {
    let plan = |snapshot: &Snapshot| {
        let stored = snapshot.get(&Key::global::<ZoneInsight>(zone));
        let mut insight = stored.and_then(|it| it.spec::<ZoneInsight>()).cloned().unwrap_or_default();
        change(&mut insight);
        let resource = Resource::new("", zone, insight).with_owner(Key::global::<Zone>(zone));
        Ok(Commit::new().put_if(resource, Expect::still(stored)).into())
    };
    store.update(plan).await.map(drop)
}
