//! Replaces a mesh's CA in three steps, each taken only when every proxy has confirmed the one before: the new
//! certificate joins the old in the CA's Secret; it moves to the front, and its key signs; the old one goes.
//!
//! The stage is read from those Secrets, so any leader can carry on. [`identity`] does the like for a MeshIdentity.

pub(crate) mod identity;
mod laggards;
mod runner;
#[cfg(test)]
mod tests;
mod witness;

use std::{sync::Arc, time::Duration};

pub use runner::run;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use ursa_identity::{Authority, CA_LIFETIME, DEFAULT_RSA_BITS, RootKey, generate_next_mesh_ca, secret_names};
use ursa_model::{
    Blob, Body, Key, Labels, Mesh, MeshIdentity, MeshTrust, Resource, Secret, Str, Timestamp,
    common::DataSource,
    label,
    mesh::CaBackend,
    rotation::{KeyType, RotationProgress, RotationRequest, Stage, record_of},
};
use ursa_store::{Commit, Expect, Snapshot, Store};
pub use witness::Witness;

use crate::admission::{self, Admission, Role};

const DEFAULT_PAUSE: Duration = Duration::from_secs(10);
const LAGGARDS_NAMED: usize = 20;
/// With an author, a database that is restored to an earlier stage is noticed by the zones.
const AUTHOR: &str = "mesh-system:rotation";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Admission(#[from] admission::Error),
}

impl From<ursa_store::Error> for Error {
    fn from(error: ursa_store::Error) -> Self {
        Self::Admission(error.into())
    }
}

/// What is kept while a rotation is under way.
#[derive(Serialize, Deserialize)]
struct Next {
    cert: String,
    key: Blob,
    pause: Duration,
    force: bool,
}

