//! Replaces a MeshIdentity's authority. Each zone may have one of its own, so the steps are given as an order that
//! syncs to them, and that they follow in [`crate::controllers`]. Global keeps its own MeshTrusts in step.

mod steps;
#[cfg(test)]
mod tests;
pub(crate) mod trusts;

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
pub(super) use steps::Rotation;
use ursa_model::{
    Blob, Key, Mesh, MeshIdentity, MeshTrust, Resource, Secret, Str, Typed,
    identity::{Handover, MeshTrustCreation},
    label,
    rotation::{KeyType, RotationRequest, Stage},
};
use ursa_store::{Snapshot, Store};
use ursa_translate::identity::{self, Material};

use super::{DEFAULT_PAUSE, Error, checked_authority, data};
use crate::admission::Admission;

/// It stays when it is done, for a zone that has yet to drop the old authority.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Order {
    pub id: Str,
    pub stage: Stage,
    pub key_type: KeyType,
    /// The operator's own authority. Without one, each zone generates its next.
    pub given: Option<Given>,
    pause: Duration,
    force: bool,
    /// The revisions of this stage's earlier commits. That of the latest is the order's version.
    earlier: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Given {
    pub handover: Handover,
    /// Empty once the order is done.
    key: Blob,
}

impl Order {
    /// The one for an identity in a zone that is named `here`, or on global with `here` empty.
    pub fn of(snapshot: &Snapshot, identity: &Typed<MeshIdentity>, here: &str) -> Option<(Self, Arc<Resource>)> {
        let record = snapshot.get(&key_of(identity, here))?;
        Some((serde_json::from_slice(data(record)).ok()?, record.clone()))
    }

    fn secret(&self) -> Secret {
        Secret::new(serde_json::to_vec(self).unwrap_or_default())
    }
}

fn key_of(identity: &Typed<MeshIdentity>, here: &str) -> Key {
    let parts = [identity.resource().display_name(), home(identity, here), "identity-rotation"];
    Key::of::<Secret>(
        identity.key().mesh.clone(),
        Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("."),
    )
}

/// The zone in which it was written. Empty for global.
fn home<'a>(identity: &'a Typed<MeshIdentity>, here: &'a str) -> &'a str {
    let labels = identity.labels();
    match here {
        "" => labels.get(label::ZONE).filter(|_| labels.has(label::ORIGIN, label::ORIGIN_ZONE)).map_or("", Str::as_str),
        _ if labels.has(label::ORIGIN, label::ORIGIN_GLOBAL) => "",
        _ => here,
    }
}

pub(super) async fn start(
    store: &Store,
    admission: &Admission,
    key: &Key,
    request: RotationRequest,
    author: Str,
) -> Result<(), Error> {
    let (id, here) =
        (Str::from(uuid::Uuid::new_v4().to_string()), admission.role().zone().cloned().unwrap_or_default());
    let plan = |snapshot: &Snapshot| {
        let identity = snapshot.typed::<MeshIdentity>(&key.mesh, &key.name);
        let identity = identity.ok_or_else(|| Error::Refused(format!("{key} does not exist")))?;
        let earlier = Order::of(snapshot, &identity, &here).map(|(order, _)| order);
        let given = given(snapshot, &identity, (&id, &here), earlier, &request).map_err(Error::Refused)?;
        let order = Order {
            id: id.clone(),
            stage: Stage::Trusting,
            key_type: request.key_type,
            given,
            pause: request.pause.map_or(DEFAULT_PAUSE, |pause| pause.to_std()),
            force: request.force,
            earlier: Vec::new(),
        };
        let record = Resource::new(key.mesh.clone(), key_of(&identity, &here).name, order.secret());
        let mut commit = admission.prepare(snapshot, record)?;
        commit.by(author.clone());
        Ok::<_, Error>(commit)
    };
    store.update(plan).await.map(drop)
}

