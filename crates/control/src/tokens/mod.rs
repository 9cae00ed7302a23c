//! Issues and verifies tokens against the signing keys and revocation lists in the store.

#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
pub use ursa_identity::token::{DataplaneClaims, Token, UserClaims, ZoneClaims};
use ursa_identity::{
    SigningKey, VerifyingKey, secret_names as names,
    token::{self, Invalid},
};
use ursa_model::{Blob, GlobalSecret, Key, Resource, Secret, Timestamp};
use ursa_store::{Snapshot, Store};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("the token has been revoked")]
    Revoked,
    #[error("the key that signed the token is not here: if it was rotated, generate a new token")]
    UnknownKey,
    /// Only when issuing. The name is without its serial number.
    #[error("there is no signing key: {0}<number> does not exist")]
    NoSigningKey(Key),
    #[error("{key} is not a usable signing key: {cause}")]
    BadKey { key: Key, cause: ursa_identity::Error },
    /// Only when issuing.
    #[error(transparent)]
    Sign(ursa_identity::Error),
}

/// The tokens that share signing keys and a revocation list.
#[derive(Clone, Copy, Debug)]
pub enum Realm<'a> {
    Mesh(&'a str),
    Zones,
    Users,
}

impl Realm<'_> {
    /// Whether the token with this id is revoked.
    fn has_revoked(self, snapshot: &Snapshot, id: &str) -> bool {
        let name = match self {
            Self::Mesh(mesh) => names::dataplane_revocations(mesh),
            Self::Zones => names::ZONE_REVOCATIONS.into(),
            Self::Users => names::USER_REVOCATIONS.into(),
        };
        // Kuma documents a mesh's list as a Secret but reads a GlobalSecret, so both are in use.
        let lists = [self.secret(&name), Key::global::<GlobalSecret>(name)];
        lists.iter().filter_map(|key| data(snapshot.get(key)?)).any(|list| token::is_revoked(list, id))
    }

    /// Why a token that was verified earlier no longer holds. Its expiry does not count.
    pub fn check_again<C>(self, snapshot: &Snapshot, token: &Token<C>) -> Result<(), Error> {
        self.verifying_secret(snapshot, &token.key_id).ok_or(Error::UnknownKey)?;
        if self.has_revoked(snapshot, &token.id) { Err(Error::Revoked) } else { Ok(()) }
    }

    fn verifying_secret<'s>(self, snapshot: &'s Snapshot, id: &str) -> Option<&'s Arc<Resource>> {
        // A federated zone has only the public halves, and they count there even beside keys from its time alone.
        let public = matches!(self, Self::Zones).then(|| names::ZONE_PUBLIC_KEY_PREFIX.to_owned());
        let mut candidates = public.into_iter().chain([self.signing_key_prefix()]);
        candidates.find_map(|prefix| snapshot.get(&self.secret(&(prefix + id))))
    }

    fn signing_key_prefix(self) -> String {
        match self {
            Self::Mesh(mesh) => names::dataplane_signing_key_prefix(mesh),
            Self::Zones => names::ZONE_SIGNING_KEY_PREFIX.into(),
            Self::Users => names::USER_SIGNING_KEY_PREFIX.into(),
        }
    }

    fn secret(self, name: &str) -> Key {
        match self {
            Self::Mesh(mesh) => Key::of::<Secret>(mesh, name),
            Self::Zones | Self::Users => Key::global::<GlobalSecret>(name),
        }
    }
}

/// Cloning it is cheap.
#[derive(Clone)]
pub struct Tokens {
    store: Store,
    parsed: Arc<Mutex<ParsedKeys>>,
}

/// Each key beside the secret that it was parsed from.
type ParsedKeys = HashMap<Key, (Blob, Arc<VerifyingKey>)>;

impl Tokens {
    pub fn new(store: Store) -> Self {
        Self { store, parsed: Arc::default() }
    }

    pub fn issue_dataplane(&self, claims: &DataplaneClaims, valid_for: Duration) -> Result<String, Error> {
        self.issue(Realm::Mesh(&claims.mesh), claims, valid_for)
    }

