use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Labels, Str};

/// Picks proxies, services or routes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// What sort of thing is picked.
    pub kind: TargetKind,
    /// The name of the resource, or a `kuma.io/service` value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Str>,
    /// The namespace of the named resource; by default the policy's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Str>,
    /// The mesh of the resource, for a reference across meshes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mesh: Option<Str>,
    /// Tags that an inbound must have, for MeshSubset and MeshServiceSubset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<Labels>,
    /// Labels that the resource must have, instead of a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
    /// One port of the resource, by name or number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section_name: Option<Str>,
    /// Limits the pick to sidecars or to gateways.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy_types: Option<Vec<ProxyType>>,
}

/// What a reference picks. The order is that of precedence: a later kind overrides an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum TargetKind {
    #[default]
    Mesh,
    Dataplane,
    MeshSubset,
    MeshGateway,
    MeshService,
    MeshExternalService,
    MeshMultiZoneService,
    MeshServiceSubset,
    MeshHTTPRoute,
}

/// The part that a Dataplane plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ProxyType {
    Sidecar,
    Gateway,
}

impl TargetRef {
    pub fn of(kind: TargetKind) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn named(kind: TargetKind, name: impl Into<Str>) -> Self {
        Self { name: Some(name.into()), ..Self::of(kind) }
    }
}

impl fmt::Display for TargetKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
