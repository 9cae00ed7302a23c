//! Mutual TLS between proxies: their TLS contexts, and the secrets that those need.

mod context;
mod issuer;
mod spire;
mod trust;

pub(crate) use context::sds_context;
pub use context::{san, tls_parameters};
pub use issuer::{CertificateRequest, Issuer, Subject};
pub(crate) use issuer::{IdentityIssuer, MeshIssuer};
pub(crate) use trust::certificates;
use ursa_engine::{Query, View};
use ursa_model::{Dataplane, Duration, Key, Labels, MeshIdentity, Str, Typed, identity::ProviderType, label};

use crate::{
    Fault, Installation, MeshSettings, Node, Translation,
    envoy::{
        build,
        matcher::StringMatcher,
        tls::{CommonTlsContext, DownstreamTlsContext, UpstreamTlsContext, subject_alt_name_matcher::SanType},
    },
    identity,
    plan::{ClusterPlan, matchers},
    world::all,
};

/// Clients offer this, and a permissive inbound tells mesh TLS from the application's own by it.
pub const ALPN: &str = "kuma";

/// The secrets with which a proxy proves who it is and checks its peers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mtls {
    mesh: Str,
    provider: Provider,
    identity_secret: Str,
    trust_secret: Str,
    /// The trust domains that peers may be of. Empty where the trust secret alone decides.
    domains: Vec<Str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Provider {
    MeshCa,
    Bundled(Key),
    Spire { timeout: Duration },
}

/// The MeshIdentity that is in force for a Dataplane, and the ID that it gives or the reason why it gives none.
#[derive(PartialEq)]
pub(crate) struct Identified {
    identity: Typed<MeshIdentity>,
    pub id: Result<Str, String>,
}

impl Identified {
    pub fn of(view: &View<'_>, dataplane: &Typed<Dataplane>) -> Option<Self> {
        let identities = view.get(&Identities(dataplane.key().mesh.clone()));
        let identity =
            identity::best_match(identities.iter(), dataplane.labels()).filter(|best| identity::in_force(best))?;
        let id = identity::spiffe_id(identity, &Installation::of(view).zone, dataplane.labels());
        Some(Self { identity: identity.clone(), id })
    }

    pub fn fault(&self, dataplane: &Key) -> Option<Fault> {
        let message = format!(
            "{} gives it no SPIFFE ID, so it gets no certificate: {}",
            self.identity.key(),
            self.id.as_ref().err()?
        );
        Some(Fault { culprit: dataplane.clone(), message })
    }
}

impl Mtls {
    /// By the mesh's own CA, which alone is trusted.
    pub(crate) fn closed(mesh: &MeshSettings, unified_names: bool) -> Option<Self> {
        mesh.ca.as_ref()?;
        let prefixes = if unified_names {
            ["system_mtls_identity_", "system_mtls_ca_"]
        } else {
            ["identity_cert:secret:", "mesh_ca:secret:"]
        };
        let [identity_secret, trust_secret] = prefixes.map(|prefix| format!("{prefix}{}", mesh.name).into());
        let domains = vec![mesh.name.clone()];
        Some(Self { mesh: mesh.name.clone(), provider: Provider::MeshCa, identity_secret, trust_secret, domains })
    }

    /// By the mesh's own CA, trusting the mesh's MeshTrusts too.
    pub(crate) fn of(view: &View<'_>, mesh: &MeshSettings, unified_names: bool) -> Option<Self> {
        let closed = Self::closed(mesh, unified_names)?;
        let alone = view.get(&Domains(mesh.name.clone())).is_empty();
        Some(if alone { closed } else { Self { trust_secret: trust::SECRET.into(), domains: Vec::new(), ..closed } })
    }

    /// By a MeshIdentity. A proxy that it gives no ID still insists on TLS, and so is closed to all.
    pub(crate) fn identified(view: &View<'_>, Identified { identity, id }: &Identified) -> Self {
        let mesh = identity.key().mesh.clone();
        if let Some(provider) = identity.provider.as_ref().filter(|provider| provider.r#type == ProviderType::Spire) {
            let timeout = provider.spire.as_ref().and_then(|spire| spire.agent.as_ref()?.timeout);
            let timeout =
                timeout.filter(|timeout| *timeout >= Duration::from_millis(1)).unwrap_or(spire::DEFAULT_TIMEOUT);
            let (identity_secret, trust_secret) =
                (id.clone().unwrap_or("unidentified".into()), spire::ALL_AUTHORITIES.into());
            return Self {
                mesh,
                provider: Provider::Spire { timeout },
                identity_secret,
                trust_secret,
                domains: Vec::new(),
            };
        }
        Self {
            provider: Provider::Bundled(identity.key().clone()),
            identity_secret: identity.resource().kri().to_string().into(),
            trust_secret: trust::SECRET.into(),
            domains: view.get(&Domains(mesh.clone())).to_vec(),
            mesh,
        }
    }

