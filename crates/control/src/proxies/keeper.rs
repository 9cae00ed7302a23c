//! The background work for connected proxies: writing insights, removing the resources of those that left, and
//! ending streams whose tokens no longer hold.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use ursa_model::{
    Dataplane, DataplaneInsight, GlobalSecret, Key, Secret, Spec, ZoneEgress, ZoneEgressInsight, ZoneIngress,
    ZoneIngressInsight, insight::Subscription,
};
use ursa_store::{Commit, Expect, Instance, Snapshot};

use super::{Error, Shared, insight, link::Link, probes};

/// Writes that are due this soon go in the same commit.
const BATCH_WINDOW: Duration = Duration::from_millis(200);
const MAX_BATCH: usize = 500;
const RETRY_DELAY: Duration = Duration::from_secs(1);
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(2);

impl Shared {
    pub(super) async fn keep(&self, stop: &CancellationToken) {
        stop.run_until_cancelled(async { tokio::join!(self.write_when_due(), self.follow_store(), self.rebalance()) })
            .await;
        // An instance that stops says that its proxies have left it, but removes none: they are moving to another.
        let keys: Vec<Key> = self.state.lock().proxies.keys().cloned().collect();
        for (_, links) in self.links_of(&keys) {
            links.iter().for_each(|link| self.close(link));
        }
        _ = timeout(LAST_WRITE_TIMEOUT, self.write(&self.links_of(&keys), false)).await;
    }

