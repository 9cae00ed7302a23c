//! Bringing back earlier versions, in a new commit that passes admission like any other.

use std::{collections::BTreeMap, sync::Arc};

use axum::http::StatusCode;
use ursa_model::{Key, Mesh, Resource, history::IMPORTER, label};
use ursa_store::{Expect, Snapshot, history::Edit};

use crate::{
    Problem,
    call::{Answer, Call},
    change,
    history::{self, Past, RETENTION},
    ports::{Refusal, Request},
    roles::Verb,
    write,
};

/// What each key is to hold; `None` for nothing.
type Targets = BTreeMap<Key, Option<Arc<Resource>>>;

/// Undoes a resource's latest edit, or goes to the version that `to` names.
pub(crate) async fn resource(call: &Call, asked: Key) -> Answer {
    write::require_writable(call)?;
    call.allow_only(&["to", "dryRun"])?;
    let past = Past::of(call, asked).await?;
    let key = &past.key;
    let latest = past.edits.first();
    let latest = latest.ok_or_else(|| Problem::not_found(format!("{key} has no edit in the history; {RETENTION}")))?;
    let target = match call.number("to")? {
        None => {
            check_not_imported(latest)?;
            latest.change.old.clone()
        }
        Some(to) => {
            let version = past.versions().into_iter().find(|version| version.revision == to);
            let absent = || Problem::not_found(format!("the history of {key} has no revision {to}; {RETENTION}"));
            version.ok_or_else(absent)?.resource.cloned()
        }
    };
    if key.kind.is::<Mesh>() && target.is_some() && !call.snapshot.contains(key) {
        let advice = format!("roll back the whole of revision {}", latest.authorship.revision);
        return Err(Problem::bad_request(format!("{key} was deleted with its keys and policies; {advice}")));
    }
    let (targets, condition) = (Targets::from([(key.clone(), target)]), write::condition(call)?);
    let (targets, newest) = (&targets, latest.authorship.revision);
    let plan = |snapshot: Snapshot| async move {
        if condition.is_some_and(|expect| !expect.holds(snapshot.get(key))) {
            return Err(Refusal::Stale(key.clone()));
        }
        // Two people who undo one edit at once must not undo each other.
        let moved = snapshot.get(key).is_none_or(|stored| stored.version > newest);
        if moved && edited_since(call, newest).await?.contains_key(key) {
            return Err(Problem::from(ursa_store::Error::Conflict(key.clone())).into());
        }
        Ok(request(call, &snapshot, targets)?)
    };
    change::commit(call, 0, plan).await?.answer(call, |_, warning| warning.into())
}

/// Undoes all that one commit did.
pub(crate) async fn commit(call: &Call, revision: &str) -> Answer {
    write::require_writable(call)?;
    call.allow_only(&["force", "dryRun"])?;
    let force = call.flag("force")?.unwrap_or(false);
    let mut edits = history::edits_of(call, revision).await?;
    // Insights and generated resources come back by themselves, and only its own zone can restore a copy.
    edits.retain(|edit| edit.change.sides().any(|side| change::is_original(call, side)));
    edits.iter().try_for_each(check_not_imported)?;
    let targets: Targets = edits.iter().map(|edit| (edit.change.key().clone(), edit.change.old.clone())).collect();
    let (edits, targets) = (&edits, &targets);
    let plan = |snapshot: Snapshot| async move {
        let request = request(call, &snapshot, targets)?;
        if !force {
            check_not_superseded(call, &snapshot, edits).await?;
        }
        Ok(request)
    };
    change::commit(call, 0, plan).await?.answer(call, |_, warning| warning.into())
}

fn request(call: &Call, snapshot: &Snapshot, targets: &Targets) -> Result<Request, Problem> {
    let mut request = Request { dry_run: call.flag("dryRun")?.unwrap_or(false), restores: true, ..Request::default() };
    for (key, target) in targets {
        let expect = Some(Expect::still(snapshot.get(key)));
        call.authorize(if target.is_some() { Verb::Write } else { Verb::Delete }, key)?;
        match target {
            Some(earlier) => request.writes.push((Resource::clone(earlier), expect)),
            None => request.deletions.push((key.clone(), expect)),
        }
    }
    for (mesh, _) in request.deletions.iter().filter(|(key, _)| key.kind.is::<Mesh>()) {
        let mut owned = snapshot.owned_by(mesh).filter(|key| !targets.contains_key(key));
        // On global, what was written on a zone is owned by its Zone.
        let mut inside =
            snapshot.kinds().filter(|kind| !kind.read_only).flat_map(|it| snapshot.list_in(it, &mesh.name));
        if owned.any(|key| snapshot.get(key).is_some_and(|it| change::is_original(call, it)))
            || inside.any(|it| change::home_of_copy(call, it).is_some() && !it.labels.contains(label::MANAGED_BY))
        {
            let reason = format!("this would delete {mesh} with all that is in it; if you mean that, delete it");
            return Err(Problem::new(StatusCode::CONFLICT, reason));
        }
    }
    Ok(request)
}

/// An import shows as the creation of what has long been in force.
fn check_not_imported(edit: &Edit) -> Result<(), Problem> {
    if edit.authorship.author == IMPORTER && edit.change.old.is_none() {
        let reason = format!(
            "{} came from Kuma, and has no earlier version here; delete it, if you mean that",
            edit.change.key()
        );
        return Err(Problem::new(StatusCode::CONFLICT, reason));
    }
    Ok(())
}

/// Refuses to throw away what someone has written since.
async fn check_not_superseded(call: &Call, snapshot: &Snapshot, edits: &[Edit]) -> Result<(), Problem> {
    let Some(first) = edits.first() else { return Ok(()) };
    let later = edited_since(call, first.authorship.revision).await?;
    fn content(side: Option<&Arc<Resource>>) -> Option<impl PartialEq + '_> {
        side.map(|it| (&it.labels, &it.spec))
    }
    for Edit { change, .. } in edits {
        let (key, now) = (change.key(), content(snapshot.get(change.key())));
        if let Some(revision) = later.get(key)
            && now != content(change.new.as_ref())
            && now != content(change.old.as_ref())
        {
            let reason = format!("{key} was edited again in revision {revision}; roll that back first, or use force");
            return Err(Problem::new(StatusCode::CONFLICT, reason));
        }
    }
    Ok(())
}

/// What operators have edited after `revision`, each with its latest edit's.
async fn edited_since(call: &Call, revision: u64) -> Result<BTreeMap<Key, u64>, Problem> {
    let mut edited = BTreeMap::new();
    for commit in call.api.store.log(revision + 1..u64::MAX, usize::MAX).await?.commits.into_iter().rev() {
        edited.extend(commit.outcomes.into_iter().map(|(key, _)| (key, commit.authorship.revision)));
    }
    Ok(edited)
}
