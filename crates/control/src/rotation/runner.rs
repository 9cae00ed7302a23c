use std::{collections::HashMap, time::Duration};

use tokio::time::{Instant, sleep, timeout};
use ursa_model::{Key, Mesh, MeshIdentity, Secret, Spec, Timestamp};
use ursa_store::{Commit, Snapshot, Store};

use super::{Rotation, Witness, identity, laggards::Laggard};

/// Each look is a pass over a mesh's proxies, whose insights change in bursts.
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long one rotation may keep the others waiting while its proxies answer.
const ANSWERS_WITHIN: Duration = Duration::from_secs(1);

/// When each stage was first seen confirmed, by its record and the versions of the Secrets that make the stage.
type Confirmed = HashMap<(Key, u64, u64), Instant>;

/// Advances every rotation. It is for the leader of global or of a lone zone, and returns when the store closes.
pub async fn run(store: Store, witness: Witness) {
    let (mut snapshots, mut confirmed) = (store.watch(), Confirmed::new());
    loop {
        let snapshot = snapshots.borrow_and_update().clone();
        let meshes = snapshot.list(Mesh::kind());
        let of_meshes: Vec<_> = meshes.filter_map(|mesh| Rotation::of(&snapshot, &mesh.key.name)?.ok()).collect();
        let identities = snapshot.all::<MeshIdentity>();
        let of_identities: Vec<_> =
            identities.filter_map(|it| identity::Rotation::of(&snapshot, it, &witness.zone)).collect();
        if of_meshes.is_empty() && of_identities.is_empty() {
            confirmed.clear();
            let mut seen = snapshot;
            let may_start = |now: &Snapshot| {
                let before = std::mem::replace(&mut seen, now.clone());
                let kinds = [Secret::kind(), Mesh::kind(), MeshIdentity::kind()];
                kinds.into_iter().any(|kind| now.changes_of(kind, &before).next().is_some())
            };
            if snapshots.wait_for(may_start).await.is_err() {
                return;
            }
            continue;
        }
        let mut patience = Duration::MAX;
        for rotation in &of_meshes {
            patience = patience.min(advance(&store, &snapshot, rotation, &mut confirmed).await);
        }
        for rotation in &of_identities {
            patience = patience.min(advance_identity(&store, &snapshot, &witness, rotation, &mut confirmed).await);
        }
        sleep(BETWEEN_LOOKS).await;
        if let Ok(Err(_)) = timeout(patience, snapshots.changed()).await {
            return;
        }
    }
}

/// Returns when to look again, if the store does not change before then.
async fn advance(store: &Store, snapshot: &Snapshot, rotation: &Rotation, confirmed: &mut Confirmed) -> Duration {
    let (record, now) = (&rotation.record, Timestamp::now());
    if rotation.needs_confirmation() {
        if let Some(laggard) = rotation.laggards(snapshot, now).next() {
            return patience_with(&laggard, now);
        }
        let stage = (record.key.clone(), record.version, rotation.current.cert.version);
        if let Some(left) = rest_of(rotation.next.pause, stage, confirmed) {
            return left;
        }
    }
    take_step(store, &record.key, Ok(rotation.next_step())).await
}

async fn advance_identity(
    store: &Store,
    snapshot: &Snapshot,
    witness: &Witness,
    rotation: &identity::Rotation,
    confirmed: &mut Confirmed,
) -> Duration {
    let (record, now) = (&rotation.record, Timestamp::now());
    if let Some(commit) = rotation.spread(snapshot) {
        return take_step(store, &record.key, Ok(commit)).await;
    }
    if let Some(laggard) = rotation.laggards(snapshot, now).first() {
        return patience_with(laggard, now);
    }
    if !witness.lacking(store, &rotation.revisions(), ANSWERS_WITHIN).await.is_empty() {
        return RETRY_AFTER;
    }
    match rest_of(rotation.pause(), (record.key.clone(), record.version, 0), confirmed) {
        Some(left) => left,
        None => take_step(store, &record.key, rotation.next_stage(snapshot)).await,
    }
}

fn patience_with(laggard: &Laggard<'_>, now: Timestamp) -> Duration {
    match laggard {
        Laggard::Proxy { until: Some(end), .. } => end.duration_since(now).unsigned_abs(),
        _ => Duration::MAX,
    }
}

fn rest_of(pause: Duration, stage: (Key, u64, u64), confirmed: &mut Confirmed) -> Option<Duration> {
    Some(pause.saturating_sub(confirmed.entry(stage).or_insert_with(Instant::now).elapsed())).filter(|it| !it.is_zero())
}

async fn take_step(store: &Store, record: &Key, step: Result<Commit, String>) -> Duration {
    match async { store.commit(step?).await.map_err(|error| error.to_string()) }.await {
        Ok(committed) => tracing::info!(%record, revision = committed.revision, "a CA's rotation has taken a step"),
        Err(error) => tracing::warn!(%record, %error, "cannot advance a CA's rotation; will try again"),
    }
    RETRY_AFTER
}
