//! The zone's resources, filed so that a query can read just what concerns it.

mod filing;
pub(crate) mod index;
mod outside;

use std::sync::Arc;

pub use index::{all, has_labels, labelled, object, rarest};
use ipnet::IpNet;
pub use outside::{Answer, Lookup, Lookups, addresses, content, read_source};
use ursa_engine::{Engine, Input, View};
use ursa_model::{Kind, Resource, Str};

use crate::policy::PolicyKind;

/// What is fixed while a control plane runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Installation {
    pub zone: Str,
    /// The networks whose clients Envoy treats as internal.
    pub internal_networks: Vec<IpNet>,
    pub policies: Vec<PolicyKind>,
}

impl Installation {
    pub fn of(view: &View<'_>) -> Arc<Self> {
        view.read(&Installed)
    }

    pub fn policy(&self, kind: Kind) -> Option<&PolicyKind> {
        self.policies.iter().find(|policy| policy.kind == kind)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Installed;

impl Input for Installed {
    type Value = Installation;
}

/// An engine, and the way to keep it in step with a store.
pub struct World {
    pub engine: Engine,
    installation: Installation,
}

impl World {
    pub fn new(mut installation: Installation) -> Self {
        installation.policies.sort_by_key(|policy| policy.order);
        let mut engine = Engine::default();
        engine.set(&Installed, installation.clone());
        Self { engine, installation }
    }

    /// Creates, changes or deletes one resource. `old` is what was last applied under its key.
    pub fn apply(&mut self, old: Option<&Arc<Resource>>, new: Option<&Arc<Resource>>) {
        let [old, new] = [(old, new), (new, old)].map(|(resource, other)| {
            resource.map(|resource| filing::Filings::of(resource, other, &self.installation)).unwrap_or_default()
        });
        new.replace(old, &mut self.engine);
    }

    /// Gives translation the answer to one of the [`Lookups`], or withdraws it.
    pub fn answer(&mut self, lookup: &Lookup, answer: Option<Answer>) {
        self.engine.set(lookup, answer);
    }
}