/// Checks that `identity` can be rotated as `request` asks.
fn given(
    snapshot: &Snapshot,
    identity: &Typed<MeshIdentity>,
    (id, here): (&Str, &str),
    earlier: Option<Order>,
    request: &RotationRequest,
) -> Result<Option<Given>, String> {
    let name = identity.key();
    let bundled = identity::bundled(identity).ok_or_else(|| format!("{name} has no Bundled provider"))?;
    let own = (request.cert.as_ref(), request.key.as_ref());
    if identity::is_generated(bundled) {
        if let Some(shared) = here.is_empty().then(|| in_the_zones_way(snapshot, identity)).flatten() {
            return Err(format!(
                "{shared} takes the place of what each zone generates for {name}; delete or rename it"
            ));
        }
        return match own {
            _ if bundled.mesh_trust_creation == Some(MeshTrustCreation::Disabled) => {
                Err(format!("zones publish a new authority in their MeshTrust; enable meshTrustCreation on {name}"))
            }
            (None, None) => Ok(None),
            _ => Err(format!("{name} generates its authorities, so give no certificate or key")),
        };
    }
    let (Some(cert), Some(key)) = own else {
        return Err(format!("the authority of {name} is your own, so give the new certificate and key"));
    };
    let secrets = secrets_of(snapshot, identity).filter(|_| here == home(identity, here));
    let secrets = secrets.ok_or_else(|| format!("{name} must have its certificate and its key in two Secrets here"))?;
    if let Some(other) = other_user(snapshot, identity, &secrets) {
        return Err(format!("{other} uses the same Secrets; give it copies of its own first"));
    }
    let authority = checked_authority(cert, key)?;
    if authority.is_self_signed() && bundled.insecure_allow_self_signed != Some(true) {
        return Err(format!("the new CA signed itself; set insecureAllowSelfSigned on {name} to accept that"));
    }
    // Even if that one is done: a zone may have missed it.
    let earlier = earlier.and_then(|order| order.given);
    let signer = String::from_utf8_lossy(data(&secrets[0]));
    let handover = trusts::handover(id, authority.cert_pem(), &signer, earlier.as_ref().map(|it| &it.handover));
    Ok(Some(Given { handover, key: key.clone() }))
}

/// A resource of global's under a name that a zone needs for a generated authority.
fn in_the_zones_way(global: &Snapshot, identity: &Typed<MeshIdentity>) -> Option<Key> {
    let secret = secrets_of(global, identity).map(|[cert, _]| cert.key.clone());
    let trust = Key::of::<MeshTrust>(identity.key().mesh.clone(), identity.resource().display_name().clone());
    secret.or(Some(trust).filter(|it| global.contains(it)))
}

/// Those that hold the certificate and the key.
fn secrets_of(snapshot: &Snapshot, identity: &Typed<MeshIdentity>) -> Option<[Arc<Resource>; 2]> {
    let stored = |material| match material {
        Material::Secret(name) => snapshot.get(&Key::of::<Secret>(identity.key().mesh.clone(), name)).cloned(),
        _ => None,
    };
    match identity::authority(identity)?.map(stored) {
        [Some(cert), Some(key)] if cert.key != key.key => Some([cert, key]),
        _ => None,
    }
}

fn other_user(snapshot: &Snapshot, identity: &Typed<MeshIdentity>, secrets: &[Arc<Resource>; 2]) -> Option<Key> {
    let mesh = &identity.key().mesh;
    let is_shared = |theirs: &[Arc<Resource>; 2]| theirs.iter().any(|it| secrets.iter().any(|own| own.key == it.key));
    if super::Current::of(snapshot, mesh).is_ok_and(|ca| is_shared(&[ca.cert, ca.key])) {
        return Some(Key::global::<Mesh>(mesh.clone()));
    }
    let mut others = snapshot.all_in::<MeshIdentity>(mesh).filter(|other| other.key() != identity.key());
    others.find(|other| secrets_of(snapshot, other).is_some_and(|it| is_shared(&it))).map(|other| other.key().clone())
}
