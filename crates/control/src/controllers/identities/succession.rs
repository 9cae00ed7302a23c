//! A zone's part in the rotation of an identity's authority.

use serde::{Deserialize, Serialize};
use ursa_identity::{CA_LIFETIME, DEFAULT_RSA_BITS, RootKey, generate_next_mesh_ca};
use ursa_model::{
    Blob, Key, MeshTrust, Resource, Secret, Str, Timestamp,
    identity::Handover,
    rotation::{KeyType, Stage},
};
use ursa_store::Expect;
use ursa_translate::identity::{self, Material};

use super::Work;
use crate::rotation::identity::{Order, trusts};

/// The authority that the zone has generated for an order.
#[derive(Serialize, Deserialize)]
struct Next {
    id: Str,
    cert: String,
    key: Blob,
}

/// An order that the zone has taken up, and has not finished with.
pub(super) struct Succession {
    id: Str,
    stage: Stage,
    cert: String,
    /// Only of an authority that the zone generated.
    key: Option<Blob>,
}

impl Work<'_> {
    /// Generates the next authority if that is due, and forgets it when it is of no more use.
    pub(super) fn succession(&mut self, domain: &str) -> Result<Option<Succession>, String> {
        let record = self.now.get(&self.key_of_next());
        let Some((Order { id, stage, key_type, given, .. }, _)) = Order::of(self.now, self.identity, self.zone) else {
            self.forget_next();
            return Ok(None);
        };
        // A zone that an order ended without must keep its authority, since nobody trusts another of its own.
        if stage == Stage::Done && !self.has_published(&id) {
            self.forget_next();
            return Ok(None);
        }
        if let Some(given) = given {
            return Ok(Some(Succession { id, stage, cert: given.handover.next, key: None }));
        }
        if !identity::bundled(self.identity).is_some_and(identity::is_generated) {
            return Ok(None);
        }
        let known = record.and_then(|it| serde_json::from_slice::<Next>(&it.spec::<Secret>()?.data).ok());
        let next = match known.filter(|next| next.id == id) {
            Some(next) => next,
            None if stage == Stage::Done => return Ok(None),
            None => self.generate_next(id, key_type, domain)?,
        };
        Ok(Some(Succession { id: next.id, stage, cert: next.cert, key: Some(next.key) }))
    }

    /// Puts a generated authority in the identity's Secrets, once it is to sign and the trust says what it replaces.
    pub(super) fn succeed(&mut self, succession: &Succession, places: &[Material; 2]) -> Option<[Blob; 2]> {
        let is_due = succession.stage != Stage::Trusting && self.has_published(&succession.id);
        let parts = [Blob::new(&succession.cert), succession.key.clone().filter(|_| is_due)?];
        for (place, data) in places.iter().zip(&parts) {
            if let Material::Secret(name) = place
                && self.read(place).ok().as_ref() != Some(data)
            {
                self.keep(name, data.clone());
            }
        }
        Some(parts)
    }

    /// Makes `trust` what the stage calls for, and returns what its status says of that. `signer` is in force.
    pub(super) fn hand_over(&self, succession: &Succession, signer: &str, trust: &mut MeshTrust) -> Option<Handover> {
        let handover = trusts::handover(&succession.id, &succession.cert, signer, self.handover().as_ref());
        trusts::add(trust, &handover.next);
        if succession.stage != Stage::Done || signer != handover.next {
            return Some(handover);
        }
        trusts::remove(trust, &handover.retired);
        None
    }

    fn has_published(&self, id: &str) -> bool {
        self.handover().is_some_and(|handover| handover.id == id)
    }

    fn handover(&self) -> Option<Handover> {
        let Key { mesh, name, .. } = self.identity.key();
        self.now.typed::<MeshTrust>(mesh, name)?.status()?.rotation.clone()
    }

    fn generate_next(&mut self, id: Str, key_type: KeyType, domain: &str) -> Result<Next, String> {
        let key = if key_type == KeyType::Ec { RootKey::P256 } else { RootKey::Rsa(DEFAULT_RSA_BITS) };
        let root = generate_next_mesh_ca(domain, key, Timestamp::now(), CA_LIFETIME)
            .map_err(|error| format!("No authority can be made: {error}."))?;
        let next = Next { id, cert: root.cert_pem, key: Blob::new(root.key_pem) };
        self.keep(&self.key_of_next().name, Blob::new(serde_json::to_vec(&next).unwrap_or_default()));
        Ok(next)
    }

    fn forget_next(&mut self) {
        if let Some(Resource { key, version, .. }) = self.now.get(&self.key_of_next()).map(AsRef::as_ref) {
            self.commit.delete_if(key.clone(), Expect::Version(*version));
        }
    }

    fn key_of_next(&self) -> Key {
        let name = format!("{}.next-authority", self.identity.key().name);
        Key::of::<Secret>(self.identity.key().mesh.clone(), name)
    }
}
