//! A proxy's presence on this instance.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;
use ursa_envoy::{Holding, ProxyConfig, ResourceSet, ResourceType};
use ursa_model::{
    Key, Labels, Str, Timestamp,
    insight::{MtlsInsight, ResponseStats, Subscription},
};
use ursa_observe::metrics::METRICS;

use super::{Error, Shared, credential::Credential, metadata::Introduction, probes::Probes};
use crate::{
    driver::{Attachment, CertificateInfo, Trail},
    revisions::blame,
};

/// Counts are first written this soon after connecting, and ever less often up to the configured interval.
const FIRST_FLUSH: Duration = Duration::from_millis(250);
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// All the streams on which a proxy introduced itself alike. They share configuration and one subscription.
pub struct Link {
    pub introduction: Introduction,
    pub config: watch::Receiver<Option<Arc<ProxyConfig>>>,
    certificate: watch::Receiver<Option<CertificateInfo>>,
    trail: watch::Receiver<Option<Arc<Trail>>>,
    pub record: Mutex<Record>,
    pub(super) probes: watch::Sender<Probes>,
    /// Cancelled when the last stream ends.
    pub closed: CancellationToken,
    pub(super) opened: Instant,
}

/// What is to go in the insight.
pub struct Record {
    pub subscription: Subscription,
    pub certificate: Option<MtlsInsight>,
    /// Whether a write of the counts is scheduled.
    pub scheduled: bool,
    /// Whether it has ever been written.
    pub written: bool,
    /// The control plane asked it to reconnect.
    pub sent_away: bool,
}

impl Link {
    pub fn new(introduction: Introduction, attachment: &Attachment, instance: Str) -> Self {
        let subscription = Subscription {
            id: uuid::Uuid::new_v4().to_string().into(),
            control_plane_instance_id: instance,
            connect_time: Some(Timestamp::now()),
            version: introduction.version.clone(),
            ..Subscription::default()
        };
        let record =
            Mutex::new(Record { subscription, certificate: None, scheduled: false, written: false, sent_away: false });
        Self {
            introduction,
            config: attachment.config.clone(),
            certificate: attachment.certificate.clone(),
            trail: attachment.trail.clone(),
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
    /// The CAs that came with the secrets that this stream last accepted, if it is one that carries secrets.
    pub authorities: Mutex<Option<Labels>>,
}

/// An admitted stream. Dropping it disconnects.
pub struct Connection {
    pub(super) shared: Arc<Shared>,
    pub(super) seat: Arc<Seat>,
}

impl Connection {
    pub(super) fn new(shared: Arc<Shared>, seat: Arc<Seat>) -> Self {
        METRICS.xds_streams.inc();
        // A counter that starts at 1 would hide its first increase.
        ResourceType::ALL.into_iter().for_each(|of| _ = METRICS.xds_nacks.of(service_of(of)));
        Self { shared, seat }
    }

    pub fn config(&self) -> watch::Receiver<Option<Arc<ProxyConfig>>> {
        self.seat.link.config.clone()
    }

    /// For a proxy that returns. Resolves once [`Self::config`] follows from every commit that was made before this call.
    pub fn caught_up(&self) -> impl Future<Output = ()> + use<> {
        self.shared.clone().caught_up(self.seat.link.introduction.key.clone())
    }

    /// Resolves when the stream must end.
    pub async fn dismissed(&self) -> Error {
        dismissed(&self.seat.dismissal).await
    }

    pub fn sent(&self, of: ResourceType) {
        METRICS.xds_pushes.of(service_of(of)).inc();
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
        METRICS.xds_nacks.of(service_of(of)).inc();
        self.count(of, |stats| stats.responses_rejected.0 += 1);
    }

    /// Says whether the proxy has come with no configuration at all.
    pub async fn introduced(&self, is_empty: bool) {
        if let Ok(trail) = self.seat.link.trail.clone().wait_for(Option::is_some).await {
            trail.iter().for_each(|trail| trail.introduced(is_empty));
        }
    }

    /// What the proxy has accepted on this stream.
    pub fn holds(&self, holdings: Vec<Holding>) {
        if let Some(trail) = &*self.seat.link.trail.borrow() {
            trail.holds(self.id(), holdings);
        }
    }

    /// No other stream has it while this one lasts.
    fn id(&self) -> u64 {
        Arc::as_ptr(&self.seat).addr() as u64
    }

    /// The proxy has accepted `secrets`, as far as this stream subscribes to them.
    pub fn holds_secrets(&self, secrets: &ResourceSet) {
        let link = &self.seat.link;
        let authorities = link.certificate.borrow().as_ref().map(|info| info.authorities.clone()).unwrap_or_default();
        if link.config.borrow().as_ref().is_some_and(|latest| latest.secrets == *secrets) {
            *self.seat.authorities.lock() = Some(authorities);
            self.shared.note_authorities(link);
        }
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

impl Shared {
    pub(super) async fn caught_up(self: Arc<Self>, returning: Key) {
        self.regrouping.wait_for_the_rest(&returning).await;
        while self.store.current().await.is_err() {
            tokio::time::sleep(READ_AGAIN_AFTER).await;
        }
        self.driver.caught_up().await;
    }

    /// Keeps in the subscription whatever holds the proxy on old configuration. Never returns.
    pub(super) async fn note_rejections(&self, link: &Link) {
        let trail = link.trail.clone().wait_for(Option::is_some).await.ok().and_then(|trail| trail.clone());
        let Some(trail) = trail else { return std::future::pending().await };
        loop {
            let troubled = trail.troubled.notified();
            let found = match trail.is_troubled() {
                true => blame::rejections(&trail, &self.store.snapshot(), self.driver.installation()),
                false => Vec::new(),
            };
            if std::mem::replace(&mut link.record.lock().subscription.rejections, found.clone()) != found {
                self.schedule(&link.introduction.key, Duration::ZERO);
            }
            troubled.await;
        }
    }

    /// Records the CAs that a proxy holds, once all its streams agree. A CA's rotation waits for this.
    pub(super) fn note_authorities(&self, link: &Arc<Link>) {
        let key = &link.introduction.key;
        let mut held: Vec<Labels> = {
            let state = self.state.lock();
            let seats = state.proxies.get(key).into_iter().flat_map(|presence| &presence.seats);
            seats.filter(|seat| Arc::ptr_eq(&seat.link, link)).filter_map(|it| it.authorities.lock().clone()).collect()
        };
        held.dedup();
        let Ok([agreed]) = <[Labels; 1]>::try_from(held) else { return };
        let mut record = link.record.lock();
        let earlier = std::mem::replace(&mut record.subscription.authorities, agreed.clone());
        // The first rides with the counts of the new connection.
        let is_urgent = earlier != agreed && !(earlier.is_empty() && record.scheduled);
        drop(record);
        if is_urgent {
            self.schedule(key, Duration::ZERO);
        }
    }
}

fn service_of(of: ResourceType) -> &'static str {
    match of {
        ResourceType::Cluster => "cds",
        ResourceType::Endpoints => "eds",
        ResourceType::Listener => "lds",
        ResourceType::Route => "rds",
        ResourceType::Secret => "sds",
    }
}

pub(super) async fn dismissed(dismissal: &watch::Sender<Option<Error>>) -> Error {
    let reason = dismissal.subscribe().wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
    reason.unwrap_or_else(|| Error::Unavailable("the control plane is stopping".into()))
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.seat.link.trail.borrow().iter().for_each(|trail| trail.ended(self.id()));
        METRICS.xds_streams.dec();
        self.shared.leave(&self.seat);
        self.shared.note_authorities(&self.seat.link);
    }
}
