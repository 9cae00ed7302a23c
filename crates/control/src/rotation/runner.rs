use std::{collections::HashMap, time::Duration};

use tokio::time::{Instant, sleep, timeout};
use ursa_model::{Mesh, Secret, Spec, Str, Timestamp};
use ursa_store::{Snapshot, Store};

use super::{Rotation, laggards::Laggard};

/// Each look is a pass over a mesh's proxies, whose insights change in bursts.
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// When each stage was first seen confirmed, by mesh and the versions of the Secrets that make the stage.
type Confirmed = HashMap<(Str, u64, u64), Instant>;

/// Advances every rotation. It is for the leader of global or of a lone zone, and returns when the store closes.
pub async fn run(store: Store) {
    let (mut snapshots, mut confirmed) = (store.watch(), Confirmed::new());
    loop {
        let snapshot = snapshots.borrow_and_update().clone();
        let meshes = snapshot.list(Mesh::kind());
        let rotations: Vec<_> = meshes.filter_map(|mesh| Rotation::of(&snapshot, &mesh.key.name)?.ok()).collect();
        if rotations.is_empty() {
            confirmed.clear();
            let mut seen = snapshot;
            let may_start = |now: &Snapshot| {
                let before = std::mem::replace(&mut seen, now.clone());
                [Secret::kind(), Mesh::kind()].into_iter().any(|kind| now.changes_of(kind, &before).next().is_some())
            };
            if snapshots.wait_for(may_start).await.is_err() {
                return;
            }
            continue;
        }
        let mut patience = Duration::MAX;
        for rotation in &rotations {
            patience = patience.min(advance(&store, &snapshot, rotation, &mut confirmed).await);
        }
        sleep(BETWEEN_LOOKS).await;
        if let Ok(Err(_)) = timeout(patience, snapshots.changed()).await {
            return;
        }
    }
}

/// Returns when to look again, if the store does not change before then.
async fn advance(store: &Store, snapshot: &Snapshot, rotation: &Rotation, confirmed: &mut Confirmed) -> Duration {
    let (mesh, now) = (&rotation.record.key.mesh, Timestamp::now());
    if rotation.needs_confirmation() {
        match rotation.laggards(snapshot, now).next() {
            Some(Laggard::Proxy { until: Some(end), .. }) => return end.duration_since(now).unsigned_abs(),
            Some(_) => return Duration::MAX,
            None => {}
        }
        let stage = (mesh.clone(), rotation.record.version, rotation.current.cert.version);
        let left = rotation.next.pause.saturating_sub(confirmed.entry(stage).or_insert_with(Instant::now).elapsed());
        if !left.is_zero() {
            return left;
        }
    }
    match store.commit(rotation.next_step()).await {
        Ok(_) => {
            let stage = Rotation::of(&store.snapshot(), mesh).and_then(Result::ok).map(|now| now.stage());
            tracing::info!(%mesh, stage = %stage.unwrap_or_default(), "rotating the CA");
        }
        Err(error) => tracing::warn!(%mesh, %error, "cannot advance the CA's rotation; will try again"),
    }
    RETRY_AFTER
}
