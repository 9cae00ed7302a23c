//! What a change would do, how a call goes, and what is amiss in a mesh, as the API reports them.

mod analysis;
mod diff;
mod difference;
mod explanation;
mod map;

use std::fmt;

pub use analysis::{Analysis, Finding, FindingCode};
pub use diff::{CallChange, Effect, EnvoyChange, NotPreviewed, Party, Preview, ProxyGroup, ResourceChange, Setback};
pub use difference::{Difference, differences};
pub use explanation::{
    Backend, CallEndpoint, CallRequest, Explanation, MatchedRoute, Reception, Setting, SettingSide, Verdict,
};
pub use map::{MapCall, MapRequest, MapService, ServiceMap};

use crate::{Kind, Kri, Resource, Str};

records! {
    /// A resource by the name that its author gave it, which is the same on every control plane.
    #[derive(PartialOrd, Ord)]
    pub struct Named {
        #[always]
        #[serde(rename = "type")]
        pub kind: Str,
        #[always]
        pub name: Str,
        pub namespace: Str,
        /// Where it was written, if in a zone.
        pub zone: Str,
    }
}

impl Named {
    pub fn new(kind: Kind, kri: &Kri) -> Self {
        let Kri { name, namespace, zone, .. } = kri.clone();
        Self { kind: Str::new_static(kind.name), name, namespace, zone }
    }

    pub fn of(resource: &Resource) -> Self {
        Self::new(resource.key.kind, &resource.kri())
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)?;
        if !self.namespace.is_empty() {
            write!(f, ".{}", self.namespace)?;
        }
        if self.zone.is_empty() { Ok(()) } else { write!(f, " of zone {}", self.zone) }
    }
}