    pub fn issue_zone(&self, claims: &ZoneClaims, valid_for: Duration) -> Result<String, Error> {
        self.issue(Realm::Zones, claims, valid_for)
    }

    pub fn issue_user(&self, claims: &UserClaims, valid_for: Duration) -> Result<String, Error> {
        self.issue(Realm::Users, claims, valid_for)
    }

    pub fn verify_zone(&self, token: &str) -> Result<ZoneClaims, Error> {
        self.verify(Realm::Zones, token).map(|token| token.claims)
    }

    pub fn verify_user(&self, token: &str) -> Result<UserClaims, Error> {
        self.verify(Realm::Users, token).map(|token| token.claims)
    }

    /// Gives the ids too, with which a long-lived stream can later ask [`Realm::check_again`].
    pub fn verify<C: DeserializeOwned>(&self, realm: Realm<'_>, token: &str) -> Result<Token<C>, Error> {
        let snapshot = self.store.snapshot();
        let verify = |token: &str| {
            let key = self.verifying_key(&snapshot, realm, &token::key_id(token)?)?;
            Ok(token::verify::<C>(token, &key, Timestamp::now())?)
        };
        let token = match verify(token) {
            Err(Error::UnknownKey) => verify(&token::cosigned(token).ok_or(Error::UnknownKey)?),
            verdict => verdict,
        }?;
        if realm.has_revoked(&snapshot, &token.id) { Err(Error::Revoked) } else { Ok(token) }
    }

    /// Signs with the key that has the highest serial number. The lowest cosigns: a zone that is behind has that one, if
    /// it has any of them.
    fn issue(&self, realm: Realm<'_>, claims: &impl Serialize, valid_for: Duration) -> Result<String, Error> {
        let (snapshot, prefix) = (self.store.snapshot(), realm.secret(&realm.signing_key_prefix()));
        let numbered = snapshot.list_in(prefix.kind, &prefix.mesh).filter_map(|secret| {
            let id = secret.key.name.strip_prefix(prefix.name.as_str())?;
            Some((id.parse::<u64>().ok()?, id, &secret.key, data(secret)?))
        });
        let mut keys = Vec::from_iter(numbered);
        keys.sort_by_key(|(serial, ..)| *serial);
        let (_, id, key, secret) = keys.pop().ok_or(Error::NoSigningKey(prefix.clone()))?;
        let key = SigningKey::load(secret).map_err(|cause| Error::BadKey { key: key.clone(), cause })?;
        // Users' keys stay on one control plane.
        let mut earlier = keys.into_iter().filter(|_| !matches!(realm, Realm::Users));
        let oldest = earlier.find_map(|(_, id, _, secret)| Some((SigningKey::load(secret).ok()?, id)));
        let cosigner = oldest.as_ref().map(|(key, id)| (key, *id));
        token::issue(claims, (&key, id), cosigner, Timestamp::now(), valid_for).map_err(Error::Sign)
    }

    fn verifying_key(&self, snapshot: &Snapshot, realm: Realm<'_>, id: &str) -> Result<Arc<VerifyingKey>, Error> {
        let stored = realm.verifying_secret(snapshot, id);
        let (key, secret) = stored.and_then(|stored| Some((&stored.key, data(stored)?))).ok_or(Error::UnknownKey)?;

        let mut parsed = self.parsed.lock();
        if let Some((_, cached)) = parsed.get(key).filter(|(source, _)| source == secret) {
            return Ok(cached.clone());
        }
        let loaded = Arc::new(VerifyingKey::load(secret).map_err(|cause| Error::BadKey { key: key.clone(), cause })?);
        parsed.retain(|key, _| snapshot.contains(key));
        parsed.insert(key.clone(), (secret.clone(), loaded.clone()));
        Ok(loaded)
    }
}

fn data(resource: &Resource) -> Option<&Blob> {
    let of_mesh = resource.spec::<Secret>().map(|secret| &secret.data);
    of_mesh.or_else(|| resource.spec::<GlobalSecret>().map(|secret| &secret.data))
}
