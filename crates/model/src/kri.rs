use std::{fmt, str::FromStr};

use crate::Str;

/// Names a resource, or a section of one, in the same way on every control plane.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kri {
    /// The kind's short name.
    pub short: Str,
    pub mesh: Str,
    pub zone: Str,
    pub namespace: Str,
    /// The display name.
    pub name: Str,
    pub section: Str,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not of the form kri_<type>_<mesh>_<zone>_<namespace>_<name>_<section>")]
pub struct KriError(String);

impl Kri {
    /// The server name by which callers with a MeshIdentity ask for this port of a service.
    pub fn sni(&self) -> String {
        let namespace = if self.zone.is_empty() { "" } else { &self.namespace };
        let parts = ["sni", &self.short, &self.mesh, &self.zone, namespace, &self.name, &self.section];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    }

    #[must_use]
    pub fn with_section(&self, section: impl Into<Str>) -> Self {
        Self { section: section.into(), ..self.clone() }
    }
}

impl fmt::Display for Kri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { short, mesh, zone, namespace, name, section } = self;
        write!(f, "kri_{short}_{mesh}_{zone}_{namespace}_{name}_{section}")
    }
}

impl FromStr for Kri {
    type Err = KriError;

    fn from_str(text: &str) -> Result<Self, KriError> {
        match <[Str; 7]>::try_from(text.split('_').map(Str::new).collect::<Vec<_>>()) {
            Ok([prefix, short, mesh, zone, namespace, name, section]) if prefix == "kri" => {
                Ok(Self { short, mesh, zone, namespace, name, section })
            }
            _ => Err(KriError(text.to_owned())),
        }
    }
}
