//! Closes the subscriptions that an instance left open when it died.

use std::sync::Arc;

use tokio::time::sleep;
use ursa_model::{
    Body, DataplaneInsight, Resource, Spec, Str, Timestamp, ZoneEgressInsight, ZoneIngressInsight, ZoneInsight,
    insight::Subscription,
};
use ursa_store::{Commit, Error, Expect, Instance, Snapshot, Store};

use super::runner::RETRY_AFTER;

/// Sweeps at the start of a term, and whenever the list of instances changes. Returns when the store closes.
pub(super) async fn close_abandoned(store: &Store, is_global: bool) {
    let mut membership = store.membership();
    loop {
        membership.mark_unchanged();
        match sweep(store, is_global).await {
            Ok(()) if membership.changed().await.is_ok() => {}
            Ok(()) | Err(Error::Closed) => return,
            Err(Error::Conflict(_)) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot close the subscriptions of dead instances; will try again");
                sleep(RETRY_AFTER).await;
            }
        }
    }
}

async fn sweep(store: &Store, is_global: bool) -> Result<(), Error> {
    // In this order, an instance that has only just started cannot be in the snapshot and missing from the list.
    let snapshot = store.fresh().await?;
    let live = store.live_instances().await?;
    // Each is a commit of its own, because the proxies are reconnecting meanwhile.
    let commits = plan(&snapshot, &live, is_global, Timestamp::now()).into_iter().map(|commit| store.commit(commit));
    futures::future::join_all(commits).await.into_iter().try_for_each(|result| result.map(drop))
}

/// On global the proxies' insights are copies, which their zones look after.
pub(super) fn plan(snapshot: &Snapshot, live: &[Instance], is_global: bool, time: Timestamp) -> Vec<Commit> {
    let close = |holder: &Str, disconnect_time: &mut Option<Timestamp>| {
        if !live.iter().any(|instance| instance.id == *holder) {
            disconnect_time.get_or_insert(time);
        }
    };
    if is_global {
        return rewrite(snapshot, |insight: &mut ZoneInsight| {
            insight.subscriptions.iter_mut().for_each(|it| close(&it.global_instance_id, &mut it.disconnect_time));
        });
    }
    let close_all = |subscriptions: &mut [Subscription]| {
        subscriptions.iter_mut().for_each(|it| close(&it.control_plane_instance_id, &mut it.disconnect_time));
    };
    let mut commits = rewrite(snapshot, |insight: &mut DataplaneInsight| close_all(&mut insight.subscriptions));
    commits.extend(rewrite(snapshot, |insight: &mut ZoneIngressInsight| close_all(&mut insight.subscriptions)));
    commits.extend(rewrite(snapshot, |insight: &mut ZoneEgressInsight| close_all(&mut insight.subscriptions)));
    commits
}

fn rewrite<S: Spec>(snapshot: &Snapshot, change: impl Fn(&mut S)) -> Vec<Commit> {
    let rewritten = |stored: &Arc<Resource>| {
        let mut spec = stored.spec::<S>()?.clone();
        change(&mut spec);
        let resource = Resource { spec: Body::new(spec), ..(**stored).clone() };
        (resource.spec != stored.spec).then(|| Commit::new().put_if(resource, Expect::Version(stored.version)).into())
    };
    snapshot.list(S::kind()).filter_map(rewritten).collect()
}
