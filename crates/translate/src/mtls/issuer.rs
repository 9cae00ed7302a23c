//! The authorities that sign proxies' certificates.

use ursa_engine::{Query, View};
use ursa_model::{Blob, Duration, Key, Labels, Mesh, MeshIdentity, Secret, Str};

use crate::{
    identity::{self, Material},
    world::{content, object, read_source},
};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(24 * 3600);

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
    /// One SPIFFE ID.
    Identity(Str),
    /// The server end of the admin listener.
    Admin { hosts: Vec<Str> },
}

/// A mesh's enabled CA backend. `None` until its secrets have arrived.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct MeshIssuer(pub Str);

impl Query for MeshIssuer {
    type Output = Option<Issuer>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let name = &self.0;
        let mesh = object::<Mesh>(view, "", name)?;
        let backend = mesh.enabled_ca()?;
        let [cert, key] = match backend.provided() {
            Some(ca) => [ca.cert, ca.key].map(|source| read_source(view, name, &source?)),
            None => {
                ["cert", "key"].map(|part| secret(view, name, &format!("{name}.ca-builtin-{part}-{}", backend.name)))
            }
        };
        let lifetime = backend.cert_lifetime().unwrap_or(DEFAULT_LIFETIME);
        Some(Issuer { name: backend.name.clone(), cert: cert?, key: key?, lifetime })
    }
}

/// A bundled MeshIdentity's authority. `None` while a part of it is missing.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct IdentityIssuer(pub Key);

impl Query for IdentityIssuer {
    type Output = Option<Issuer>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Key { mesh, name, .. } = &self.0;
        let identity = object::<MeshIdentity>(view, mesh, name)?;
        let [cert, key] = identity::authority(&identity)?.map(|material| match material {
            Material::Secret(name) => secret(view, mesh, &name),
            Material::Inline(text) => Some(Blob::new(text)),
            Material::Outside(lookup) => content(view, &lookup),
        });
        let expiry = identity::bundled(&identity)?.certificate_parameters.as_ref().and_then(|each| each.expiry);
        let lifetime = expiry.filter(|expiry| *expiry > Duration::ZERO).unwrap_or(DEFAULT_LIFETIME);
        Some(Issuer { name: identity.resource().kri().to_string().into(), cert: cert?, key: key?, lifetime })
    }
}

fn secret(view: &View<'_>, mesh: &str, name: &str) -> Option<Blob> {
    object::<Secret>(view, mesh, name).map(|secret| secret.data.clone())
}
