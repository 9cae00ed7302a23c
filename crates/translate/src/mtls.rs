//! Mutual TLS between proxies: their TLS contexts, and the certificates that those need.

use ursa_engine::{Query, View};
use ursa_model::{
    Blob, Duration, Labels, Mesh, Secret, Str,
    common::{TlsVersion, TlsVersions},
};

use crate::{
    MeshSettings,
    envoy::{
        build,
        matcher::StringMatcher,
        tls::{
            CertificateValidationContext, CommonTlsContext, DownstreamTlsContext, SdsSecretConfig,
            SubjectAltNameMatcher, TlsParameters, UpstreamTlsContext,
            common_tls_context::{CombinedCertificateValidationContext, ValidationContextType},
            subject_alt_name_matcher::SanType,
            tls_parameters::TlsProtocol,
        },
    },
    plan::matchers,
    world::{object, read_source},
};

/// Clients offer this, and a permissive inbound tells mesh TLS from the application's own by it.
pub const ALPN: &str = "kuma";

const DEFAULT_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// The secrets with which a proxy proves who it is and checks its peers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mtls {
    mesh: Str,
    identity_secret: Str,
    trust_secret: Str,
}

/// A certificate that the control plane must issue, and renew, for a proxy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CertificateRequest {
    /// The SDS secret that carries it.
    pub secret: Str,
    /// The SDS secret that carries the issuer's certificate.
    pub trust_secret: Option<Str>,
    pub issuer: Issuer,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Issuer {
    /// What insights call it.
    pub name: Str,
    pub cert: Blob,
    pub key: Blob,
    pub lifetime: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// A SPIFFE ID for each service, and a URI for each tag.
    Workload { mesh: Str, tags: Vec<Labels> },
    /// The server end of the admin listener.
    Admin { hosts: Vec<Str> },
}

impl Mtls {
    pub(crate) fn of(mesh: &MeshSettings, unified_names: bool) -> Option<Self> {
        mesh.ca.as_ref()?;
        let prefixes = if unified_names {
            ["system_mtls_identity_", "system_mtls_ca_"]
        } else {
            ["identity_cert:secret:", "mesh_ca:secret:"]
        };
        let [identity_secret, trust_secret] = prefixes.map(|prefix| format!("{prefix}{}", mesh.name).into());
        Some(Self { mesh: mesh.name.clone(), identity_secret, trust_secret })
    }

    /// Takes any proxy of the mesh.
    pub fn server(&self) -> DownstreamTlsContext {
        DownstreamTlsContext {
            common_tls_context: Some(self.context(Vec::new())),
            require_client_certificate: build::boolean(true),
            ..Default::default()
        }
    }

    /// Takes a server with one of the SPIFFE IDs in `peers`, or with none given any proxy of the mesh.
    pub fn client(&self, sni: &str, peers: &[Str]) -> UpstreamTlsContext {
        let mut context = self.context(peers.iter().map(|peer| matchers::exact(peer.as_str())).collect());
        context.alpn_protocols = vec![ALPN.into()];
        UpstreamTlsContext { common_tls_context: Some(context), sni: sni.into(), ..Default::default() }
    }

    /// `None` until the CA's secrets have arrived.
    pub(crate) fn request(&self, view: &View<'_>, tags: Vec<Labels>) -> Option<CertificateRequest> {
        Some(CertificateRequest {
            secret: self.identity_secret.clone(),
            trust_secret: Some(self.trust_secret.clone()),
            issuer: (*view.get(&MeshIssuer(self.mesh.clone()))).clone()?,
            subject: Subject::Workload { mesh: self.mesh.clone(), tags },
        })
    }

    fn context(&self, mut peers: Vec<StringMatcher>) -> CommonTlsContext {
        if peers.is_empty() {
            peers.push(matchers::prefix(service_id(&self.mesh, "")));
        }
        let peers = peers.into_iter().map(|peer| san(SanType::Uri, peer));
        sds_context(&self.identity_secret, &self.trust_secret, peers.collect())
    }
}

/// The SPIFFE ID of a `kuma.io/service`.
pub fn service_id(mesh: &str, service: &str) -> Str {
    format!("spiffe://{mesh}/{service}").into()
}

pub fn san(of: SanType, matcher: StringMatcher) -> SubjectAltNameMatcher {
    SubjectAltNameMatcher { san_type: of.into(), matcher: Some(matcher), ..Default::default() }
}

pub fn tls_parameters(versions: &TlsVersions) -> TlsParameters {
    let [min, max] = [versions.min, versions.max].map(|version| match version {
        TlsVersion::Auto => TlsProtocol::TlsAuto,
        TlsVersion::Tls10 => TlsProtocol::TlSv10,
        TlsVersion::Tls11 => TlsProtocol::TlSv11,
        TlsVersion::Tls12 => TlsProtocol::TlSv12,
        TlsVersion::Tls13 => TlsProtocol::TlSv13,
    });
    // Envoy's clients stop at TLS 1.2 unless told otherwise.
    let max = if min == TlsProtocol::TlSv13 { min } else { max };
    TlsParameters {
        tls_minimum_protocol_version: min.into(),
        tls_maximum_protocol_version: max.into(),
        ..Default::default()
    }
}

pub(crate) fn sds_context(identity: &str, trust: &str, peers: Vec<SubjectAltNameMatcher>) -> CommonTlsContext {
    let sds = |name: &str| SdsSecretConfig { name: name.into(), sds_config: build::ads() };
    let checks = CertificateValidationContext { match_typed_subject_alt_names: peers, ..Default::default() };
    let validation = CombinedCertificateValidationContext {
        default_validation_context: Some(checks),
        validation_context_sds_secret_config: Some(sds(trust)),
        ..Default::default()
    };
    CommonTlsContext {
        tls_certificate_sds_secret_configs: vec![sds(identity)],
        validation_context_type: Some(ValidationContextType::CombinedValidationContext(validation)),
        ..Default::default()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct MeshIssuer(Str);

impl Query for MeshIssuer {
    type Output = Option<Issuer>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let name = &self.0;
        let mesh = object::<Mesh>(view, "", name)?;
        let backend = mesh.enabled_ca()?;
        let [cert, key] = match backend.provided() {
            Some(ca) => [ca.cert, ca.key].map(|source| read_source(view, name, &source?)),
            None => ["cert", "key"].map(|part| {
                let secret = object::<Secret>(view, name, &format!("{name}.ca-builtin-{part}-{}", backend.name))?;
                Some(secret.data.clone())
            }),
        };
        let lifetime = backend.cert_lifetime().unwrap_or(DEFAULT_LIFETIME);
        Some(Issuer { name: backend.name.clone(), cert: cert?, key: key?, lifetime })
    }
}
