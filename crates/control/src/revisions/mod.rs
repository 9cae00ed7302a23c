//! Says how far a revision has got. Nothing is worked out until somebody asks.

pub(crate) mod blame;
mod global;
mod post;
mod replica;
mod roster;
mod standing;
mod zone;

use std::time::Duration;

pub use global::{Ask, Global};
pub use replica::accepted_here;
pub use roster::proxy_kinds;
use serde::{Deserialize, Serialize};
pub use standing::{Rejections, Standing, listed_in};
use ursa_model::{GlobalSecret, label};
use ursa_store::{Change, Snapshot, Store, history::Topic};
pub use zone::Zone;

use crate::driver::Steps;

/// The longest that one round of questions waits. A longer wait is several rounds.
const ROUND: Duration = Duration::from_secs(1);
/// What each step of an answer gets, even when the caller will not wait.
const AT_LEAST: Duration = Duration::from_millis(250);
/// How many different rejections are told of a zone, or of a resource.
const MOST_REJECTIONS: usize = 20;
/// As many as one apply has. It keeps a question within what Kubernetes takes in one object.
const MOST_STEPS: usize = 20_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no revision {asked}; the latest is {latest}")]
    NoSuchRevision { asked: u64, latest: u64 },
    #[error(transparent)]
    Store(#[from] ursa_store::Error),
}

/// What global asks a zone. The answer is a [`ursa_model::status::ZoneStatus`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inquiry {
    /// Global's revision.
    pub revision: u64,
    /// What it did.
    pub steps: Steps,
    /// It is about everything up to the revision, and all that the zone has written itself.
    pub everything: bool,
    /// How long the zone may keep an answer back while it is pending.
    pub wait: Duration,
}

/// What an operator did in `revision`, as far as a zone's proxies can depend on it.
async fn steps_in(store: &Store, revision: u64, on_global: bool) -> Result<Steps, ursa_store::Error> {
    let edits = store.edits(Topic::Commit(revision)).await?;
    let stays = |change: &Change| {
        !change.key().kind.flow.down || change.sides().all(|it| it.labels.has(label::KDS_SYNC, "disabled"))
    };
    let counts = |change: &&Change| !(change.key().kind.is::<GlobalSecret>() || on_global && stays(change));
    Ok(Steps::of(edits.iter().map(|edit| &edit.change).filter(counts).take(MOST_STEPS)))
}

/// A snapshot that includes `revision`.
async fn require(store: &Store, revision: u64) -> Result<Snapshot, Error> {
    let known = store.snapshot();
    let now = if revision <= known.revision() { known } else { store.fresh().await? };
    if revision <= now.revision() {
        Ok(now)
    } else {
        Err(Error::NoSuchRevision { asked: revision, latest: now.revision() })
    }
}
