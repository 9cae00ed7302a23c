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
    Blob, Key, Mesh, MeshIdentity, Resource, Secret, Str, Typed,
    identity::{Handover, MeshTrustCreation},
    label,
    rotation::{KeyType, RotationRequest, Stage},
};
use ursa_store::{Snapshot, Store};
use ursa_translate::identity::{self, Material};

use super::{DEFAULT_PAUSE, Error, checked_authority, data};
use crate::admission::{Admission, Role};

/// It stays when it is done, for a zone that has yet to drop the old authority.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Order {
    pub id: Str,
    pub stage: Stage,
    /// The zone in which the identity was written. Empty if that is where the order was.
    home: Str,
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
        let record = snapshot.get(&key_of(identity))?;
        let order: Self = serde_json::from_slice(data(record)).ok()?;
        let is_from_global = |it: &Resource| it.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL);
        let home = match here {
            "" => home_on_global(identity),
            _ if is_from_global(record) == is_from_global(identity.resource()) => "",
            _ => here,
        };
        (order.home == home).then(|| (order, record.clone()))
    }

    fn secret(&self) -> Secret {
        Secret::new(serde_json::to_vec(self).unwrap_or_default())
    }
}

fn key_of(identity: &Typed<MeshIdentity>) -> Key {
    Key::of::<Secret>(identity.key().mesh.clone(), format!("{}.identity-rotation", identity.resource().display_name()))
}

fn home_on_global(identity: &Typed<MeshIdentity>) -> &str {
    let labels = identity.labels();
    labels.get(label::ZONE).filter(|_| labels.has(label::ORIGIN, label::ORIGIN_ZONE)).map_or("", Str::as_str)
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
        let home = Str::new(if matches!(admission.role(), Role::Global) { home_on_global(&identity) } else { "" });
        let earlier = Order::of(snapshot, &identity, &here).map(|(order, _)| order);
        let given = given(snapshot, &identity, (&id, &home), earlier, &request).map_err(Error::Refused)?;
        let order = Order {
            id: id.clone(),
            stage: Stage::Trusting,
            home,
            key_type: request.key_type,
            given,
            pause: request.pause.map_or(DEFAULT_PAUSE, |pause| pause.to_std()),
            force: request.force,
            earlier: Vec::new(),
        };
        let record = Resource::new(key.mesh.clone(), key_of(&identity).name, order.secret());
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
    (id, home): (&Str, &str),
    earlier: Option<Order>,
    request: &RotationRequest,
) -> Result<Option<Given>, String> {
    let name = identity.key();
    let bundled = identity::bundled(identity).ok_or_else(|| format!("{name} has no Bundled provider"))?;
    let own = (request.cert.as_ref(), request.key.as_ref());
    if identity::is_generated(bundled) {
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
    let secrets = secrets_of(snapshot, identity).filter(|_| home.is_empty());
    let secrets = secrets.ok_or_else(|| format!("{name} must have its certificate and its key in two Secrets here"))?;
    if let Some(other) = other_user(snapshot, identity, &secrets) {
        return Err(format!("{other} uses the same Secrets; give it copies of its own first"));
    }
    let authority = checked_authority(cert, key)?;
    if authority.is_self_signed() && bundled.insecure_allow_self_signed != Some(true) {
        return Err(format!("the new CA signed itself; set insecureAllowSelfSigned on {name} to accept that"));
    }
    let unfinished = earlier.filter(|order| order.stage != Stage::Done).and_then(|order| order.given);
    let signer = String::from_utf8_lossy(data(&secrets[0]));
    let handover = trusts::handover(id, authority.cert_pem(), &signer, unfinished.as_ref().map(|it| &it.handover));
    Ok(Some(Given { handover, key: key.clone() }))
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
