//! Narrows down which selectors may pick which resources, so that a change never scans a mesh.

use ursa_model::{Dataplane, Key, Labels, Resource, Str, label};
use ursa_store::Change;
use ursa_translate::world::rarest;

use crate::controllers::index::Index;

/// A mesh, and a tag or label or else none.
type Shelf = (Str, Option<(Str, Str)>);

#[derive(Default)]
pub(super) struct Candidates {
    /// Under each of their pairs, and under none.
    members: Index<Shelf, Key>,
    /// Under one pair that they ask for.
    selectors: Index<Shelf, Key>,
}

impl Candidates {
    pub fn refile_member(&mut self, change: &Change) {
        let [old, new] = [&change.old, &change.new].map(|side| side.as_deref().map(shelves).unwrap_or_default());
        if old != new {
            old.iter().for_each(|shelf| self.members.remove(shelf, change.key()));
            new.into_iter().for_each(|shelf| self.members.insert(shelf, change.key().clone()));
        }
    }

    /// `old` and `new` are pairs that everything which it picks must have.
    pub fn refile_selector(&mut self, key: &Key, old: Option<&Labels>, new: Option<&Labels>) {
        if let Some(old) = old {
            self.selectors.remove(&(key.mesh.clone(), rarest(old)), key);
        }
        if let Some(new) = new {
            self.selectors.insert((key.mesh.clone(), rarest(new)), key.clone());
        }
    }

    pub fn members(&self, mesh: &Str, needed: &Labels) -> impl Iterator<Item = &Key> + use<'_> {
        self.members.get(&(mesh.clone(), rarest(needed)))
    }

    /// None comes twice.
    pub fn selectors(&self, member: &Resource) -> impl Iterator<Item = &Key> + use<'_> {
        shelves(member).into_iter().flat_map(|shelf| self.selectors.get(&shelf))
    }
}

fn shelves(resource: &Resource) -> Vec<Shelf> {
    let names = [resource.display_name(), &resource.key.name].map(|name| (label::DISPLAY_NAME.into(), name.clone()));
    let tags = resource.spec::<Dataplane>().into_iter().flat_map(Dataplane::tag_sets);
    let pairs = tags.chain([&resource.labels]).flat_map(Labels::iter).map(|(key, value)| (key.clone(), value.clone()));
    let pairs: std::collections::BTreeSet<_> = pairs.chain(names).map(Some).chain([None]).collect();
    pairs.into_iter().map(|pair| (resource.key.mesh.clone(), pair)).collect()
}
