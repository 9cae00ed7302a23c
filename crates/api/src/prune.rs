//! Deleting what carries a set of labels and is no longer among an apply's documents.

use std::collections::BTreeSet;

use ursa_model::{Dataplane, FieldError, Key, Kind, Labels, ZoneEgress, ZoneIngress, read::Document};
use ursa_store::{Outcome, Snapshot, history::Topic};

use crate::{Problem, call::Call, change, roles::Verb};

/// How many of the latest commits are searched for an earlier pruning.
const COMMITS_SEARCHED: usize = 100;

pub(crate) struct Prune {
    selector: Labels,
}

impl Prune {
    /// Reads `team=red,repo=policies`.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let refuse = |reason: &str| Problem::field("prune", reason);
        let mut selector = Labels::default();
        for term in text.split(',') {
            let pair = term.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
            match pair.filter(|(key, value)| !key.is_empty() && !key.ends_with('!') && !value.contains('=')) {
                Some((key, value)) if !selector.contains(key) => selector.insert(key, value),
                _ => return Err(refuse("must be KEY=VALUE, or several with different keys, parted by commas")),
            }
        }
        let is_reserved = |key: &str| key.split_once('/').is_some_and(|(domain, _)| domain.ends_with("kuma.io"));
        if selector.iter().all(|(key, _)| is_reserved(key)) {
            return Err(refuse(
                "needs a label of your own; the control plane puts kuma.io labels on others' resources too",
            ));
        }
        Ok(Self { selector })
    }

    /// A document without the labels shows that the selector is another folder's, and all of that one would go.
    pub fn check(&self, documents: &[Document]) -> Result<(), Problem> {
        let fault = |document: &Document| {
            let (key, value) = self.selector.iter().find(|(key, value)| !document.resource.labels.has(key, value))?;
            let reason = format!("must have {key}: {value}, as everything that is applied with this selector must");
            Some(document.locate(&FieldError { field: "labels".into(), reason }))
        };
        let faults: Vec<_> = documents.iter().filter_map(fault).collect();
        if faults.is_empty() { Ok(()) } else { Err(Problem::invalid(faults)) }
    }

    /// The latest commit after `revision` that deleted something with the selector's labels.
    pub async fn latest_since(&self, call: &Call, revision: u64) -> Result<Option<u64>, Problem> {
        let store = &call.api.store;
        for commit in store.log(revision + 1..u64::MAX, COMMITS_SEARCHED).await?.commits {
            if commit.outcomes.iter().any(|(_, outcome)| *outcome == Outcome::Deleted) {
                let edits = store.edits(Topic::Commit(commit.authorship.revision)).await?;
                let mut deleted = edits.iter().filter(|it| it.change.new.is_none()).flat_map(|it| it.change.sides());
                if deleted.any(|it| it.labels.includes(&self.selector)) {
                    return Ok(Some(commit.authorship.revision));
                }
            }
        }
        Ok(None)
    }

    /// What is to be deleted, of all that the caller can see.
    pub fn surplus(&self, call: &Call, snapshot: &Snapshot, kept: &BTreeSet<&Key>) -> Result<Vec<Key>, Problem> {
        // A proxy registers itself, with whatever labels it was started with.
        let is_proxy = |kind: Kind| kind.is::<Dataplane>() || kind.is::<ZoneIngress>() || kind.is::<ZoneEgress>();
        let kinds = snapshot.kinds().filter(|kind| !kind.read_only && !is_proxy(*kind));
        let selected = kinds.flat_map(|kind| snapshot.list(kind)).filter(|it| it.labels.includes(&self.selector));
        selected
            .filter(|it| !kept.contains(&it.key) && change::is_original(call, it) && call.may_read(&it.key))
            .map(|it| call.authorize(Verb::Delete, &it.key).map(|()| it.key.clone()))
            .collect()
    }
}
