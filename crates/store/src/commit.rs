use std::{collections::BTreeMap, sync::Arc};

use ursa_model::{Key, Resource, Str, Timestamp, history::Outcome};
use uuid::Uuid;

use crate::backend::Leniency;

/// Writes that happen together or not at all. Of two writes to one key, the later stands.
///
/// Preconditions are checked against the state before the commit, and owners against the state after it.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// `None` deletes.
    pub(crate) writes: BTreeMap<Key, Option<Resource>>,
    pub(crate) preconditions: Vec<(Key, Expect)>,
    pub(crate) author: Option<Str>,
    pub(crate) fence: Option<Fence>,
    pub(crate) keeps_creation_times: bool,
    pub(crate) retries_left_out: bool,
}

impl Commit {
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates or replaces. The store sets the version and the times.
    pub fn put(&mut self, resource: Resource) -> &mut Self {
        self.writes.insert(resource.key.clone(), Some(resource));
        self
    }

    pub fn put_if(&mut self, resource: Resource, expect: Expect) -> &mut Self {
        self.require(resource.key.clone(), expect).put(resource)
    }

    pub fn create(&mut self, resource: Resource) -> &mut Self {
        self.put_if(resource, Expect::Absent)
    }

    /// Deletes the resource, if there is one, and all that it owns.
    pub fn delete(&mut self, key: Key) -> &mut Self {
        self.writes.insert(key, None);
        self
    }

    pub fn delete_if(&mut self, key: Key, expect: Expect) -> &mut Self {
        self.require(key.clone(), expect).delete(key)
    }

    /// Makes the commit depend on a resource that it need not write.
    pub fn require(&mut self, key: Key, expect: Expect) -> &mut Self {
        self.preconditions.push((key, expect));
        self
    }

    /// Marks an operator's commit: it gets an id, and the versions that it replaces are kept.
    pub fn by(&mut self, author: impl Into<Str>) -> &mut Self {
        self.author = Some(author.into());
        self
    }

    /// For resources that began their lives elsewhere, since the oldest of several rivals wins.
    pub fn keeping_creation_times(&mut self) -> &mut Self {
        self.keeps_creation_times = true;
        self
    }

    /// For a caller that reads [`Committed::left_out`], so that a write which is refused only for now holds up no other.
    pub fn retrying_what_is_left_out(&mut self) -> &mut Self {
        self.retries_left_out = true;
        self
    }

    pub(crate) fn leniency(&self) -> Leniency {
        match (&self.author, self.retries_left_out) {
            (Some(_), _) => Leniency::None,
            (None, false) => Leniency::LastingRefusals,
            (None, true) => Leniency::AllRefusals,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Each key with what it will hold; `None` for a deletion.
    pub fn writes(&self) -> impl Iterator<Item = (&Key, Option<&Resource>)> {
        self.writes.iter().map(|(key, resource)| (key, resource.as_ref()))
    }
}

/// Lets a chain of calls be committed directly.
impl From<&mut Commit> for Commit {
    fn from(commit: &mut Commit) -> Self {
        std::mem::take(commit)
    }
}

/// What a key must hold for a commit to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Absent,
    Present,
    Version(u64),
}

impl Expect {
    /// That the key still holds what a snapshot showed.
    pub fn still(seen: Option<&Arc<Resource>>) -> Self {
        seen.map_or(Self::Absent, |resource| Self::Version(resource.version))
    }

    pub fn holds(self, found: Option<&Arc<Resource>>) -> bool {
        match self {
            Self::Present => found.is_some(),
            exact => exact == Self::still(found),
        }
    }
}

/// The number of one term of leadership. The store refuses commits from an earlier term.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fence(pub u64);

/// Who made an operator's commit, and when.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorship {
    /// Random, so that it is never reused after a restore, as a revision may be.
    pub id: Uuid,
    pub revision: u64,
    pub author: Str,
    pub time: Timestamp,
}

/// What a commit did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Committed {
    /// The commit's own revision or, if it changed nothing, the one that it found.
    pub revision: u64,
    /// Every key written, and every key deleted with its owner.
    pub outcomes: BTreeMap<Key, Outcome>,
    /// The writes that a store without a ledger would not take, each with its reason. An operator's commit fails instead.
    pub left_out: Vec<(Key, Str)>,
}

impl Committed {
    pub fn outcome(&self, key: &Key) -> Outcome {
        self.outcomes.get(key).copied().unwrap_or(Outcome::Unchanged)
    }
}
