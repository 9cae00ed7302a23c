//! A proxy's presence on this instance.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;
use ursa_envoy::{ProxyConfig, ResourceType};
use ursa_model::{
    Str, Timestamp,
    insight::{MtlsInsight, ResponseStats, Subscription},
};

use super::{Error, Shared, credential::Credential, metadata::Introduction, probes::Probes};

/// Counts are first written this soon after connecting, and ever less often up to the configured interval.
const FIRST_FLUSH: Duration = Duration::from_millis(250);
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// All the streams on which a proxy introduced itself alike. They share configuration and one subscription.
pub struct Link {
    pub introduction: Introduction,
    pub config: watch::Receiver<Option<Arc<ProxyConfig>>>,
    pub record: Mutex<Record>,
    pub(super) probes: watch::Sender<Probes>,
    /// Cancelled when the last stream ends.
    pub closed: CancellationToken,
    opened: Instant,
}

/// What is to go in the insight.
pub struct Record {
    pub subscription: Subscription,
    pub certificate: Option<MtlsInsight>,
    /// Whether a write of the counts is scheduled.
    pub scheduled: bool,
    /// Whether it has ever been written.
    pub written: bool,
}

impl Link {
    pub fn new(introduction: Introduction, config: watch::Receiver<Option<Arc<ProxyConfig>>>, instance: Str) -> Self {
        let subscription = Subscription {
            id: uuid::Uuid::new_v4().to_string().into(),
            control_plane_instance_id: instance,
            connect_time: Some(Timestamp::now()),
            version: introduction.version.clone(),
            ..Subscription::default()
        };
        let record = Mutex::new(Record { subscription, certificate: None, scheduled: false, written: false });
        Self {
            introduction,
            config,
            record,
            probes: watch::Sender::default(),
            closed: CancellationToken::new(),
            opened: Instant::now(),
        }
    }
}

/// One stream's share of a [`Link`].
pub struct Seat {
    pub link: Arc<Link>,
    pub credential: Credential,
    pub dismissal: watch::Sender<Option<Error>>,
}

/// An admitted stream. Dropping it disconnects.
pub struct Connection {
    pub(super) shared: Arc<Shared>,
    pub(super) seat: Arc<Seat>,
}

impl Connection {
    pub fn config(&self) -> watch::Receiver<Option<Arc<ProxyConfig>>> {
        self.seat.link.config.clone()
    }

    /// Resolves once [`Self::config`] follows from every commit that was made before this call.
    pub fn caught_up(&self) -> impl Future<Output = ()> + use<> {
        let (store, driver) = (self.shared.store.clone(), self.shared.driver.clone());
        async move {
            while store.fresh().await.is_err() {
                tokio::time::sleep(READ_AGAIN_AFTER).await;
            }
            // The engine answers only after it has passed on what the store holds.
            _ = driver.inspect(|_| ()).await;
        }
    }

    /// Resolves when the stream must end.
    pub async fn dismissed(&self) -> Error {
        dismissed(&self.seat.dismissal).await
    }

    pub fn sent(&self, of: ResourceType) {
        self.count(of, |stats| stats.responses_sent.0 += 1);
    }

    pub fn accepted(&self, of: ResourceType) {
        self.count(of, |stats| stats.responses_acknowledged.0 += 1);
    }

    pub fn rejected(&self, of: ResourceType, reason: &str) {
        // Envoy may quote the resource that it refuses.
        let reason =
            if of == ResourceType::Secret { "(not logged)" } else { &reason[..reason.floor_char_boundary(2000)] };
        tracing::warn!(proxy = %self.seat.link.introduction.key, kind = ?of, ?reason, "the proxy rejected its configuration");
        self.count(of, |stats| stats.responses_rejected.0 += 1);
    }

    fn count(&self, of: ResourceType, add: impl Fn(&mut ResponseStats)) {
        let link = &self.seat.link;
        let mut record = link.record.lock();
        let status = &mut record.subscription.status;
        status.last_update_time = Some(Timestamp::now());
        add(&mut status.total);
        match of {
            ResourceType::Cluster => add(&mut status.cds),
            ResourceType::Endpoints => add(&mut status.eds),
            ResourceType::Listener => add(&mut status.lds),
            ResourceType::Route => add(&mut status.rds),
            ResourceType::Secret => {}
        }
        let already = std::mem::replace(&mut record.scheduled, true);
        drop(record);
        if !already {
            let delay = link.opened.elapsed().max(FIRST_FLUSH).min(self.shared.settings.insight_flush_interval);
            self.shared.schedule(&link.introduction.key, delay);
        }
    }
}

pub(super) async fn dismissed(dismissal: &watch::Sender<Option<Error>>) -> Error {
    let reason = dismissal.subscribe().wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
    reason.unwrap_or_else(|| Error::Unavailable("the control plane is stopping".into()))
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.leave(&self.seat);
    }
}
