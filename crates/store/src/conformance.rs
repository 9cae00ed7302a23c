//! One suite of checks that every backend must pass. Each check panics on a failure.
#![allow(clippy::unwrap_used, reason = "this module is test code that other crates run")]

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use ursa_model::{Body, Descriptor, Key, Registry, Resource, Spec};
use uuid::Uuid;

use crate::{Commit, Error, Expect, Outcome, Snapshot, Store, history::Topic};

/// The kind that the suite stores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub text: String,
}

impl Spec for Note {
    type Status = Note;
    const DESCRIPTOR: &'static Descriptor = &Descriptor::of::<Self>("Note", "notes", "");
}

pub fn registry() -> Registry {
    Registry::new([Note::kind()])
}

pub fn note(mesh: &str, name: &str, text: &str) -> Resource {
    Resource::new(mesh, name, Note { text: text.into() })
}

pub fn key(mesh: &str, name: &str) -> Key {
    Key::of::<Note>(mesh, name)
}

/// A mesh's notes, as `name=text`.
pub fn notes(snapshot: &Snapshot, mesh: &str) -> Vec<String> {
    snapshot.all_in::<Note>(mesh).map(|note| format!("{}={}", note.key().name, note.text)).collect()
}

/// Runs the suite through two handles on one empty backend. They are replicas if the backend allows that.
pub async fn run(one: &Store, other: &Store) {
    writes_report_what_they_did(one, other).await;
    text_stays_text(one, other).await;
    a_failed_precondition_writes_nothing(one, other).await;
    owners_must_exist_and_take_their_children_with_them(one, other).await;
    racing_updates_lose_nothing(one, other).await;
    a_bad_commit_fails_alone(one).await;
    if one.has_ledger() {
        revisions_count_commits(one, other).await;
        operators_commits_keep_earlier_versions(one, other).await;
        a_commit_can_be_read_back_whole(one, other).await;
    }
    a_watcher_that_skips_snapshots_misses_no_change(one, other).await;
}

/// Checks that `reopened` holds what its backend held before.
pub fn assert_same(before: &Snapshot, reopened: &Snapshot) {
    assert_eq!(before.iter().collect::<Vec<_>>(), reopened.iter().collect::<Vec<_>>());
    assert_eq!((before.revision(), before.last_authored()), (reopened.revision(), reopened.last_authored()));
}

/// The handle that `store` gives its leader-only tasks, once it leads.
pub async fn leader(store: &Store) -> Store {
    let (sender, mut terms) = mpsc::unbounded_channel();
    let report = |fenced| async { sender.send(fenced).unwrap() };
    tokio::select! { () = store.lead(report) => None, fenced = terms.recv() => fenced }.unwrap()
}

/// What `reader` holds once it has heard of all that `writer` has written. With a ledger, one call makes sure of that.
async fn heard(reader: &Store, writer: &Store) -> Snapshot {
    if reader.has_ledger() {
        return reader.fresh().await.unwrap();
    }
    let (mut read, mut written) = (reader.watch(), writer.watch());
    loop {
        let (ours, theirs) = (read.borrow_and_update().clone(), written.borrow_and_update().clone());
        if ours.iter().eq(theirs.iter()) {
            return ours;
        }
        tokio::select! { _ = read.changed() => {}, _ = written.changed() => {} }
    }
}

async fn writes_report_what_they_did(one: &Store, other: &Store) {
    let key = key("basic", "a");
    assert_eq!(one.put(note("basic", "a", "1")).await.unwrap().outcome(&key), Outcome::Created);
    let first = heard(other, one).await.get(&key).cloned().unwrap();

    assert_eq!(other.put(note("basic", "a", "1")).await.unwrap().outcome(&key), Outcome::Unchanged);
    assert_eq!(other.snapshot().get(&key), Some(&first));

    assert_eq!(other.put(note("basic", "a", "2")).await.unwrap().outcome(&key), Outcome::Changed);
    let second = heard(one, other).await.get(&key).cloned().unwrap();
    assert!(second.created == first.created && second.version > first.version);

    assert_eq!(one.delete(key.clone()).await.unwrap().outcome(&key), Outcome::Deleted);
    assert!(!heard(other, one).await.contains(&key));
    assert_eq!(other.delete(key.clone()).await.unwrap().outcome(&key), Outcome::Unchanged);
}

async fn revisions_count_commits(one: &Store, other: &Store) {
    let created = one.put(note("count", "a", "1")).await.unwrap().revision;
    assert_eq!(one.snapshot().get(&key("count", "a")).unwrap().version, created);
    assert_eq!(other.put(note("count", "a", "1")).await.unwrap().revision, created);
    let puts = [one, other]
        .into_iter()
        .cycle()
        .zip(2..22)
        .map(|(store, text)| store.put(note("count", "a", &text.to_string())));
    let mut revisions: Vec<u64> = join_all(puts).await.into_iter().map(|result| result.unwrap().revision).collect();
    revisions.sort_unstable();
    assert_eq!(revisions, Vec::from_iter(created + 1..=created + 20));
    assert_same(&heard(one, other).await, &heard(other, one).await);
}

