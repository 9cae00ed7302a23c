use std::sync::Arc;

use crate::Kind;

/// Every kind that this build knows, in name order.
#[derive(Clone, Debug)]
pub struct Registry(Arc<[Kind]>);

impl Registry {
    pub fn new(kinds: impl IntoIterator<Item = Kind>) -> Self {
        let mut kinds: Vec<Kind> = kinds.into_iter().collect();
        kinds.sort();
        kinds.dedup();
        Self(kinds.into())
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn by_name(&self, name: &str) -> Option<Kind> {
        self.kinds().find(|kind| kind.name == name)
    }

    /// The kind that a REST path segment leads to.
    pub fn by_path(&self, segment: &str) -> Option<Kind> {
        self.kinds().find(|kind| !kind.internal && (kind.plural == segment || kind.aliases.contains(&segment)))
    }

    pub fn by_short(&self, short: &str) -> Option<Kind> {
        self.kinds().find(|kind| !short.is_empty() && kind.short == short)
    }
}
