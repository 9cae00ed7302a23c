use std::{fmt, sync::Arc};

use imbl::{OrdMap, OrdSet, ordmap::DiffItem};
use ursa_model::{Key, Kind, Resource, Spec, Str, Typed};

use crate::{
    Authorship, Commit, Outcome, Result,
    backend::{Row, Update},
    plan,
};

/// Everything in the store at one revision. It never changes, and cloning it is cheap.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub(crate) revision: u64,
    pub(crate) last_authored: Option<Authorship>,
    readings: u32,
    tables: OrdMap<Kind, Table>,
    owned: OrdMap<Key, OrdSet<Key>>,
    unreadable: OrdSet<RawKey>,
}

type Table = OrdMap<Key, Slot>;

/// Compares by identity, so that a diff never looks inside a spec.
#[derive(Clone)]
struct Slot(Arc<Resource>);

impl PartialEq for Slot {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// One resource before and after. At least one side is there.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub old: Option<Arc<Resource>>,
    pub new: Option<Arc<Resource>>,
    key: Key,
}

impl Change {
    pub fn new(key: Key, old: Option<Arc<Resource>>, new: Option<Arc<Resource>>) -> Self {
        Self { old, new, key }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::between(self.old.is_some(), self.new.is_some())
    }

    /// The old resource and then the new, where there is one.
    pub fn sides(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.old.iter().chain(&self.new)
    }
}

/// The key of a stored row, whose kind this build may not know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RawKey {
    pub kind: Str,
    pub mesh: Str,
    pub name: Str,
}

impl From<&Key> for RawKey {
    fn from(key: &Key) -> Self {
        Self { kind: Str::new_static(key.kind.name), mesh: key.mesh.clone(), name: key.name.clone() }
    }
}

impl Snapshot {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The latest operator's commit that this snapshot includes.
    pub fn last_authored(&self) -> Option<&Authorship> {
        self.last_authored.as_ref()
    }

    /// Whether the backend has been read whole again since `older`, and so may have gone back in time.
    pub fn may_be_restored_since(&self, older: &Snapshot) -> bool {
        older.readings > 0 && self.readings != older.readings
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Resource>> {
        self.tables.get(&key.kind)?.get(key).map(|slot| &slot.0)
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.get(key).is_some()
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.tables.get(&kind).map_or(0, Table::len)
    }

    /// The kinds that it holds or has held.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.tables.keys().copied()
    }

