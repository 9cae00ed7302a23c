//! One proxy's translation and certificates, put together for its streams.

use std::sync::Arc;

use tokio::{sync::watch, time::Instant};
use tracing::warn;
use ursa_engine::Watch;
use ursa_envoy::{Layer, ProxyConfig, ResourceType};
use ursa_translate::{Proxy, Translation, mtls::CertificateRequest};

use super::certificates::{Certificate, CertificateInfo, Issued, Signer};

pub(super) struct Subscriber {
    pub config: watch::Sender<Option<Arc<ProxyConfig>>>,
    pub certificate: watch::Sender<Option<CertificateInfo>>,
}

pub(super) struct Served {
    pub proxy: Proxy,
    pub watch: Watch<Proxy>,
    pub since: Instant,
    /// The last one that existed. A proxy whose resource has gone keeps what it had.
    translation: Arc<Option<Translation>>,
    /// Its resource has gone, so its certificates are left to expire.
    deleted: bool,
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
}

impl Served {
    pub fn new(proxy: Proxy, watch: Watch<Proxy>) -> Self {
        let (translation, certificates) = Default::default();
        Self {
            proxy,
            watch,
            since: Instant::now(),
            translation,
            deleted: false,
            certificates,
            published: None,
            subscribers: Vec::new(),
            holds: 0,
        }
    }

    pub fn subscribe(&mut self, subscriber: Subscriber) {
        self.holds += 1;
        self.subscribers.push(subscriber);
        self.notify();
    }

    /// Returns whether anyone is left.
    pub fn unsubscribe(&mut self) -> bool {
        self.holds -= 1;
        self.subscribers.retain(|subscriber| !subscriber.config.is_closed());
        self.holds > 0
    }

    pub fn translated(&mut self, translation: Arc<Option<Translation>>, signer: &Signer) {
        self.deleted = translation.is_none();
        let Some(new) = &*translation else { return };
        let known = self.translation.as_ref().as_ref().map_or(&[][..], |old| &old.faults);
        for fault in new.faults.iter().filter(|fault| !known.contains(fault)) {
            warn!(proxy = %self.proxy.key, culprit = %fault.culprit, error = fault.message, "withholding part of a proxy's configuration");
        }

        let mut held = std::mem::take(&mut self.certificates).into_vec();
        let slot_for = |request: &CertificateRequest| {
            let lapsed = |slot: &Slot| !slot.signing && slot.renew_at.is_none();
            let old = held.extract_if(.., |slot| slot.request.secret == request.secret).next();
            match old {
                Some(slot) if slot.request == *request && !lapsed(&slot) => slot,
                old => {
                    signer.sign(&self.proxy, request);
                    let (current, renew_at) = old.map(|slot| (slot.current, slot.renew_at)).unwrap_or_default();
                    Slot { request: request.clone(), current, signing: true, renew_at }
                }
            }
        };
        self.certificates = new.certificates.iter().map(slot_for).collect();
        self.translation = translation;
        self.publish();
    }

    pub fn issued(&mut self, Issued { request, result, renew_at }: Issued) {
        let Some(slot) = self.certificates.iter_mut().find(|slot| slot.request == request) else {
            return;
        };
        (slot.signing, slot.renew_at) = (false, Some(renew_at));
        match result {
            Ok(certificate) => slot.current = Some(certificate),
            Err(error) => {
                warn!(proxy = %self.proxy.key, issuer = %request.issuer.name, %error, "cannot issue a certificate")
            }
        }
        self.publish();
    }

    /// When the next certificate is due.
    pub fn renewal(&self) -> Option<Instant> {
        self.certificates.iter().filter_map(|slot| slot.renew_at).min()
    }

    pub fn renew(&mut self, now: Instant, signer: &Signer) {
        for slot in self.certificates.iter_mut() {
            let is_due = slot.renew_at.take_if(|due| *due <= now).is_some();
            if is_due && !self.deleted && !std::mem::replace(&mut slot.signing, true) {
                signer.sign(&self.proxy, &slot.request);
            }
        }
    }

    fn publish(&mut self) {
        let Some(translation) = &*self.translation else { return };
        // The first configuration goes out whole. Later ones do not wait for signing.
        if self.published.is_none() && self.certificates.iter().any(|slot| slot.signing) {
            return;
        }
        let mut config = translation.config.clone();
        let held = self.certificates.iter().filter_map(|slot| slot.current.as_ref());
        config.secrets.push(Layer::new(held.flat_map(|certificate| certificate.secrets.iter().cloned())));
        let missing = self.certificates.iter().filter(|slot| slot.current.is_none());
        config.withheld.extend(missing.map(|slot| (ResourceType::Secret, slot.request.secret.clone())));
        if self.published.as_deref() != Some(&config) {
            self.published = Some(Arc::new(config));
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
