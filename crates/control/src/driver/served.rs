//! One proxy's translation and certificates, put together for its streams.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use tokio::{sync::watch, time::Instant};
use tracing::warn;
use ursa_engine::Watch;
use ursa_envoy::{Layer, ProxyConfig, ResourceType};
use ursa_translate::{Fault, Proxy, Purpose, Translation, mtls::CertificateRequest};

use super::{
    certificates::{Certificate, CertificateInfo, Issued, Signer},
    trail::{Bell, Cause, Trail},
};

/// One count for all proxies, so that no number means two things to a proxy that comes back.
static SERIAL: AtomicU64 = AtomicU64::new(1);

pub(super) struct Subscriber {
    pub config: watch::Sender<Option<Arc<ProxyConfig>>>,
    pub certificate: watch::Sender<Option<CertificateInfo>>,
    pub trail: watch::Sender<Option<Arc<Trail>>>,
}

pub(super) struct Served {
    pub proxy: Proxy,
    pub watch: Watch<Proxy>,
    pub since: Instant,
    pub trail: Arc<Trail>,
    /// Set while it has no stream. It is translated only to tell which changes concern it, and gets no certificates.
    pub forgotten_at: Option<Instant>,
    /// The commits that wait for a certificate.
    unfinished: Cause,
    /// The last one that existed. A proxy whose resource has gone keeps what it had.
    translation: Arc<Option<Translation>>,
    /// The revision since which its resource has gone. Its certificates are then left to expire.
    deleted: Option<u64>,
    certificates: Box<[Slot]>,
    published: Option<Arc<ProxyConfig>>,
    subscribers: Vec<Subscriber>,
    holds: usize,
}

/// One SDS secret. The certificate in it stays until its successor is there.
struct Slot {
    request: CertificateRequest,
    current: Option<Certificate>,
    signing: bool,
    renew_at: Option<Instant>,
    failure: Option<String>,
}

impl Served {
    pub fn new(proxy: Proxy, watch: Watch<Proxy>, bell: Bell) -> Self {
        let (translation, certificates) = Default::default();
        Self {
            trail: Arc::new(Trail::new(proxy.key.clone(), bell)),
            forgotten_at: None,
            unfinished: Cause::default(),
            proxy,
            watch,
            since: Instant::now(),
            translation,
            deleted: None,
            certificates,
            published: None,
            subscribers: Vec::new(),
            holds: 0,
        }
    }

    /// The first subscriber gets `current` with new certificates. It follows from the commits `so_far`.
    pub fn subscribe(
        &mut self,
        subscriber: Subscriber,
        (current, so_far): (Arc<Option<Translation>>, Range<u64>),
        signer: &Signer,
    ) {
        subscriber.trail.send_replace(Some(self.trail.clone()));
        self.holds += 1;
        if self.holds == 1 {
            // What a proxy that was here a moment ago lacks is known.
            let is_known = self.forgotten_at.take().is_some() && self.published.is_some();
            (self.translation, self.certificates, self.published) = Default::default();
            self.since = Instant::now();
            self.trail.set_away(false);
            self.translated(current, &if is_known { Cause::default() } else { Cause::new(so_far, []) }, signer);
        }
        self.subscribers.push(subscriber);
        self.notify();
    }

    /// Returns whether anyone is left. If not, it is to be forgotten at `due`.
    pub fn unsubscribe(&mut self, due: Instant) -> bool {
        self.holds -= 1;
        self.subscribers.retain(|subscriber| !subscriber.config.is_closed());
        if self.holds == 0 {
            self.forgotten_at = Some(due);
            self.trail.set_away(true);
        }
        self.holds > 0
    }

    pub fn translated(&mut self, translation: Arc<Option<Translation>>, cause: &Cause, signer: &Signer) {
        let Some(new) = &*translation else {
            self.deleted.get_or_insert(cause.revisions.start);
            return;
        };
        // Nothing was translated for it meanwhile, so any of those commits may concern it.
        let end = if cause.revisions.is_empty() { u64::MAX } else { cause.revisions.end };
        let missed = self.deleted.take().map(|since| Cause { revisions: since..end, written: None, ..cause.clone() });
        let cause = missed.as_ref().unwrap_or(cause);
        let known = self.translation.as_ref().as_ref().map_or(&[][..], |old| &old.faults);
        for fault in new.faults.iter().filter(|fault| !known.contains(fault)) {
            warn!(proxy = %self.proxy.key, culprit = %fault.culprit, error = fault.message, "withholding part of a proxy's configuration");
        }

        let mut held = std::mem::take(&mut self.certificates).into_vec();
        let mut needs_signing = false;
        let slot_for = |request: &CertificateRequest| {
            let lapsed = |slot: &Slot| !slot.signing && slot.renew_at.is_none();
            let old = held.extract_if(.., |slot| slot.request.secret == request.secret).next();
            match old {
                Some(slot) if slot.request == *request && !lapsed(&slot) => slot,
                old => {
                    needs_signing = true;
                    if self.forgotten_at.is_none() {
                        signer.sign(&self.proxy, request);
                    }
                    let (current, renew_at) = old.map(|slot| (slot.current, slot.renew_at)).unwrap_or_default();
                    Slot { request: request.clone(), current, signing: true, renew_at, failure: None }
                }
            }
        };
        self.certificates = new.certificates.iter().map(slot_for).collect();
        self.translation = translation;
        if needs_signing || (self.published.is_none() && self.is_signing()) {
            self.unfinished = self.unfinished.and(cause);
            self.trail.set_unfinished(self.unfinished.revisions.clone());
        }
        self.publish(cause);
    }

