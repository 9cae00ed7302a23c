//! The store's backend on a Kubernetes API server: one watch for each kind, and compare-and-swap on single objects.

mod cache;
mod comparison;
mod conditions;
mod lease;
mod write;

use std::{pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use cache::Cache;
pub use conditions::Conditions;
pub(crate) use conditions::without_rejection;
use futures::StreamExt;
use kube::{
    Api, Client,
    api::DynamicObject,
    runtime::watcher::{self, Event},
};
use lease::Leases;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use ursa_model::{Key, Kind, Str};
use ursa_store::{
    Change, Error, Instance, Membership, Result,
    backend::{Feed, Leniency, Objects, Position, Update},
};

use crate::{
    object::{Codec, Form, api_resource},
    watch::{config, persistently},
};

pub(crate) const CALL_WITHIN: Duration = Duration::from_secs(15);
const WRITES_AT_ONCE: usize = 16;

pub struct Kubernetes {
    shared: Arc<Shared>,
    leases: Leases,
    writing: Semaphore,
    comparisons: comparison::Turns,
    _watches: DropGuard,
}

struct Shared {
    client: Client,
    codec: Codec,
    cache: Mutex<Cache>,
    stirred: Notify,
}

impl Kubernetes {
    /// Returns once every kind has been listed. Until then it keeps trying, and logs why.
    pub async fn open(client: Client, codec: Codec) -> Self {
        let leases = Leases::new(&client, &codec.system_namespace);
        let shared = Arc::new(Shared { client, codec, cache: Mutex::default(), stirred: Notify::new() });
        let (stop, listed) = (CancellationToken::new(), watch::Sender::new(0));
        let kinds: Vec<Kind> = shared.codec.registry().kinds().collect();
        let watches = stop.clone().drop_guard();
        for &kind in &kinds {
            tokio::spawn(stop.clone().run_until_cancelled_owned(shared.clone().follow(kind, listed.clone())));
        }
        _ = listed.subscribe().wait_for(|count| *count == kinds.len()).await;
        Self {
            shared,
            leases,
            writing: Semaphore::new(WRITES_AT_ONCE),
            comparisons: Default::default(),
            _watches: watches,
        }
    }

    pub fn conditions(&self) -> Conditions {
        Conditions(self.shared.clone())
    }
}

impl Shared {
    /// An empty namespace stands for all of them.
    fn api(&self, kind: Kind, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client.clone(), &api_resource(kind)),
            _ => Api::namespaced_with(self.client.clone(), namespace, &api_resource(kind)),
        }
    }

    /// Where all of a kind's objects are, and the field selector that picks them.
    fn whereabouts(&self, kind: Kind) -> (Api<DynamicObject>, Option<String>) {
        let system = self.codec.system_namespace.as_str();
        match Form::of(kind) {
            Form::Secret(r#type) => (self.api(kind, system), Some(format!("type={type}"))),
            Form::ConfigMap => (self.api(kind, system), None),
            Form::Namespaced | Form::ClusterWide => (self.api(kind, ""), None),
        }
    }

    async fn follow(self: Arc<Self>, kind: Kind, listed: watch::Sender<usize>) {
        let (api, field_selector) = self.whereabouts(kind);
        let config = watcher::Config { field_selector, ..config() };
        let events = persistently(api_resource(kind).plural, watcher::watcher(api, config));
        let (mut events, mut listed) = (pin!(events), Some(listed));
        while let Some(event) = events.next().await {
            let Ok(event) = event else { continue };
            let complete = matches!(event, Event::InitDone);
            if self.cache.lock().take(&self.codec, kind, event) {
                self.stirred.notify_one();
            }
            if let Some(listed) = listed.take_if(|_| complete) {
                listed.send_modify(|count| *count += 1);
            }
        }
    }
}

#[async_trait]
impl Feed for Kubernetes {
    async fn read(&self, _after: Option<Position>) -> Result<Update> {
        Ok(self.shared.cache.lock().drain())
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn stirred(&self) {
        self.shared.stirred.notified().await;
    }

    async fn heartbeat(&self, instance: &Instance, lease: Duration) -> Result<Membership> {
        within(lease / 2, self.leases.renew(instance, lease)).await?.map_err(Error::unavailable)
    }

    async fn leave(&self, instance: &Instance) -> Result<()> {
        within(CALL_WITHIN, self.leases.release(instance)).await?.map_err(Error::unavailable)
    }
}

#[async_trait]
impl Objects for Kubernetes {
    async fn write(&self, changes: &[Change], leniency: Leniency) -> Result<Vec<(Key, Str)>> {
        self.write_in_stages(changes, leniency).await
    }

    async fn catch_up(&self) -> Result<()> {
        self.comparisons.take(self.shared.compare()).await
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(limit, call).await.map_err(|_| Error::unavailable("the Kubernetes API server does not answer"))
}
