//! What a zone durably remembers about its global.

use serde::{Deserialize, Serialize};
use ursa_model::{Config, Key, Resource};
use ursa_store::{Commit, Error, Expect, Snapshot, Store};

use crate::receiver::{Arrival, Batch};

const RECORD: &str = "ursa-global-link";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Link {
    /// One whole sync has been applied, so the zone need never wait for global again.
    pub synced: bool,
    cluster_id: Option<String>,
    pub last_commit: Option<String>,
    /// That commit's revision on global.
    pub watermark: u64,
    /// The last global that was met is a stranger, and waits to be accepted.
    held_back: bool,
}

/// Why global's state cannot be taken as the truth.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Stranger {
    #[error("global has cluster id {offered:?}, and this zone joined {joined:?}: its database may be new or another's")]
    OtherCluster { joined: String, offered: String },
    #[error(
        "global lacks a change that this zone got from it: its database may be from a backup. If the change was \
             another zone's, this ends when that zone has synced"
    )]
    LostCommit,
}

impl Link {
    pub fn read(snapshot: &Snapshot) -> Self {
        let record = snapshot.typed::<Config>("", RECORD);
        record.and_then(|record| serde_json::from_str(&record.config).ok()).unwrap_or_default()
    }

    /// False at first, and from when an operator accepts a stranger until its first batch.
    pub fn has_joined(&self) -> bool {
        self.cluster_id.is_some()
    }

    /// Checks a batch's cluster id, and records the batch in the commit that applies it.
    pub fn advance(batch: &Batch, from_ursa: bool, snapshot: &Snapshot, commit: &mut Commit) -> Result<(), Stranger> {
        let mut link = Self::read(snapshot);
        let key = Key::global::<Config>(Config::CLUSTER_ID);
        let offered = match batch.arrivals.get(&key) {
            Some(Arrival::Put(resource)) => resource.spec::<Config>().map(|id| id.config.clone()),
            None if !batch.whole.contains(&key.kind) => link.cluster_id.clone(),
            _ => None,
        };
        if let Some(joined) = link.cluster_id.take().filter(|joined| Some(joined) != offered.as_ref()) {
            return Err(Stranger::OtherCluster { joined, offered: offered.unwrap_or_default() });
        }
        // After a sync from Kuma the zone holds no commit of Ursa's, so a later Ursa global need know none.
        let last_commit = batch.commit_id.clone().or(link.last_commit).filter(|_| from_ursa);
        let watermark = batch.watermark.unwrap_or(link.watermark);
        Self { synced: link.synced || batch.synced, cluster_id: offered, last_commit, watermark, held_back: false }
            .write(snapshot, commit);
        Ok(())
    }

    fn write(&self, snapshot: &Snapshot, commit: &mut Commit) {
        if *self != Self::read(snapshot) {
            let record = Resource::new("", RECORD, Config { config: serde_json::to_string(self).unwrap_or_default() });
            let expect = Expect::still(snapshot.get(&record.key));
            commit.put_if(record, expect);
        }
    }

    pub async fn hold_back(store: &Store) -> Result<(), Error> {
        Self::edit(store, |link| Self { held_back: true, ..link }).await
    }

    /// Returns when an operator has accepted the stranger, or the store has closed.
    pub async fn released(store: &Store) {
        let _ = store.watch().wait_for(|now| !Self::read(now).held_back).await;
    }

    async fn edit(store: &Store, change: impl Fn(Self) -> Self) -> Result<(), Error> {
        let plan = |snapshot: &Snapshot| {
            let mut commit = Commit::new();
            change(Self::read(snapshot)).write(snapshot, &mut commit);
            Ok(commit)
        };
        store.update(plan).await.map(drop)
    }
}

/// The latest commit of global's operators that the zone has applied.
pub fn last_commit(snapshot: &Snapshot) -> Option<uuid::Uuid> {
    Link::read(snapshot).last_commit?.parse().ok()
}

/// Returns once the zone's store has had one whole sync, now or before a restart.
pub async fn first_sync(store: &Store) -> Result<(), Error> {
    store.watch().wait_for(|now| Link::read(now).synced).await.map(drop).map_err(|_| Error::Closed)
}

/// Lets a sync that is held back go on, which deletes from the zone whatever global lacks. At any other time it
/// does nothing, so that it cannot leave the zone open to a later stranger.
pub async fn accept_global(store: &Store) -> Result<(), Error> {
    Link::edit(store, |link| if link.held_back { Link { synced: link.synced, ..Link::default() } } else { link }).await
}
