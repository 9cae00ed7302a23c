//! Asks whether the proxies have accepted a stage.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use ursa_model::{
    Str,
    status::{State, Status, ZoneStatus},
};
use ursa_store::Store;

use crate::revisions;

/// Gives the state of a revision, or of everything, once it is no longer pending or the time is up.
pub type Ask = Arc<dyn Fn(Option<u64>, Duration) -> BoxFuture<'static, Result<Status, revisions::Error>> + Send + Sync>;

#[derive(Clone)]
pub struct Witness {
    /// The name of the zone that it is in. Empty on global.
    pub zone: Str,
    pub ask: Ask,
}

impl Witness {
    /// Names whoever keeps the first of `revisions` that is not live from being so.
    pub(super) async fn lacking(&self, store: &Store, revisions: &[u64], wait: Duration) -> Vec<String> {
        for &revision in revisions {
            match (self.ask)(Some(revision).filter(|_| store.has_ledger()), wait).await {
                Ok(status) if status.state == State::Live => {}
                Ok(status) => {
                    return status.zones.iter().filter(|it| it.state != State::Live).flat_map(names).collect();
                }
                Err(error) => return vec![format!("the store: {error}")],
            }
        }
        Vec::new()
    }
}

fn names(ZoneStatus { zone, state, reason, behind, .. }: &ZoneStatus) -> Vec<String> {
    if behind.is_empty() {
        return vec![format!("zone {zone}: {}", if reason.is_empty() { state.as_str() } else { reason })];
    }
    behind.iter().map(|it| format!("{} {} in zone {zone} ({})", it.proxy.kind, it.proxy.name, it.lag)).collect()
}