async fn text_stays_text(one: &Store, other: &Store) {
    let odd = "'); DROP TABLE resources; -- \\ \"é\" 🐻 %_ $1";
    let mut resource = note(odd, odd, &format!("{odd}\0\n")).with_labels([(odd, odd)]);
    resource.status = Some(Body::new(Note { text: odd.into() }));
    one.commit(Commit::new().put(resource.clone()).by(odd)).await.unwrap();
    assert!(heard(other, one).await.get(&resource.key).unwrap().same_content(&resource));
}

async fn a_failed_precondition_writes_nothing(one: &Store, other: &Store) {
    one.put(note("cas", "a", "1")).await.unwrap();
    let version = heard(other, one).await.get(&key("cas", "a")).unwrap().version;
    for (name, expect) in [("a", Expect::Absent), ("a", Expect::Version(version + 1)), ("none", Expect::Present)] {
        let refused = other.commit(Commit::new().put(note("cas", "b", "")).require(key("cas", name), expect)).await;
        assert_eq!(refused, Err(Error::Conflict(key("cas", name))));
    }
    assert_eq!(notes(&other.snapshot(), "cas"), ["a=1"]);
    other.commit(Commit::new().put_if(note("cas", "a", "2"), Expect::Version(version))).await.unwrap();
    assert!(one.commit(Commit::new().delete_if(key("cas", "a"), Expect::Version(version))).await.is_err());
    assert_eq!(notes(&one.snapshot(), "cas"), ["a=2"]);
}

async fn owners_must_exist_and_take_their_children_with_them(one: &Store, other: &Store) {
    let child = |name, owner| note("own", name, "").with_owner(key("own", owner));
    assert!(matches!(one.put(child("a", "root")).await, Err(Error::MissingOwner { .. })));

    let mut family = Commit::new();
    family.put(child("a", "root")).put(child("b", "a")).put(child("freed", "root")).put(note("own", "root", ""));
    one.commit(family).await.unwrap();
    one.put(note("own", "freed", "")).await.unwrap();
    heard(other, one).await;

    // Without a ledger, a child that comes this late is left to the backend's own garbage collector.
    let late = async { if one.has_ledger() { one.put(child("late", "root")).await.ok() } else { None } };
    let (deleted, _) = tokio::join!(other.delete(key("own", "root")), late);
    assert_eq!(deleted.unwrap().outcome(&key("own", "b")), Outcome::Deleted);
    assert_eq!(notes(&heard(one, other).await, "own"), ["freed="]);
}

async fn racing_updates_lose_nothing(one: &Store, other: &Store) {
    let append = |snapshot: &Snapshot| {
        let seen = snapshot.get(&key("race", "a"));
        let text = seen.and_then(|seen| seen.spec::<Note>()).map_or("", |note| &note.text);
        Ok::<_, Error>(Commit::new().put_if(note("race", "a", &format!("{text}x")), Expect::still(seen)).into())
    };
    let results = join_all([one, other].into_iter().cycle().take(20).map(|store| store.update(append))).await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(notes(&heard(one, other).await, "race"), [format!("a={}", "x".repeat(20))]);
}

async fn a_bad_commit_fails_alone(store: &Store) {
    let long = "n".repeat(5000);
    let results = join_all(["a", "nul\0", &long, "b"].map(|name| store.put(note("batch", name, "")))).await;
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false, true]);
    assert_eq!(notes(&store.snapshot(), "batch"), ["a=", "b="]);
}

async fn operators_commits_keep_earlier_versions(one: &Store, other: &Store) {
    one.put(note("past", "a", "generated")).await.unwrap();
    one.commit(Commit::new().put(note("past", "a", "edited")).by("ada")).await.unwrap();
    let deleted = one.commit(Commit::new().delete(key("past", "a")).by("bob")).await.unwrap();
    one.put(note("past", "b", "")).await.unwrap();

    let history = other.history(&key("past", "a")).await.unwrap();
    let text = |side: &Option<Arc<Resource>>| side.as_ref().map(|it| it.spec::<Note>().unwrap().text.clone());
    let told = history.iter().map(|it| (it.authorship.author.as_str(), text(&it.change.old), text(&it.change.new)));
    let (generated, edited) = (Some("generated".to_owned()), Some("edited".to_owned()));
    assert_eq!(told.collect::<Vec<_>>(), [("bob", edited.clone(), None), ("ada", generated, edited)]);

    let last = other.fresh().await.unwrap().last_authored().cloned().unwrap();
    assert_eq!((&last, last.revision), (&history[0].authorship, deleted.revision));
    assert!(other.has_commit(last.id).await.unwrap());
    assert!(!other.has_commit(Uuid::new_v4()).await.unwrap());
}

