use std::fmt;

use crate::{Kind, Spec, Str};

/// Names one stored resource. Keys sort by kind, then mesh, then name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    /// Empty for a kind of global scope.
    pub mesh: Str,
    pub name: Str,
}

impl Key {
    pub fn new(kind: Kind, mesh: impl Into<Str>, name: impl Into<Str>) -> Self {
        Self { kind, mesh: mesh.into(), name: name.into() }
    }

    pub fn of<S: Spec>(mesh: impl Into<Str>, name: impl Into<Str>) -> Self {
        Self::new(S::kind(), mesh, name)
    }

    pub fn global<S: Spec>(name: impl Into<Str>) -> Self {
        Self::new(S::kind(), "", name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mesh.is_empty() {
            write!(f, "{} {}", self.kind, self.name)
        } else {
            write!(f, "{} {}/{}", self.kind, self.mesh, self.name)
        }
    }
}
