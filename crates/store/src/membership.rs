//! Which instances share the store, and which of them leads.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use ursa_model::Str;
use uuid::Uuid;

use crate::{Feed, Fence, Result};

/// One running control plane process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// New at every start.
    pub id: Str,
}

impl Instance {
    /// An instance whose id starts with `host`, so that people can find it.
    pub fn on(host: &str) -> Self {
        Self { id: format!("{host}-{:08x}", Uuid::new_v4().as_fields().0).into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Membership {
    /// This instance's term, while it leads.
    pub fence: Option<Fence>,
    /// The live instances, this one included.
    pub instances: Vec<Instance>,
}

impl Membership {
    /// For a backend that only one process can open.
    pub fn alone(instance: &Instance) -> Self {
        Self { fence: Some(Fence::default()), instances: vec![instance.clone()] }
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub instance: Instance,
    /// How long a leader that has gone silent keeps its place.
    pub lease: Duration,
    /// How often the backend is searched for rows that went missing. Zero means never.
    pub audit_interval: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { instance: Instance::on("ursa"), lease: Duration::from_secs(10), audit_interval: Duration::ZERO }
    }
}

pub(crate) struct Member {
    feed: Arc<dyn Feed>,
    options: Options,
    published: watch::Sender<Membership>,
    /// Counted from before the last heartbeat was sent, so never later than the backend's own count.
    expires: Instant,
}

impl Member {
    pub async fn join(feed: Arc<dyn Feed>, options: Options) -> Result<Self> {
        let expires = Instant::now() + options.lease;
        let membership = feed.heartbeat(&options.instance, options.lease).await?;
        Ok(Self { feed, options, published: watch::Sender::new(membership), expires })
    }

    pub fn subscribe(&self) -> watch::Receiver<Membership> {
        self.published.subscribe()
    }

    /// Sends heartbeats until no handle on the store is left.
    pub async fn run(mut self) {
        if !self.feed.is_shared() {
            return self.published.closed().await;
        }
        while !self.published.is_closed() {
            let leading = self.published.borrow().fence.is_some();
            tokio::select! {
                (membership, expires) = self.next_heartbeat() => {
                    self.expires = expires;
                    self.published.send_if_modified(|known| std::mem::replace(known, membership.clone()) != membership);
                }
                () = sleep_until(self.expires), if leading => self.published.send_modify(|known| known.fence = None),
            }
        }
    }

    async fn next_heartbeat(&self) -> (Membership, Instant) {
        let Options { instance, lease, .. } = &self.options;
        loop {
            sleep(*lease / 4).await;
            let expires = Instant::now() + *lease;
            match self.feed.heartbeat(instance, *lease).await {
                Ok(membership) => return (membership, expires),
                Err(error) => tracing::warn!(%error, "could not renew this instance's lease"),
            }
        }
    }
}
