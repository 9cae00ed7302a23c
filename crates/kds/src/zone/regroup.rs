//! A zone that has lost its store must not tell global that it is empty: the other zones would stop calling it, though
//! its proxies still run and are about to register again.

use std::time::Duration;

use tokio::{sync::OnceCell, time::timeout};
use ursa_model::{Dataplane, MeshZoneAddress, Spec, ZoneIngress, label};
use ursa_store::{Snapshot, Store};

use super::link::Link;

/// Envoy's longest pause between attempts is 30 seconds.
const ALL_RETURN_WITHIN: Duration = Duration::from_secs(40);
const QUIET_FOR: Duration = Duration::from_secs(10);

pub(super) struct Regrouping {
    /// Has a value once there is nothing to wait for, so that it outlasts a session.
    done: OnceCell<()>,
}

impl Regrouping {
    /// Before the first session.
    pub fn new(snapshot: &Snapshot) -> Self {
        Self { done: OnceCell::new_with(Link::read(snapshot).synced.then_some(())) }
    }

    /// Only a zone that the others have been calling waits, so a new one joins at once.
    pub async fn finish(&self, store: &Store, zone: &str, is_called: bool) {
        let regroup = async || {
            if is_called {
                tracing::warn!("global knows this zone, but its store is new; waiting for its proxies to return");
                _ = timeout(ALL_RETURN_WITHIN, until_quiet(store, zone)).await;
            }
        };
        self.done.get_or_init(regroup).await;
    }
}

async fn until_quiet(store: &Store, zone: &str) {
    let mut snapshots = store.watch();
    _ = snapshots.wait_for(|now| has_way_in(now, zone)).await;
    loop {
        let known = snapshots.borrow().count(Dataplane::kind());
        let another = snapshots.wait_for(|now| now.count(Dataplane::kind()) > known);
        if !matches!(timeout(QUIET_FOR, another).await, Ok(Ok(_))) {
            return;
        }
    }
}

/// Whether `snapshot` has an address at which other zones call `zone`.
pub(crate) fn has_way_in(snapshot: &Snapshot, zone: &str) -> bool {
    let mut ways_in = snapshot.list(ZoneIngress::kind()).chain(snapshot.list(MeshZoneAddress::kind()));
    ways_in.any(|it| it.labels.value(label::ZONE) == zone)
}
