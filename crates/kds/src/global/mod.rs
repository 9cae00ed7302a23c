//! Global's side: the server that zones dial.

mod auth;
mod forward;
mod insight;
mod service;
mod upload;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use auth::{Auth, AuthMode, Exemption, ZoneTokens};
pub use forward::ForwardError;
use prost::bytes::Bytes;
use tokio::sync::{Semaphore, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::{codec::CompressionEncoding::Gzip, service::Routes};
use ursa_model::{GlobalSecret, Resource, Spec, Str, ZoneInsight, read::Decoder};
use ursa_store::Store;

use crate::{
    AdminQuery, Answerers, MAX_MESSAGE_BYTES,
    catalog::Publisher,
    export::Direction,
    wire::{global_kds_service_server::GlobalKdsServiceServer, kds_sync_service_server::KdsSyncServiceServer},
};

pub struct Settings {
    pub auth: Auth,
    /// How often, at most, a zone's counters are written to its ZoneInsight.
    pub insight_flush_interval: Duration,
    /// How often zones are asked to say that they are alive.
    pub health_check_interval: Duration,
    /// How often each zone's copies are compared with what it sent. Zero means never.
    pub drift_check_interval: Duration,
    /// Where the other replicas reach this one, if there can be others.
    pub replica_address: Str,
}

/// The KDS server. Cloning it is cheap.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    store: Store,
    settings: Settings,
    decoder: Decoder,
    publisher: Publisher,
    forwarder: forward::Forwarder,
    answerers: OnceLock<Answerers>,
    uploads: upload::Uploads,
    first_syncs: Arc<Semaphore>,
    /// Fires when a key or a list of revocations may have changed.
    secrets_changed: watch::Sender<()>,
    stop: CancellationToken,
    streams: TaskTracker,
}

impl Server {
    pub fn new(store: Store, settings: Settings, stop: CancellationToken) -> Self {
        let decoder = Decoder::new(store.registry().clone());
        let publisher = Publisher::new(store.clone(), Direction::Down);
        let (forwarder, uploads, secrets_changed, streams) = Default::default();
        Self(Arc::new(Shared {
            store,
            settings,
            decoder,
            publisher,
            forwarder,
            answerers: OnceLock::new(),
            uploads,
            first_syncs: Arc::new(Semaphore::new(upload::FIRST_SYNCS_AT_ONCE)),
            secrets_changed,
            stop,
            streams,
        }))
    }

    /// The gRPC services. Each request must carry `ConnectInfo<SocketAddr>`.
    pub fn router(&self) -> axum::Router {
        let sync = KdsSyncServiceServer::new(self.clone());
        let admin = GlobalKdsServiceServer::new(self.clone());
        Routes::new(sync.accept_compressed(Gzip).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(admin.accept_compressed(Gzip).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .into_axum_router()
    }

    /// Feeds the streams until told to stop, and then waits for each zone to be recorded as offline.
    pub async fn run(self) {
        let shared = &self.0;
        shared.stop.run_until_cancelled(async { tokio::join!(shared.publisher.run(), self.review_streams()) }).await;
        shared.streams.close();
        shared.streams.wait().await;
    }

    /// Asks a proxy's zone for Envoy's own view. `proxy` is global's copy of a Dataplane, ZoneIngress or ZoneEgress.
    pub async fn envoy_admin(&self, proxy: &Resource, query: AdminQuery) -> Result<Vec<u8>, ForwardError> {
        self.0.forwarder.ask(&self.0.store.snapshot(), proxy, query).await
    }

    /// Asks a zone that is connected to this replica. `question` and the answer are a [`crate::Question`]'s JSON.
    pub async fn question(&self, zone: &Str, subject: &str, question: Bytes) -> Result<Vec<u8>, ForwardError> {
        self.0.forwarder.question(&self.0.store.snapshot(), zone, subject, question).await
    }

    /// Lets zones ask these questions. Only the first call counts.
    pub fn answer_with(&self, answerers: Answerers) {
        self.0.answerers.get_or_init(|| answerers);
    }

    async fn review_streams(&self) {
        let mut snapshots = self.0.store.watch();
        let mut seen = snapshots.borrow().clone();
        while snapshots.changed().await.is_ok() {
            let now = snapshots.borrow_and_update().clone();
            if now.changes_of(GlobalSecret::kind(), &seen).next().is_some() {
                self.0.secrets_changed.send_replace(());
            }
            if now.may_be_restored_since(&seen) {
                self.0.streams.spawn(insight::close_own(self.0.store.clone(), now.only(ZoneInsight::kind())));
            }
            for change in now.changes_of(ZoneInsight::kind(), &seen) {
                self.0.uploads.review(&self.0.store, &change.key().name);
            }
            seen = now;
        }
    }
}
