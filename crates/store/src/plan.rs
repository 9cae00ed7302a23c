//! The meaning of a commit, as a pure function, so that it is the same on every backend.

use std::{collections::BTreeMap, sync::Arc};

use ursa_model::{Key, Resource, Timestamp};
use uuid::Uuid;

use crate::{Authorship, Change, Commit, Committed, Error, Outcome, Result, Snapshot, backend::Entry};

/// Well above any valid name, and below what a database index takes.
const MAX_KEY_BYTES: usize = 1024;

pub(crate) struct Planned {
    pub after: Snapshot,
    /// What to write; nothing if the commit changes nothing.
    pub entry: Option<Entry>,
    pub committed: Committed,
}

pub(crate) fn plan(before: &Snapshot, commit: Commit, now: Timestamp) -> Result<Planned> {
    check(before, &commit)?;
    let revision = before.revision + 1;
    let mut draft = Draft { after: before.clone(), changes: Vec::new(), outcomes: BTreeMap::new() };
    let (mut doomed, mut ownership) = (Vec::new(), Vec::new());

    for (key, write) in commit.writes {
        draft.outcomes.insert(key.clone(), Outcome::Unchanged);
        let Some(resource) = write else {
            doomed.push(key);
            continue;
        };
        ownership.extend(resource.owner.clone().map(|owner| (key.clone(), owner)));
        let old = before.get(&key);
        if old.is_some_and(|old| old.same_content(&resource)) && !before.is_unreadable(&key) {
            continue;
        }
        let given = Some(resource.created).filter(|time| commit.keeps_creation_times && *time != Timestamp::UNIX_EPOCH);
        let created = old.map(|old| old.created).or(given).unwrap_or(now);
        draft.write(key, Some(Resource { version: revision, created, modified: now, ..resource }));
    }
    while let Some(key) = doomed.pop() {
        if draft.after.contains(&key) || draft.after.is_unreadable(&key) {
            doomed.extend(draft.after.owned_by(&key).cloned());
            draft.write(key, None);
        }
    }
    if let Some((key, owner)) = ownership.into_iter().find(|(_, owner)| !draft.after.contains(owner)) {
        return Err(Error::MissingOwner { key, owner });
    }

    let Draft { mut after, changes, outcomes } = draft;
    let entry = (!changes.is_empty()).then(|| {
        let authorship = commit.author.map(|author| Authorship { id: Uuid::new_v4(), revision, author, time: now });
        after.revision = revision;
        after.last_authored = authorship.clone().or(after.last_authored.take());
        Entry { revision, authorship, changes }
    });
    Ok(Planned { committed: Committed { revision: after.revision, outcomes, left_out: Vec::new() }, after, entry })
}

fn check(before: &Snapshot, commit: &Commit) -> Result<()> {
    for key in commit.writes.keys() {
        if key.mesh.len() + key.name.len() > MAX_KEY_BYTES || key.mesh.contains('\0') || key.name.contains('\0') {
            return Err(Error::BadKey(key.clone()));
        }
        // Otherwise a controller would take an unreadable signing key for a missing one, and replace it.
        if commit.author.is_none() && before.is_unreadable(key) {
            return Err(Error::Unreadable(key.clone()));
        }
    }
    match commit.preconditions.iter().find(|(key, expect)| !expect.holds(before.get(key))) {
        Some((key, _)) => Err(Error::Conflict(key.clone())),
        None => Ok(()),
    }
}

struct Draft {
    after: Snapshot,
    changes: Vec<Change>,
    outcomes: BTreeMap<Key, Outcome>,
}

impl Draft {
    fn write(&mut self, key: Key, new: Option<Resource>) {
        let (old, new) = (self.after.get(&key).cloned(), new.map(Arc::new));
        self.after.set(&key, new.clone());
        self.outcomes.insert(key.clone(), Outcome::between(old.is_some(), new.is_some()));
        self.changes.push(Change::new(key, old, new));
    }
}