    async fn write_when_due(&self) {
        loop {
            let next = self.state.lock().due.first().map(|(at, _)| *at);
            if next.is_none_or(|at| at > Instant::now()) {
                tokio::select! {
                    () = self.rescheduled.notified() => continue,
                    () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
                }
            }
            let keys = self.take_due();
            if let Err(error) = self.write(&self.links_of(&keys), true).await {
                tracing::warn!(%error, "cannot record the proxies' status; will try again");
                keys.iter().for_each(|key| self.schedule(key, RETRY_DELAY));
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }

    fn take_due(&self) -> Vec<Key> {
        let (mut state, horizon, mut keys) = (self.state.lock(), Instant::now() + BATCH_WINDOW, Vec::new());
        while keys.len() < MAX_BATCH && state.due.first().is_some_and(|(at, _)| *at <= horizon) {
            keys.extend(state.due.pop_first().map(|(_, key)| key));
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    fn links_of(&self, keys: &[Key]) -> Vec<(Key, Vec<Arc<Link>>)> {
        let state = self.state.lock();
        keys.iter().filter_map(|key| Some((key.clone(), state.proxies.get(key)?.links.clone()))).collect()
    }

    async fn write(&self, batch: &[(Key, Vec<Arc<Link>>)], deregister: bool) -> Result<(), ursa_store::Error> {
        let links = || batch.iter().flat_map(|(_, links)| links);
        links().for_each(|link| link.record.lock().scheduled = false);
        let closed: Vec<_> = links().filter(|link| link.closed.is_cancelled()).collect();
        let expired = |key: &Key| {
            let leaves_at = self.state.lock().proxies.get(key).and_then(|presence| presence.leaves_at);
            deregister && leaves_at.is_some_and(|at| at <= Instant::now() + BATCH_WINDOW)
        };
        let batch: Vec<_> = batch.iter().map(|(key, links)| (key, links, expired(key))).collect();
        let live = self.store.membership().borrow().instances.clone();
        let plan = |snapshot: &Snapshot| {
            let mut commit = Commit::new();
            for (key, links, expired) in &batch {
                if !(*expired && plan_removal(snapshot, key, links, &live, &mut commit)) {
                    insight::plan(snapshot, key, links, &mut commit);
                }
            }
            Ok::<_, ursa_store::Error>(commit)
        };
        self.store.update(plan).await?;

        let (snapshot, mut state) = (self.store.snapshot(), self.state.lock());
        for (key, links, expired) in batch {
            let Some(presence) = state.proxies.get_mut(key) else { continue };
            for seat in presence.seats.iter().filter(|seat| links.iter().any(|link| Arc::ptr_eq(link, &seat.link))) {
                let first_write = !std::mem::replace(&mut seat.link.record.lock().written, true);
                if first_write && !snapshot.contains(key) {
                    // The end of an earlier connection removed it in the meantime. Reconnecting registers it again.
                    seat.dismissal.send_replace(Some(just_removed(key)));
                }
            }
            // The last link stays until its proxy's time is up, to tell whose resource it is.
            let is_done = |link: &Arc<Link>| closed.iter().any(|done| Arc::ptr_eq(done, link));
            let leaving = presence.leaves_at.is_some_and(|at| !expired || at > Instant::now() + BATCH_WINDOW);
            let last = presence.links.last().filter(|_| leaving).cloned();
            presence.links.retain(|link| !is_done(link) || last.as_ref().is_some_and(|last| Arc::ptr_eq(last, link)));
            if presence.links.is_empty() {
                state.proxies.remove(key);
            }
        }
        Ok(())
    }

    async fn follow_store(&self) {
        let (mut snapshots, mut seen) = (self.store.watch(), self.store.snapshot());
        while snapshots.changed().await.is_ok() {
            let snapshot = snapshots.borrow_and_update().clone();
            let changed = |kinds: &[ursa_model::Kind]| -> Vec<_> {
                kinds.iter().flat_map(|kind| snapshot.changes_of(*kind, &seen)).collect()
            };
            let secrets = changed(&[Secret::kind(), GlobalSecret::kind()]);
            let proxies = changed(&[Dataplane::kind(), ZoneIngress::kind(), ZoneEgress::kind()]);
            let insights = changed(&[DataplaneInsight::kind(), ZoneIngressInsight::kind(), ZoneEgressInsight::kind()]);

            let mut keys: Vec<Key> = proxies.iter().map(|change| change.key().clone()).collect();
            keys.extend(insights.iter().filter_map(|change| change.sides().find_map(|side| side.owner.clone())));
            let identities = changed(&[ursa_model::MeshIdentity::kind()]);
            let ends_tokens = |name: &str| name.contains("-token-revocations") || name.contains("-token-signing-");
            if !identities.is_empty() || secrets.iter().any(|change| ends_tokens(&change.key().name)) {
                let state = self.state.lock();
                keys = state.proxies.keys().chain(state.readers.keys()).cloned().collect();
            }
            for key in &keys {
                self.review(&snapshot, key);
                self.review_readers(&snapshot, key);
            }
            for change in &proxies {
                if change.new.is_none() {
                    self.reclaim(change.key(), seen.revision()).await;
                }
            }
            seen = snapshot;
        }
    }

    /// Another instance may take a proxy for gone while it is connected here. Reconnecting registers it again, which
    /// must not undo what an operator did.
    async fn reclaim(&self, key: &Key, known_at: u64) {
        let mut seats = self.state.lock().proxies.get(key).map(|presence| presence.seats.clone()).unwrap_or_default();
        seats.retain(|seat| seat.link.introduction.resource.is_some());
        if seats.is_empty() {
            return;
        }
        let edits = self.store.history(key).await.unwrap_or_default();
        if !edits.first().is_some_and(|edit| edit.change.new.is_none() && edit.authorship.revision > known_at) {
            seats.iter().for_each(|seat| _ = seat.dismissal.send_replace(Some(just_removed(key))));
        }
    }

    /// Ends streams that may not go on, updates probes, and restores an insight that says that a connected proxy is not.
    pub(super) fn review(&self, snapshot: &Snapshot, key: &Key) {
        let seats = self.state.lock().proxies.get(key).map(|presence| presence.seats.clone()).unwrap_or_default();
        let recorded = snapshot.get(&insight::key_of(key)).map_or(&[][..], |stored| insight::subscriptions(stored));
        for seat in seats {
            if let Err(reason) = seat.credential.still_holds(snapshot, key) {
                seat.dismissal.send_replace(Some(reason));
            }
            let wanted = probes::wanted(snapshot, key, &seat.link.introduction.node);
            seat.link.probes.send_if_modified(|probes| std::mem::replace(probes, wanted) != *probes);
            let id = seat.link.record.lock().subscription.id.clone();
            if snapshot.contains(key) && !recorded.iter().any(|each| each.id == id && each.is_open()) {
                self.schedule(key, Duration::ZERO);
            }
        }
    }
}

fn just_removed(key: &Key) -> Error {
    Error::Unavailable(format!("{key} was just removed"))
}

/// Removes the resource of a proxy that left, unless it has since been seen here or on another instance.
pub(super) fn plan_removal(
    snapshot: &Snapshot,
    key: &Key,
    links: &[Arc<Link>],
    live: &[Instance],
    commit: &mut Commit,
) -> bool {
    let Some(last) = links.last() else { return false };
    let (insight_key, own) = (insight::key_of(key), last.record.lock().subscription.clone());
    let stored = snapshot.get(&insight_key);
    let mut others = stored.map(|stored| insight::subscriptions(stored).to_vec()).unwrap_or_default();
    others.retain(|other| other.id != own.id);
    // The newest stream need not be the one that lasts: an attempt that the proxy gave up can be admitted late.
    let outlasts = |other: &Subscription| match (other.is_open(), other.connect_time > own.connect_time) {
        (true, newer) => newer || live.iter().any(|instance| instance.id == other.control_plane_instance_id),
        (false, newer) => newer && other.disconnect_time >= own.disconnect_time,
    };
    if own.is_open() || others.iter().any(outlasts) {
        return false;
    }
    commit.require(insight_key, Expect::still(stored)).delete(key.clone());
    true
}
