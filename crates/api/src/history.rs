//! Earlier versions of one resource, and operators' commits.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;
use serde_json::value::RawValue;
use ursa_model::{
    Key, Resource, Str, Timestamp,
    history::{CommitPage, CommitSummary, Touched},
};
use ursa_store::{
    Outcome,
    history::{Edit, Topic},
};

use crate::{
    Problem,
    call::{Answer, Call, json},
    change, list,
    roles::Verb,
};

const DEFAULT_COMMITS: usize = 20;
const MOST_COMMITS: usize = 1000;
pub(crate) const RETENTION: &str = "URSA_STORE_HISTORY_COMMITS says how far back it goes";

/// One resource's edits, newest first.
pub(crate) struct Past {
    pub key: Key,
    pub edits: Vec<Edit>,
}

/// What a resource was from one revision on.
pub(crate) struct Version<'a> {
    pub revision: u64,
    /// `None` while it was deleted.
    pub resource: Option<&'a Arc<Resource>>,
    /// `None` for the version that the oldest edit replaced.
    edit: Option<&'a Edit>,
}

impl Past {
    /// `asked` may have a display name, also of a resource that has been deleted.
    pub async fn of(call: &Call, asked: Key) -> Result<Self, Problem> {
        call.authorize(Verb::Read, &asked)?;
        let store = &call.api.store;
        let mut past = Self { edits: store.history(&asked).await?, key: asked };
        if past.edits.is_empty() && !call.snapshot.contains(&past.key) {
            past.key = Self::find_by_display_name(call, &past.key).await?;
            past.edits = store.history(&past.key).await?;
        }
        match call.snapshot.get(&past.key).and_then(|stored| change::home_of_copy(call, stored)) {
            Some(home) => Err(Problem::bad_request(format!("{} is a copy; its history is on {home}", past.key))),
            None => Ok(past),
        }
    }

    async fn find_by_display_name(call: &Call, asked: &Key) -> Result<Key, Problem> {
        let deletions = call.api.store.edits(Topic::Deletions(asked.kind, &asked.mesh)).await?;
        let deleted = deletions.iter().filter_map(|edit| edit.change.old.as_ref());
        let all = call.snapshot.list_in(asked.kind, &asked.mesh).chain(deleted);
        let (copies, own): (Vec<_>, Vec<_>) =
            all.filter(|it| *it.display_name() == asked.name).partition(|it| change::home_of_copy(call, it).is_some());
        let names: BTreeSet<&str> = own.iter().map(|it| it.key.name.as_str()).collect();
        match (own.first().or(copies.first()), names.len()) {
            (None, _) => Err(Problem::not_found(format!("{asked} does not exist, and has no history"))),
            (Some(only), 0 | 1) => Ok(only.key.clone()),
            _ => {
                let names = Vec::from_iter(names).join(" or ");
                Err(Problem::bad_request(format!("{} could be {names}; give one of these names", asked.name)))
            }
        }
    }

    /// Newest first.
    pub fn versions(&self) -> Vec<Version<'_>> {
        let written = self.edits.iter().map(|edit| Version {
            revision: edit.authorship.revision,
            resource: edit.change.new.as_ref(),
            edit: Some(edit),
        });
        let first = self.edits.last().and_then(|edit| edit.change.old.as_ref());
        written.chain(first.map(|it| Version { revision: it.version, resource: Some(it), edit: None })).collect()
    }
}

#[derive(Serialize)]
struct ShownVersion<'a> {
    revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<&'a Str>,
    time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<Box<RawValue>>,
}

pub(crate) async fn of_resource(call: &Call, key: Key) -> Answer {
    let past = Past::of(call, key).await?;
    list::page(call, &past.versions(), |Version { revision, resource, edit }| {
        serde_json::to_string(&ShownVersion {
            revision: *revision,
            author: edit.map(|edit| &edit.authorship.author),
            time: edit.map(|edit| edit.authorship.time).or(resource.map(|it| it.modified)),
            result: edit.map(|edit| edit.change.outcome()),
            resource: shown(call, *resource)?,
        })
    })
}

/// The latest commits, each with what the caller may read of it.
pub(crate) async fn commits(call: &Call) -> Answer {
    let size = call.number("size")?.map_or(DEFAULT_COMMITS, |size| usize::try_from(size).unwrap_or(usize::MAX));
    if !(1..=MOST_COMMITS).contains(&size) {
        return Err(Problem::field("size", format!("must be a number from 1 to {MOST_COMMITS}")));
    }
    let mut commits = call.api.store.log(0..call.number("before")?.unwrap_or(u64::MAX), size + 1).await?.commits;
    let has_more = commits.len() > size;
    commits.truncate(size);
    let before = commits.last().filter(|_| has_more).map(|commit| commit.authorship.revision);
    let summaries = commits.into_iter().map(|commit| {
        let readable = commit.outcomes.iter().filter(|(key, _)| call.may_read(key));
        let items = readable.map(|(key, outcome)| Touched::new(key, *outcome)).collect();
        let made = commit.authorship;
        CommitSummary { revision: made.revision, author: made.author, time: Some(made.time), items }
    });
    json(CommitPage { items: summaries.filter(|commit| !commit.items.is_empty()).collect(), before })
}

#[derive(Serialize)]
struct ShownCommit<'a> {
    revision: u64,
    author: &'a Str,
    time: Timestamp,
    items: Vec<ShownEdit>,
}

#[derive(Serialize)]
struct ShownEdit {
    #[serde(flatten)]
    touched: Touched,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Box<RawValue>>,
}

pub(crate) async fn of_commit(call: &Call, revision: &str) -> Answer {
    let mut edits = edits_of(call, revision).await?;
    edits.retain(|edit| call.may_read(edit.change.key()));
    let made = &edits.first().ok_or_else(|| no_commit(revision))?.authorship;
    let show = |Edit { change, .. }: &Edit| {
        let (before, after) = (shown(call, change.old.as_ref())?, shown(call, change.new.as_ref())?);
        Ok(ShownEdit { touched: Touched::new(change.key(), change.outcome()), before, after })
    };
    let items = edits.iter().map(show).collect::<serde_json::Result<_>>()?;
    json(ShownCommit { revision: made.revision, author: &made.author, time: made.time, items })
}

/// At least one edit, whoever asks.
pub(crate) async fn edits_of(call: &Call, revision: &str) -> Result<Vec<Edit>, Problem> {
    let number = revision.parse().map_err(|_| Problem::bad_request(format!("{revision:?} is not a revision")))?;
    let edits = call.api.store.edits(Topic::Commit(number)).await?;
    if edits.is_empty() { Err(no_commit(revision)) } else { Ok(edits) }
}

fn no_commit(revision: &str) -> Problem {
    Problem::not_found(format!("the history has no operator's commit with revision {revision}; {RETENTION}"))
}

fn shown(call: &Call, resource: Option<&Arc<Resource>>) -> serde_json::Result<Option<Box<RawValue>>> {
    resource.map(|resource| RawValue::from_string(call.visible(resource).to_document()?)).transpose()
}
