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

/// An order that the zone is to follow.
pub(super) struct Succession {
    id: Str,
    stage: Stage,
    successor: Successor,
}

enum Successor {
    Generated(Next),
    /// The operator's. It comes into force through its Secrets.
    Given(Handover),
    /// It is too late for another to be trusted, so the zone keeps the authority that it has.
    Nobody,
}

impl Work<'_> {
    /// Generates the next authority if that is due, and forgets it when it is of no more use.
    pub(super) fn succession(&mut self, domain: &str) -> Result<Option<Succession>, String> {
        let is_generated = identity::bundled(self.identity).is_some_and(identity::is_generated);
        let order = Order::of(self.now, self.identity, self.zone).map(|(order, _)| order);
        let is_open = |order: &Order| match order.given {
            Some(_) => !is_generated,
            None => is_generated && (order.stage != Stage::Done || self.has_published(&order.id)),
        };
        let Some(Order { id, stage, key_type, given, .. }) = order.filter(is_open) else {
            self.forget_next();
            return Ok(None);
        };
        let record = self.now.get(&self.key_of_next()).and_then(|it| it.spec::<Secret>());
        let known = record.and_then(|it| serde_json::from_slice::<Next>(&it.data).ok()).filter(|next| next.id == id);
        let successor = match (given, known) {
            (Some(given), _) => Successor::Given(given.handover),
            (None, Some(next)) => Successor::Generated(next),
            (None, None) if stage == Stage::Trusting => {
                Successor::Generated(self.generate_next(&id, key_type, domain)?)
            }
            (None, None) => Successor::Nobody,
        };
        Ok(Some(Succession { id, stage, successor }))
    }

    /// Puts a generated authority in the identity's Secrets, once it is to sign and the trust says what it replaces.
    pub(super) fn succeed(&mut self, succession: &Succession, places: &[Material; 2]) -> Option<[Blob; 2]> {
        let Successor::Generated(next) = &succession.successor else { return None };
        if succession.stage == Stage::Trusting || !self.has_published(&succession.id) {
            return None;
        }
        let parts = [Blob::new(&next.cert), next.key.clone()];
        self.keep_authority(places, &parts);
        Some(parts)
    }

    /// Makes `trust` what the stage calls for, and returns what its status says of that. `signer` is in force.
    pub(super) fn hand_over(&self, succession: &Succession, signer: &str, trust: &mut MeshTrust) -> Option<Handover> {
        let Succession { id, stage, successor } = succession;
        let handover = match successor {
            Successor::Generated(next) => trusts::handover(id, &next.cert, signer, self.handover().as_ref()),
            Successor::Given(handover) => handover.clone(),
            Successor::Nobody => trusts::handover(id, signer, signer, self.handover().as_ref()),
        };
        if *stage != Stage::Done {
            trusts::add(trust, &handover.next);
            return Some(handover);
        }
        if signer == handover.next {
            trusts::remove(trust, &handover.retired);
        }
        None
    }

    fn has_published(&self, id: &str) -> bool {
        self.handover().is_some_and(|handover| handover.id == id)
    }

    fn handover(&self) -> Option<Handover> {
        let Key { mesh, name, .. } = self.identity.key();
        self.now.typed::<MeshTrust>(mesh, name)?.status()?.rotation.clone()
    }

    fn generate_next(&mut self, id: &Str, key_type: KeyType, domain: &str) -> Result<Next, String> {
        let key = if key_type == KeyType::Ec { RootKey::P256 } else { RootKey::Rsa(DEFAULT_RSA_BITS) };
        let root = generate_next_mesh_ca(domain, key, Timestamp::now(), CA_LIFETIME)
            .map_err(|error| format!("No authority can be made: {error}."))?;
        let next = Next { id: id.clone(), cert: root.cert_pem, key: Blob::new(root.key_pem) };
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
