//! Issues certificates off the engine's thread, and wraps them as SDS secrets.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::mpsc, time::Instant};
use ursa_envoy::{Encoded, build};
use ursa_identity::{ADMIN_CLIENT_NAME, Authority, San, workload_sans};
use ursa_model::{Blob, Labels, Str, Timestamp};
use ursa_translate::{
    Proxy,
    envoy::tls::{CertificateValidationContext, Secret, TlsCertificate, secret::Type},
    mtls::{CertificateRequest, Issuer, Subject},
};

use super::worker::Outcome;

const RENEW_AT_SHARE_OF_LIFETIME: f64 = 0.8;
const SOONEST_RENEWAL: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// What insights say of a workload certificate.
#[derive(Clone, Debug, PartialEq)]
pub struct CertificateInfo {
    pub backend: Str,
    pub issued: Timestamp,
    pub expires: Timestamp,
    /// By mesh, a digest of the CA certificates that came with it.
    pub authorities: Labels,
}

pub(super) struct Certificate {
    pub secrets: Vec<Arc<Encoded>>,
    pub workload: Option<CertificateInfo>,
}

pub(super) struct Issued {
    pub request: CertificateRequest,
    pub result: Result<Certificate, ursa_identity::Error>,
    pub renew_at: Instant,
}

/// The latest CA of each name.
type Authorities = Mutex<HashMap<(Str, Str), Arc<Loaded>>>;

struct Loaded {
    source: (Blob, Blob, Option<Str>),
    authority: Authority,
    /// Shared by all that it certifies.
    trust: Option<Arc<Encoded>>,
    digests: Labels,
}

pub(super) struct Signer {
    authorities: Arc<Authorities>,
    report: mpsc::UnboundedSender<Outcome>,
}

impl Signer {
    pub fn new(report: mpsc::UnboundedSender<Outcome>) -> Self {
        Self { authorities: Arc::default(), report }
    }

    pub fn sign(&self, proxy: &Proxy, request: &CertificateRequest) {
        let (proxy, request) = (proxy.clone(), request.clone());
        let (authorities, report) = (self.authorities.clone(), self.report.clone());
        tokio::task::spawn_blocking(move || {
            let (wait, result) = match issue(&authorities, &request) {
                Ok((lifetime, certificate)) => (lifetime.mul_f64(RENEW_AT_SHARE_OF_LIFETIME), Ok(certificate)),
                Err(error) => (RETRY_AFTER, Err(error)),
            };
            let renew_at = Instant::now() + wait.max(SOONEST_RENEWAL);
            _ = report.send(Outcome::Issued(proxy, Box::new(Issued { request, result, renew_at })));
        });
    }
}

fn issue(
    authorities: &Authorities,
    request: &CertificateRequest,
) -> Result<(Duration, Certificate), ursa_identity::Error> {
    let (loaded, now) = (load(authorities, request)?, Timestamp::now());
    let names = match &request.subject {
        Subject::Workload { mesh, tags } => {
            workload_sans(mesh, tags.iter().flat_map(Labels::iter).map(|(key, value)| (key.as_str(), value.as_str())))
        }
        Subject::Identity(id) => vec![San::Uri(id.to_string())],
        Subject::Admin { hosts } => admin_names(hosts),
    };
    let certified = loaded.authority.issue(&names, now, request.issuer.lifetime.to_std())?;
    let identity = Type::TlsCertificate(TlsCertificate {
        certificate_chain: build::inline_bytes(certified.cert_pem),
        private_key: build::inline_bytes(certified.key_pem),
        ..Default::default()
    });
    let secrets = [secret(&request.secret, identity)].into_iter().chain(loaded.trust.clone());
    let info = CertificateInfo {
        backend: request.issuer.name.clone(),
        issued: now,
        expires: certified.not_after,
        authorities: loaded.digests.clone(),
    };
    let workload = (!matches!(request.subject, Subject::Admin { .. })).then_some(info);
    let lifetime = certified.not_after.duration_since(now).try_into().unwrap_or_default();
    Ok((lifetime, Certificate { secrets: secrets.collect(), workload }))
}

/// A proxy chooses its own address. With the control plane's name, it could read every other's admin interface.
fn admin_names(hosts: &[Str]) -> Vec<San> {
    hosts.iter().filter(|host| !host.eq_ignore_ascii_case(ADMIN_CLIENT_NAME)).map(|host| San::host(host)).collect()
}

fn load(authorities: &Authorities, request: &CertificateRequest) -> Result<Arc<Loaded>, ursa_identity::Error> {
    let Issuer { name, cert, key, .. } = &request.issuer;
    let slot = (request.secret.clone(), name.clone());
    let (source, mut authorities) = ((cert.clone(), key.clone(), request.trust_secret.clone()), authorities.lock());
    if let Some(loaded) = authorities.get(&slot).filter(|known| known.source == source) {
        return Ok(loaded.clone());
    }
    let authority = Authority::load(cert, key)?;
    let trust =
        CertificateValidationContext { trusted_ca: build::inline_bytes(authority.cert_pem()), ..Default::default() };
    let trust = request.trust_secret.as_ref().map(|name| secret(name, Type::ValidationContext(trust)));
    let digests = match &request.subject {
        Subject::Workload { mesh, .. } => Labels::from_iter([(mesh.clone(), crate::rotation::digest(cert))]),
        _ => Labels::default(),
    };
    let loaded = Arc::new(Loaded { source, authority, trust, digests });
    authorities.insert(slot, loaded.clone());
    Ok(loaded)
}

fn secret(name: &Str, content: Type) -> Arc<Encoded> {
    Arc::new(Encoded::new(name.clone(), &Secret { name: name.to_string(), r#type: Some(content) }))
}

#[test]
fn no_proxy_is_certified_under_the_control_planes_name() {
    assert_eq!(admin_names(&["Kuma-CP".into(), "web.test".into()]), [San::Dns("web.test".into())]);
}