async fn a_commit_can_be_read_back_whole(one: &Store, other: &Store) {
    let [a, b, c] = ["a", "b", "c"].map(|name| key("log", name));
    let first = one.commit(Commit::new().put(note("log", "a", "")).put(note("log", "b", "")).by("ada")).await.unwrap();
    one.put(note("log", "generated", "")).await.unwrap();
    let mut commit = Commit::new();
    commit.put(note("log", "c", "")).put(note("log", "b", "2")).delete(a.clone()).by("bob");
    let second = one.commit(commit).await.unwrap().revision;

    let outcomes = async |topic| {
        let edits = other.edits(topic).await.unwrap();
        edits.iter().map(|it| (it.change.key().clone(), it.change.outcome())).collect::<Vec<_>>()
    };
    let expected = [(a, Outcome::Deleted), (b, Outcome::Changed), (c, Outcome::Created)];
    assert_eq!(outcomes(Topic::Commit(second)).await, expected);
    assert_eq!(outcomes(Topic::Deletions(Note::kind(), "log")).await, expected[..1]);
    for nothing in [Topic::Commit(second - 1), Topic::Commit(u64::MAX), Topic::Deletions(Note::kind(), "nul\0")] {
        assert_eq!(outcomes(nothing).await, []);
    }

    let authors = async |revisions, most| {
        let log = other.log(revisions, most).await.unwrap();
        log.commits.into_iter().map(|it| it.authorship.author).collect::<Vec<_>>()
    };
    assert_eq!(authors(first.revision..u64::MAX, usize::MAX).await, ["bob", "ada"]);
    assert_eq!(authors(0..second, 1).await, ["ada"]);
    assert_eq!(other.log(0..u64::MAX, 1).await.unwrap().commits[0].outcomes, expected);
}

/// For an empty store that keeps the history of two commits.
pub async fn old_versions_are_forgotten_but_no_commit_is(store: &Store) {
    let mut commits = Vec::new();
    for text in ["1", "2", "3", "4"] {
        store.commit(Commit::new().put(note("", "a", text)).by("ada")).await.unwrap();
        store.put(note("", "generated", text)).await.unwrap();
        commits.insert(0, store.snapshot().last_authored().cloned().unwrap());
    }
    let history = store.history(&key("", "a")).await.unwrap();
    assert_eq!(history.into_iter().map(|it| it.authorship).collect::<Vec<_>>(), commits[..2]);
    assert_eq!(store.edits(Topic::Commit(commits[2].revision)).await.unwrap(), []);
    let log = store.log(0..u64::MAX, 10).await.unwrap();
    assert_eq!((log.commits.len(), log.forgotten), (2, commits[2].revision));
    assert!(store.has_commit(commits[3].id).await.unwrap());
}

async fn a_watcher_that_skips_snapshots_misses_no_change(one: &Store, other: &Store) {
    let (mut random, mut watcher) = (fastrand::Rng::with_seed(7), other.watch());
    let (mut seen, mut copy) = (Snapshot::default(), BTreeMap::new());
    for _ in 0..if one.has_ledger() { 120 } else { 20 } {
        let mut commit = Commit::new();
        for _ in 0..random.usize(1..40) {
            let name = random.u32(..900).to_string();
            match random.u8(..4) {
                0 => commit.delete(key("feed", &name)),
                text => commit.put(note("feed", &name, &text.to_string())),
            };
        }
        one.commit(commit).await.unwrap();
        if random.bool() {
            continue;
        }
        let now = watcher.wait_for(|snapshot| snapshot.iter().eq(one.snapshot().iter())).await.unwrap().clone();
        for change in now.changes_since(&seen) {
            let old = match &change.new {
                Some(new) => copy.insert(change.key().clone(), new.clone()),
                None => copy.remove(change.key()),
            };
            assert_eq!(old, change.old);
            assert_ne!(change.old, change.new);
        }
        assert!(copy.values().eq(one.snapshot().iter()));
        seen = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_memory_backend_conforms() {
        let store = Store::memory(registry()).await.unwrap();
        run(&store, &leader(&store).await).await;
        store.close().await;
        assert_eq!(store.put(note("", "late", "")).await, Err(Error::Closed));
    }

    #[tokio::test]
    async fn the_memory_backend_keeps_the_history_that_it_is_told_to() {
        let store = Store::open(crate::Memory::with_history(2), registry(), Default::default()).await.unwrap();
        old_versions_are_forgotten_but_no_commit_is(&store).await;
    }
}