/// What a proxy reports once it has accepted secrets made from these CA certificates.
pub(crate) fn digest(certificates: &[u8]) -> Str {
    Sha256::digest(certificates).iter().take(8).map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

/// `of` is a Mesh or a MeshIdentity. This takes the place of any rotation of it that is under way, and what that one
/// added stays trusted until this one ends.
pub async fn start(
    store: &Store,
    admission: &Admission,
    of: &Key,
    request: RotationRequest,
    author: Str,
) -> Result<(), Error> {
    if matches!(admission.role(), Role::Federated(_)) {
        return Err(Error::Refused("global sees every zone's proxies through a rotation; start it there".into()));
    }
    if of.kind.is::<MeshIdentity>() {
        return identity::start(store, admission, of, request, author).await;
    }
    let (mesh, snapshot) = (of.name.as_str(), store.fresh().await?);
    let current = Current::of(&snapshot, mesh).map_err(Error::Refused)?;
    if let Some(trust) = snapshot.all_in::<MeshTrust>(mesh).find(|trust| trust.trust_domain == mesh) {
        let advice = "would not follow; finish the move to a MeshIdentity, or remove it";
        return Err(Error::Refused(format!("{} lists the mesh's CA and {advice}", trust.key())));
    }
    let name = mesh.to_owned();
    let record = tokio::task::spawn_blocking(move || {
        let next = current.successor(&name, request)?;
        serde_json::to_vec(&next).map_err(|error| error.to_string())
    });
    let record = record.await.map_err(|error| admission::Error::Keys(error.to_string()))?.map_err(Error::Refused)?;
    // Zones get the new key only once it signs.
    let record = Resource::from_body(record_of(mesh), Body::new(Secret::new(record)))
        .with_labels(Labels::from_iter([(label::KDS_SYNC, "disabled")]));
    let plan = |snapshot: &Snapshot| {
        let mut commit = admission.prepare(snapshot, record.clone())?;
        commit.by(author.clone());
        Ok::<_, Error>(commit)
    };
    store.update(plan).await.map(drop)
}

pub fn is_under_way(snapshot: &Snapshot, of: &Key, witness: &Witness) -> bool {
    of.kind.is::<Mesh>() && snapshot.contains(&record_of(&of.name)) || of_identity(snapshot, of, witness).is_some()
}

fn of_identity(snapshot: &Snapshot, of: &Key, witness: &Witness) -> Option<identity::Rotation> {
    let identity = snapshot.typed::<MeshIdentity>(&of.mesh, &of.name).filter(|identity| identity.key() == of)?;
    identity::Rotation::of(snapshot, identity, &witness.zone)
}

pub async fn progress(store: &Store, of: &Key, witness: &Witness) -> RotationProgress {
    let (snapshot, now) = (&store.snapshot(), Timestamp::now());
    let of_mesh = of.kind.is::<Mesh>().then(|| Rotation::of(snapshot, &of.name)).flatten();
    let (stage, behind): (_, Vec<String>) = match (of_mesh, of_identity(snapshot, of, witness)) {
        (Some(Err(obstacle)), _) => (Stage::Trusting, vec![obstacle]),
        (Some(Ok(rotation)), _) => {
            (rotation.stage(), rotation.laggards(snapshot, now).map(|it| it.to_string()).collect())
        }
        (None, Some(rotation)) => {
            match Vec::from_iter(rotation.laggards(snapshot, now).iter().map(ToString::to_string)) {
                known if known.is_empty() => {
                    (rotation.stage(), witness.lacking(store, &rotation.revisions(), Duration::ZERO).await)
                }
                known => (rotation.stage(), known),
            }
        }
        (None, None) => (Stage::Done, Vec::new()),
    };
    let waiting = behind.len().try_into().unwrap_or(u32::MAX);
    RotationProgress { stage, waiting, waiting_for: behind.into_iter().take(LAGGARDS_NAMED).collect() }
}

/// A mesh's enabled CA.
struct Current {
    backend: CaBackend,
    cert: Arc<Resource>,
    key: Arc<Resource>,
    /// The certificates in `cert`. The first signs.
    trusted: String,
}

impl Current {
    fn of(snapshot: &Snapshot, mesh: &str) -> Result<Self, String> {
        let backend = snapshot.typed::<Mesh>("", mesh).and_then(|mesh| mesh.enabled_ca().cloned());
        let backend = backend.ok_or_else(|| format!("mesh {mesh} has no enabled mTLS backend"))?;
        let names = match backend.provided() {
            Some(ca) => [ca.cert, ca.key].map(|source: Option<DataSource>| Some(source?.secret?.to_string())),
            None => [secret_names::builtin_ca_cert, secret_names::builtin_ca_key]
                .map(|name| Some(name(mesh, &backend.name))),
        };
        match names.map(|name| snapshot.get(&Key::of::<Secret>(mesh, name?)).cloned()) {
            [Some(cert), Some(key)] if cert.key != key.key => {
                let trusted =
                    ursa_identity::certificates_pem(data(&cert)).map_err(|it| format!("{}: {it}", cert.key))?;
                Ok(Self { backend, cert, key, trusted })
            }
            _ => Err(format!("the backend {} must have its certificate and its key in two Secrets", backend.name)),
        }
    }

    /// Slow, if it makes an RSA key.
    fn successor(&self, mesh: &str, request: RotationRequest) -> Result<Next, String> {
        let (cert, key) = match (request.cert, request.key, self.backend.builtin()) {
            (Some(cert), Some(key), _) => (cert, key),
            (None, None, Some(builtin)) => {
                let key = match request.key_type {
                    KeyType::Rsa => RootKey::Rsa(builtin.ca_cert.rsa_bits.unwrap_or(DEFAULT_RSA_BITS)),
                    KeyType::Ec => RootKey::P256,
                };
                let lifetime = builtin.ca_cert.lifetime().map_or(CA_LIFETIME, |lifetime| lifetime.to_std());
                let root = generate_next_mesh_ca(mesh, key, Timestamp::now(), lifetime).map_err(|it| it.to_string())?;
                (Blob::new(root.cert_pem), Blob::new(root.key_pem))
            }
            (None, None, None) => return Err("the mesh's CA is your own, so give the new certificate and key".into()),
            _ => return Err("give both a certificate and its key, or neither".into()),
        };
        let authority = checked_authority(&cert, &key)?;
        let pause = request.pause.map_or(DEFAULT_PAUSE, |pause| pause.to_std());
        Ok(Next { cert: authority.cert_pem().into(), key, pause, force: request.force })
    }
}

fn checked_authority(cert: &[u8], key: &[u8]) -> Result<Authority, String> {
    let authority = Authority::load(cert, key).map_err(|cause| format!("the new CA is unusable: {cause}"))?;
    if !authority.is_valid_at(Timestamp::now()) {
        return Err("the new CA has expired, or is not valid yet".into());
    }
    Ok(authority)
}

struct Rotation {
    current: Current,
    record: Arc<Resource>,
    next: Next,
}

impl Rotation {
    /// `None` if none is under way, and an error if it cannot go on.
    fn of(snapshot: &Snapshot, mesh: &str) -> Option<Result<Self, String>> {
        let record = snapshot.get(&record_of(mesh))?.clone();
        let next = serde_json::from_slice(data(&record)).map_err(|_| format!("{} is damaged; delete it", record.key));
        Some(next.and_then(|next| Ok(Self { current: Current::of(snapshot, mesh)?, record, next })))
    }

    /// Whether the new certificate is first, and whether its key is in place. Kubernetes writes them one by one.
    fn switched(&self) -> [bool; 2] {
        [self.current.trusted.starts_with(&self.next.cert), data(&self.current.key) == &*self.next.key]
    }

    fn stage(&self) -> Stage {
        if self.switched() == [true; 2] { Stage::Reissuing } else { Stage::Trusting }
    }

    /// Whether the next step must wait for the proxies.
    fn needs_confirmation(&self) -> bool {
        self.current.trusted.contains(&self.next.cert) && self.switched() != [true, false]
    }

    fn next_step(&self) -> Commit {
        let (Current { cert, key, trusted, .. }, next) = (&self.current, &self.next);
        let mut commit = Commit::new();
        let mut write = |secret: &Resource, content: &[u8]| {
            let spec = Body::new(Secret::new(content));
            commit.put_if(Resource { spec, ..secret.clone() }, Expect::Version(secret.version));
        };
        if !trusted.contains(&next.cert) {
            write(cert, format!("{trusted}{}", next.cert).as_bytes());
        } else if self.stage() == Stage::Trusting {
            write(cert, format!("{}{}", next.cert, trusted.replace(&next.cert, "")).as_bytes());
            write(key, &next.key);
        } else {
            write(cert, next.cert.as_bytes());
            commit.delete(self.record.key.clone());
        }
        commit.require(self.record.key.clone(), Expect::Version(self.record.version)).by(AUTHOR).into()
    }
}

fn data(secret: &Resource) -> &[u8] {
    secret.spec::<Secret>().map_or(&[], |secret| &secret.data)
}
