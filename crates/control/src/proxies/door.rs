//! Bounds how many proxies one instance takes on. Those that get in queue in the store and the driver, in order.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{Error, Shared, link::Link, metadata::Introduction, open_link};

/// So that proxies for which no configuration can be built do not fill the queue.
const PLACE_KEPT_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Proxies that are connected.
    pub connected: usize,
    /// Streams that wait for their first configuration.
    pub waiting: usize,
}

pub(super) struct Door(Arc<Semaphore>);

/// A place in the queue. A further stream of a proxy that is connected needs none.
pub(super) struct Place(Option<OwnedSemaphorePermit>);

impl Door {
    pub fn new(capacity: Capacity) -> Self {
        Self(Arc::new(Semaphore::new(capacity.waiting.min(Semaphore::MAX_PERMITS))))
    }
}

impl Shared {
    pub(super) fn enter(&self, introduction: &Introduction) -> Result<Place, Error> {
        let (state, Capacity { connected, waiting }) = (self.state.lock(), self.settings.capacity);
        if open_link(&state, introduction).is_some() {
            return Ok(Place(None));
        }
        let retry = |limit: String| Error::Unavailable(format!("this control plane has {limit}; retry"));
        if state.proxies.len() >= connected && !state.proxies.contains_key(&introduction.key) {
            return Err(retry(format!("its limit of {connected} proxies (dpServer.maxProxies)")));
        }
        let place = self.door.0.clone().try_acquire_owned();
        place.map(Some).map(Place).map_err(|_| retry(format!("{waiting} proxies waiting (dpServer.maxWaitingProxies)")))
    }
}

impl Place {
    pub fn keep_until_served(self, link: &Link) {
        let Some(permit) = self.0.filter(|_| link.config.borrow().is_none()) else { return };
        let mut config = link.config.clone();
        tokio::spawn(async move {
            _ = timeout(PLACE_KEPT_FOR, config.wait_for(Option::is_some)).await;
            drop(permit);
        });
    }
}
