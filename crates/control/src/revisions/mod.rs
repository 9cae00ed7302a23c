//! Says how far a revision has got. Nothing is worked out until somebody asks.

mod global;

use std::time::Duration;

pub use global::{Ask, Global};
use serde::{Deserialize, Serialize};

/// The longest that one round of questions waits. A longer wait is several rounds.
const ROUND: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no revision {asked}; the latest is {latest}")]
    NoSuchRevision { asked: u64, latest: u64 },
    #[error(transparent)]
    Store(#[from] ursa_store::Error),
}

/// What global asks a zone. The answer is a [`ursa_model::status::ZoneStatus`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inquiry {
    /// Global's revision.
    pub revision: u64,
    /// It is about everything up to the revision, and all that the zone has written itself.
    pub everything: bool,
    /// How long the zone may keep an answer back while it is pending.
    pub wait: Duration,
}