    /// Whether a MeshIdentity certifies the proxy, and not the mesh's own CA.
    pub fn has_identity(&self) -> bool {
        self.provider != Provider::MeshCa
    }

    /// Takes any proxy of the mesh.
    pub fn server(&self) -> DownstreamTlsContext {
        DownstreamTlsContext {
            common_tls_context: Some(self.context(Vec::new())),
            require_client_certificate: build::boolean(true),
            ..Default::default()
        }
    }

    /// As [`Self::server`], but leaves the trust domains to the trust secret, so that a new one drains no connection.
    pub(crate) fn open_server(&self) -> DownstreamTlsContext {
        Self { domains: Vec::new(), ..self.clone() }.server()
    }

    /// Takes a server with one of the SPIFFE IDs in `peers`, or with none given any proxy of the mesh.
    pub fn client(&self, sni: &str, peers: &[Str]) -> UpstreamTlsContext {
        let mut context = self.context(peers.iter().map(|peer| matchers::exact(peer.as_str())).collect());
        context.alpn_protocols = vec![ALPN.into()];
        UpstreamTlsContext { common_tls_context: Some(context), sni: sni.into(), ..Default::default() }
    }

    /// The certificate to issue: by `tags` under the mesh's CA, by `id` under a MeshIdentity. `None` until the
    /// authority's secrets have arrived, and where the control plane is not the issuer.
    pub(crate) fn request(&self, view: &View<'_>, tags: Vec<Labels>, id: Option<&Str>) -> Option<CertificateRequest> {
        let (issuer, subject) = match &self.provider {
            Provider::MeshCa => {
                (view.get(&MeshIssuer(self.mesh.clone())), Subject::Workload { mesh: self.mesh.clone(), tags })
            }
            Provider::Bundled(key) => (view.get(&IdentityIssuer(key.clone())), Subject::Identity(id?.clone())),
            Provider::Spire { .. } => return None,
        };
        let trust_secret = Some(self.trust_secret.clone()).filter(|name| name != trust::SECRET);
        Some(CertificateRequest {
            secret: self.identity_secret.clone(),
            trust_secret,
            issuer: (*issuer).clone()?,
            subject,
        })
    }

    /// The cluster from which the secrets come, if not from the control plane.
    pub(crate) fn agent(&self, node: &Node) -> Option<ClusterPlan> {
        let Provider::Spire { timeout } = self.provider else { return None };
        Some(spire::cluster(node, timeout))
    }

    /// Gives a proxy the mesh's trust bundle, if it checks its peers by that.
    pub(crate) fn add_trust(&self, view: &View<'_>, translation: &mut Translation) {
        if self.trust_secret != trust::SECRET {
            return;
        }
        let trusted = view.get(&trust::Trusts(self.mesh.clone()));
        translation.faults.extend_from_slice(&trusted.faults);
        // Envoy refuses an empty bundle, and without any it takes no peer.
        if !trusted.domains.is_empty() {
            translation
                .config
                .secrets
                .push(view.get(&trust::Bundle { mesh: self.mesh.clone(), with_mesh_ca: !self.has_identity() }));
        }
    }

    fn context(&self, mut peers: Vec<StringMatcher>) -> CommonTlsContext {
        if peers.is_empty() {
            peers.extend(self.domains.iter().map(|domain| matchers::prefix(service_id(domain, ""))));
        }
        let source = if matches!(self.provider, Provider::Spire { .. }) { spire::source() } else { build::ads() };
        let peers = peers.into_iter().map(|peer| san(SanType::Uri, peer));
        context::context_from(source, &self.identity_secret, &self.trust_secret, peers.collect())
    }
}

/// The SPIFFE ID of a `kuma.io/service`.
pub fn service_id(mesh: &str, service: &str) -> Str {
    format!("spiffe://{mesh}/{service}").into()
}

/// The URI by which a certificate from the mesh's own CA shows a tag.
pub(crate) fn tag_uri(key: &str, value: &str) -> Str {
    format!("kuma://{key}/{value}").into()
}

/// The URI by which a permission knows a caller with a tag.
pub fn tag_id(mesh: &str, key: &str, value: &str) -> Str {
    if key == label::SERVICE { service_id(mesh, value) } else { tag_uri(key, value) }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identities(pub Str);

impl Query for Identities {
    type Output = Vec<Typed<MeshIdentity>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        all(view, &self.0)
    }
}

/// The trust domains alone, so that a new authority in one of them changes nothing but the secret.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Domains(Str);

impl Query for Domains {
    type Output = Vec<Str>;

    fn compute(&self, view: &View<'_>) -> Vec<Str> {
        view.get(&trust::Trusts(self.0.clone())).domains.keys().cloned().collect()
    }
}
