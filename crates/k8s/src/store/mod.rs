//! The store's backend on a Kubernetes API server: one watch for each kind, and compare-and-swap on single objects.

mod cache;
mod lease;
mod write;

use std::{pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use cache::Cache;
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
use ursa_model::Kind;
use ursa_store::{
    Change, Error, Instance, Membership, Result,
    backend::{Feed, Objects, Position, Update},
};

use crate::object::{Codec, Form, api_resource};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
const CALL_WITHIN: Duration = Duration::from_secs(15);
const WRITES_AT_ONCE: usize = 16;
/// A watch is opened anew this often, which bounds how long a dead connection can go unnoticed.
const WATCH_SECONDS: u32 = 120;

pub struct Kubernetes {
    shared: Arc<Shared>,
    leases: Leases,
    writing: Semaphore,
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
        Self { shared, leases, writing: Semaphore::new(WRITES_AT_ONCE), _watches: watches }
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

    async fn follow(self: Arc<Self>, kind: Kind, listed: watch::Sender<usize>) {
        let (system, config) =
            (self.codec.system_namespace.as_str(), watcher::Config::default().timeout(WATCH_SECONDS));
        let (api, config) = match Form::of(kind) {
            Form::Secret(r#type) => (self.api(kind, system), config.fields(&format!("type={type}"))),
            Form::ConfigMap => (self.api(kind, system), config),
            Form::Namespaced | Form::ClusterWide => (self.api(kind, ""), config),
        };
        let (mut events, mut listed) = (pin!(watcher::watcher(api, config)), Some(listed));
        let (mut pause, mut failed) = (FIRST_RETRY, tokio::time::Instant::now());
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    let complete = matches!(event, Event::InitDone);
                    if self.cache.lock().take(&self.codec, kind, event) {
                        self.stirred.notify_one();
                    }
                    if let Some(listed) = listed.take_if(|_| complete) {
                        listed.send_modify(|count| *count += 1);
                    }
                }
                Err(error) => {
                    // A healthy watch may yield nothing for hours, so only time tells that the last failure has passed.
                    pause = if failed.elapsed() > LAST_RETRY * 3 { FIRST_RETRY } else { (pause * 2).min(LAST_RETRY) };
                    if pause < LAST_RETRY && pause * 2 >= LAST_RETRY {
                        tracing::warn!(%kind, %error, "cannot watch; the last known state stands. Are the CRDs installed?");
                    }
                    tokio::time::sleep(pause).await;
                    failed = tokio::time::Instant::now();
                }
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
    async fn write(&self, changes: &[Change], strict: bool) -> Result<()> {
        self.write_in_stages(changes, strict).await
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(limit, call).await.map_err(|_| Error::unavailable("the Kubernetes API server does not answer"))
}
