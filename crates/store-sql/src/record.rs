//! The text of a stored resource.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ursa_model::{Body, Key, Labels, Registry, Resource, Str, Timestamp};

use crate::keyring::{Keyring, SealError};

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    created: Timestamp,
    modified: Timestamp,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
    /// Kind, mesh and name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    owner: Option<(Str, Str, Str)>,
    spec: Box<RawValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<Box<RawValue>>,
}

/// Holds no part of the text, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("this build does not know the kind {0}")]
    UnknownKind(Str),
    #[error("its JSON does not fit the kind, at column {0}")]
    Json(usize),
    #[error(transparent)]
    Sealed(#[from] SealError),
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error.column())
    }
}

pub(crate) fn encode(keyring: &Keyring, resource: &Resource) -> Result<String, sqlx::error::BoxDynError> {
    Ok(keyring.seal(&resource.key, to_json(resource)?)?)
}

fn to_json(resource: &Resource) -> serde_json::Result<String> {
    let raw = |body: &Body| RawValue::from_string(body.to_json()?);
    serde_json::to_string(&Record {
        version: resource.version,
        created: resource.created,
        modified: resource.modified,
        labels: resource.labels.clone(),
        owner: resource.owner.clone().map(|owner| (Str::new_static(owner.kind.name), owner.mesh, owner.name)),
        spec: raw(&resource.spec)?,
        status: resource.status.as_ref().map(raw).transpose()?,
    })
}

pub(crate) fn decode(registry: &Registry, keyring: &Keyring, key: Key, text: &str) -> Result<Resource, DecodeError> {
    let text = keyring.open(&key, text)?;
    let Record { version, created, modified, labels, owner, spec, status } = serde_json::from_str(&text)?;
    let codec = &key.kind.codec;
    Ok(Resource {
        spec: (codec.spec_from_json)(spec.get())?,
        status: status.map(|status| (codec.status_from_json)(status.get())).transpose()?,
        owner: owner.map(|(kind, mesh, name)| key_of(registry, kind, mesh, name)).transpose()?,
        key,
        labels,
        version,
        created,
        modified,
    })
}

pub(crate) fn key_of(registry: &Registry, kind: Str, mesh: Str, name: Str) -> Result<Key, DecodeError> {
    Ok(Key::new(registry.by_name(&kind).ok_or(DecodeError::UnknownKind(kind))?, mesh, name))
}