    /// Every resource, in key order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.tables.values().flat_map(Table::values).map(|slot| &slot.0)
    }

    /// A kind's resources, by mesh and then name.
    pub fn list(&self, kind: Kind) -> impl Iterator<Item = &Arc<Resource>> + use<'_> {
        self.tables.get(&kind).into_iter().flat_map(Table::values).map(|slot| &slot.0)
    }

    pub fn list_in(&self, kind: Kind, mesh: &str) -> impl Iterator<Item = &Arc<Resource>> + use<'_> {
        self.list_prefixed(kind, mesh, "")
    }

    /// A kind's resources with their keys, in one mesh or in all.
    pub fn entries(&self, kind: Kind, mesh: Option<&str>) -> impl Iterator<Item = (&Key, &Arc<Resource>)> + use<'_> {
        let (first, only) = (Key::new(kind, mesh.unwrap_or_default(), ""), mesh.map(Str::new));
        let rest = self.tables.get(&kind).map(|table| table.range(first..)).into_iter().flatten();
        rest.take_while(move |(key, _)| only.as_ref().is_none_or(|mesh| key.mesh == *mesh))
            .map(|(key, slot)| (key, &slot.0))
    }

    /// The resources of one kind and mesh whose names start with `prefix`.
    pub fn list_prefixed(
        &self,
        kind: Kind,
        mesh: &str,
        prefix: &str,
    ) -> impl Iterator<Item = &Arc<Resource>> + use<'_> {
        let first = Key::new(kind, mesh, prefix);
        let rest = self.tables.get(&kind).map(|table| table.range(first.clone()..));
        rest.into_iter()
            .flatten()
            .take_while(move |(key, _)| key.mesh == first.mesh && key.name.starts_with(first.name.as_str()))
            .map(|(_, slot)| &slot.0)
    }

    /// `mesh` is empty for a kind of global scope.
    pub fn typed<S: Spec>(&self, mesh: &str, name: &str) -> Option<Typed<S>> {
        Typed::new(self.get(&Key::of::<S>(mesh, name))?)
    }

    pub fn all<S: Spec>(&self) -> impl Iterator<Item = Typed<S>> + use<'_, S> {
        self.list(S::kind()).filter_map(Typed::new)
    }

    pub fn all_in<S: Spec>(&self, mesh: &str) -> impl Iterator<Item = Typed<S>> + use<'_, S> {
        self.list_in(S::kind(), mesh).filter_map(Typed::new)
    }

    /// The keys of the resources whose owner is `owner`.
    pub fn owned_by(&self, owner: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.owned.get(owner).into_iter().flatten()
    }

    /// Stored rows that this build cannot decode. They are not deleted, though `get` may have nothing for them.
    pub fn unreadable(&self) -> impl Iterator<Item = &RawKey> {
        self.unreadable.iter()
    }

    pub fn is_unreadable(&self, key: &Key) -> bool {
        !self.unreadable.is_empty() && self.unreadable.contains(&RawKey::from(key))
    }

    /// What differs from `older`, in key order. The cost follows the number of changes.
    pub fn changes_since(&self, older: &Snapshot) -> std::vec::IntoIter<Change> {
        let mut kinds: Vec<Kind> = self.tables.keys().chain(older.tables.keys()).copied().collect();
        kinds.sort();
        kinds.dedup();
        kinds.into_iter().flat_map(|kind| self.changes_of(kind, older)).collect::<Vec<_>>().into_iter()
    }

    /// Like [`changes_since`](Self::changes_since), for one kind.
    pub fn changes_of(&self, kind: Kind, older: &Snapshot) -> std::vec::IntoIter<Change> {
        let empty = Table::new();
        let [old, new] = [older, self].map(|snapshot| snapshot.tables.get(&kind).unwrap_or(&empty));
        let changes = old.diff(new).map(|item| match item {
            DiffItem::Add(key, new) => Change::new(key.clone(), None, Some(new.0.clone())),
            DiffItem::Remove(key, old) => Change::new(key.clone(), Some(old.0.clone()), None),
            DiffItem::Update { old: (key, old), new: (_, new) } => {
                Change::new(key.clone(), Some(old.0.clone()), Some(new.0.clone()))
            }
        });
        changes.collect::<Vec<_>>().into_iter()
    }

    /// The resources of one kind, for a reader that may keep them long and must not keep the rest alive.
    pub fn only(&self, kind: Kind) -> Snapshot {
        let tables = self.tables.get(&kind).map(|table| (kind, table.clone())).into_iter().collect();
        Self { revision: self.revision, readings: self.readings, tables, ..Self::default() }
    }

    /// What the store would hold after `commit`, without writing anything.
    pub fn preview(&self, commit: impl Into<Commit>) -> Result<Snapshot> {
        Ok(plan::plan(self, commit.into(), ursa_model::Timestamp::now())?.after)
    }

    /// Puts `resource` under `key`, or empties it.
    pub(crate) fn set(&mut self, key: &Key, resource: Option<Arc<Resource>>) {
        if self.is_unreadable(key) {
            self.unreadable.remove(&RawKey::from(key));
        }
        let new_owner = resource.as_ref().and_then(|resource| resource.owner.clone());
        let table = self.tables.entry(key.kind).or_default();
        let old = match resource {
            Some(resource) => table.insert(key.clone(), Slot(resource)),
            None => table.remove(key),
        };
        let old_owner = old.and_then(|slot| slot.0.owner.clone());
        if old_owner == new_owner {
            return;
        }
        if let Some(owner) = old_owner
            && let Some(owned) = self.owned.get_mut(&owner)
        {
            owned.remove(key);
            if owned.is_empty() {
                self.owned.remove(&owner);
            }
        }
        if let Some(owner) = new_owner {
            self.owned.entry(owner).or_default().insert(key.clone());
        }
    }

    /// Takes in what a feed read. Resources that did not change keep their identity, even through a relist.
    pub(crate) fn absorb(&mut self, update: Update) {
        if update.complete {
            let listed: std::collections::BTreeSet<RawKey> = update.rows.iter().map(Row::key).collect();
            let keys = self.iter().map(|resource| &resource.key);
            for key in keys.filter(|&key| !listed.contains(&key.into())).cloned().collect::<Vec<_>>() {
                self.set(&key, None);
            }
            self.unreadable.clear();
            self.readings = self.readings.saturating_add(1);
        }
        for row in update.rows {
            match row {
                Row::Put(resource) => {
                    if self.get(&resource.key) != Some(&resource) || self.is_unreadable(&resource.key) {
                        self.set(&resource.key.clone(), Some(resource));
                    }
                }
                Row::Deleted(raw) => {
                    self.unreadable.remove(&raw);
                    if let Some(&kind) = self.tables.keys().find(|kind| kind.name == raw.kind) {
                        self.set(&Key::new(kind, raw.mesh, raw.name), None);
                    }
                }
                Row::Unreadable(raw) => drop(self.unreadable.insert(raw)),
            }
        }
        self.revision = update.position.revision;
        self.last_authored = update.last_authored;
    }
}

/// Prints no content, since some of it is secret.
impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("revision", &self.revision).finish_non_exhaustive()
    }
}

/// A snapshot that belongs to no store, for code that is tested on plain data.
impl FromIterator<Resource> for Snapshot {
    fn from_iter<I: IntoIterator<Item = Resource>>(resources: I) -> Self {
        let mut snapshot = Self::default();
        for resource in resources {
            snapshot.set(&resource.key.clone(), Some(Arc::new(resource)));
        }
        snapshot
    }
}
