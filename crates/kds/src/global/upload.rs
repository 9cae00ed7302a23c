//! Takes in a zone's resources.
//!
//! An older stream, on this replica or on one that was paused, may still hold stale responses. So the ZoneInsight names
//! the one stream that may write, and each commit depends on that.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use ursa_model::{Key, MeshService, Spec, Str, Timestamp, ZoneIngress, ZoneInsight, zone::Unsynced};
use ursa_store::{Commit, Expect, Snapshot, Store};
use uuid::Uuid;

use super::insight;
use crate::{
    receiver::Batch,
    relay_stamp,
    stream::{self, Inbox, Incoming, store_failed},
    wire::DeltaResponse,
};

/// A first sync is held in memory until it is whole, so only this many zones send theirs at once.
pub(super) const FIRST_SYNCS_AT_ONCE: usize = 16;
/// After this long, a slow zone goes on without keeping the others waiting.
const TURN_LASTS: Duration = Duration::from_secs(10);
const RECORD_AT_MOST_EVERY: Duration = Duration::from_secs(1);

const SUPERSEDED: &str = "a newer stream has come from a zone of this name; if this keeps happening, two zones share \
                          the name, and each needs its own in URSA_MULTIZONE_ZONE_NAME";

/// Each zone's latest stream on this replica.
#[derive(Default)]
pub(super) struct Uploads(Mutex<HashMap<Str, Upload>>);

#[derive(Clone)]
pub(super) struct Upload {
    zone: Str,
    id: Str,
    superseded: CancellationToken,
}

impl Uploads {
    pub async fn claim(&self, store: &Store, zone: &Str) -> Result<Upload, Status> {
        let id: Str = Uuid::new_v4().to_string().into();
        insight::edit(store, zone, |insight| insight.upload_id = id.clone()).await.map_err(store_failed)?;
        let upload = Upload { zone: zone.clone(), id, superseded: CancellationToken::new() };
        let mut uploads = self.0.lock();
        if !upload.is_current(&store.snapshot()) {
            return Err(Status::aborted(SUPERSEDED));
        }
        if let Some(older) = uploads.insert(zone.clone(), upload.clone()) {
            older.superseded.cancel();
        }
        Ok(upload)
    }

    /// Ends the zone's stream if it may no longer write.
    pub fn review(&self, store: &Store, zone: &Str) {
        let mut uploads = self.0.lock();
        if uploads.get(zone).is_some_and(|upload| !upload.is_current(&store.snapshot()))
            && let Some(older) = uploads.remove(zone)
        {
            older.superseded.cancel();
        }
    }
}

impl Upload {
    pub async fn run(
        self,
        inbox: Inbox<'_>,
        mut responses: impl Incoming<DeltaResponse>,
        turn: OwnedSemaphorePermit,
    ) -> Result<Infallible, Status> {
        let record = self.record(inbox.store, inbox.unsynced.subscribe(), turn);
        let opened = inbox.store.snapshot().only(ZoneInsight::kind());
        // Kuma answers kind by kind, and never for one that it lacks.
        let mut awaited = vec![ZoneIngress::kind(), MeshService::kind()];
        let guard = |batch: &Batch, snapshot: &Snapshot, commit: &mut Commit| {
            // A batch would build on what the restore may have taken.
            if snapshot.may_be_restored_since(&opened) {
                return Err(stream::restored().into());
            }
            if !self.is_current(snapshot) {
                return Err(self.dismissal().into());
            }
            awaited.retain(|kind| !batch.synced && !batch.whole.contains(kind));
            relay_stamp::raise(&self.zone, awaited.is_empty().then(Timestamp::now), snapshot, commit);
            if !commit.is_empty() {
                let key = Key::global::<ZoneInsight>(self.zone.clone());
                commit.require(key.clone(), Expect::still(snapshot.get(&key)));
            }
            Ok(())
        };
        tokio::select! {
            stopped = inbox.receive(&mut responses, guard) => Ok(stopped?),
            Err(error) = record => Err(store_failed(error)),
            () = self.superseded.cancelled() => Err(self.dismissal()),
        }
    }

    fn is_current(&self, snapshot: &Snapshot) -> bool {
        snapshot.typed::<ZoneInsight>("", &self.zone).is_some_and(|insight| insight.upload_id == self.id)
    }

    fn dismissal(&self) -> Status {
        tracing::warn!(zone = %self.zone, "{SUPERSEDED}");
        Status::aborted(SUPERSEDED)
    }

    /// Gives up the turn after the first batch, and from then on shows what was refused.
    async fn record(
        &self,
        store: &Store,
        mut faults: watch::Receiver<Option<Vec<Unsynced>>>,
        turn: OwnedSemaphorePermit,
    ) -> ursa_store::Result<()> {
        _ = timeout(TURN_LASTS, faults.clone().changed()).await;
        drop(turn);
        while faults.changed().await.is_ok() {
            let unsynced = faults.borrow_and_update().clone().unwrap_or_default();
            let change = |insight: &mut ZoneInsight| {
                (insight.unsynced_on_global, insight.proxies_unknown) = (unsynced.clone(), false);
            };
            insight::edit(store, &self.zone, change).await?;
            sleep(RECORD_AT_MOST_EVERY).await;
        }
        Ok(())
    }
}