    pub fn issued(&mut self, Issued { request, result, renew_at }: Issued) {
        let Some(slot) = self.certificates.iter_mut().find(|slot| slot.request == request) else {
            return;
        };
        (slot.signing, slot.renew_at) = (false, Some(renew_at));
        slot.failure = result.as_ref().err().map(|error| format!("it cannot be given a certificate: {error}"));
        match result {
            Ok(certificate) => slot.current = Some(certificate),
            Err(error) => {
                warn!(proxy = %self.proxy.key, issuer = %request.issuer.name, %error, "cannot issue a certificate")
            }
        }
        self.publish(&self.unfinished.clone());
    }

    /// When the next certificate is due.
    pub fn renewal(&self) -> Option<Instant> {
        self.certificates.iter().filter_map(|slot| slot.renew_at).min()
    }

    pub fn renew(&mut self, now: Instant, signer: &Signer) {
        for slot in self.certificates.iter_mut() {
            let is_due = slot.renew_at.take_if(|due| *due <= now).is_some();
            if is_due
                && self.deleted.is_none()
                && self.forgotten_at.is_none()
                && !std::mem::replace(&mut slot.signing, true)
            {
                signer.sign(&self.proxy, &slot.request);
            }
        }
    }

    fn is_signing(&self) -> bool {
        self.certificates.iter().any(|slot| slot.signing)
    }

    fn publish(&mut self, cause: &Cause) {
        let Some(translation) = &*self.translation else { return };
        // The first configuration goes out whole. Later ones do not wait for signing.
        if self.published.is_none() && self.is_signing() {
            return;
        }
        let mut config = translation.config.clone();
        let held = self.certificates.iter().filter_map(|slot| slot.current.as_ref());
        config.secrets.push(Layer::new(held.flat_map(|certificate| certificate.secrets.iter().cloned())));
        let missing = self.certificates.iter().filter(|slot| slot.current.is_none());
        config.withheld.extend(missing.map(|slot| (ResourceType::Secret, slot.request.secret.clone())));
        config.serial = self.published.as_ref().map_or(0, |published| published.serial);
        let is_new = self.published.as_deref() != Some(&config);
        if is_new {
            self.published = Some(Arc::new(ProxyConfig { serial: SERIAL.fetch_add(1, Ordering::Relaxed), ..config }));
        }
        // The trail hears first, since the proxy may answer at once.
        if let Some(config) = self.published.as_ref().filter(|_| self.proxy.purpose == Purpose::Serve) {
            let failures = self.certificates.iter().filter_map(|slot| slot.failure.clone());
            let failures = failures.map(|message| Fault { culprit: self.proxy.key.clone(), message });
            let faults = translation.faults.iter().cloned().chain(failures).collect();
            let is_finished = !self.unfinished.revisions.is_empty() && !self.is_signing();
            self.trail.published(&if is_finished { self.unfinished.and(cause) } else { cause.clone() }, config, faults);
            if is_finished {
                self.unfinished = Cause::default();
                self.trail.set_unfinished(0..0);
            }
        }
        if is_new {
            self.notify();
        }
    }

    fn notify(&self) {
        // An egress has one for each mesh.
        let certificates = self.certificates.iter().filter_map(|slot| slot.current.as_ref()?.workload.clone());
        let certificate = certificates.reduce(|first, other| CertificateInfo {
            authorities: first.authorities.merged(&other.authorities),
            ..first
        });
        for subscriber in &self.subscribers {
            replace_if_changed(&subscriber.certificate, &certificate, PartialEq::eq);
            replace_if_changed(&subscriber.config, &self.published, |a, b| {
                a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
            });
        }
    }
}

fn replace_if_changed<T: Clone>(sender: &watch::Sender<T>, value: &T, same: impl Fn(&T, &T) -> bool) {
    sender.send_if_modified(|current| {
        let changed = !same(current, value);
        current.clone_from(value);
        changed
    });
}
