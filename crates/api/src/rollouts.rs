//! Following and steering staged rollouts. An apply with `stages` starts one.

use std::time::Duration;

use axum::{http::header, response::IntoResponse};
use ursa_model::{
    Key, Mesh, Spec,
    history::Touched,
    rollout::{Order, Rollout},
};
use ursa_store::{Outcome, Snapshot};

use crate::{
    Problem,
    call::{Answer, Call, json},
    list,
    roles::{Target, Verb},
    write,
};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Newest first.
pub(crate) fn all(call: &Call) -> Answer {
    call.require_ledger()?;
    let mut rollouts: Vec<Rollout> = call.snapshot.list(Rollout::kind()).filter_map(|it| Rollout::of(it)).collect();
    rollouts.retain_mut(|rollout| keep_readable(call, rollout));
    rollouts.sort_by_key(|rollout| std::cmp::Reverse(rollout.id));
    list::page(call, &rollouts, serde_json::to_string)
}

/// With `wait`, answers when the rollout has moved on from the ETag in `after`, or when that time has passed.
pub(crate) async fn one(call: &Call, id: &str) -> Answer {
    let (rollout, version) = find(call, &call.snapshot, id)?;
    if let Some(wait) = call.parameter("wait") {
        let wait = wait.parse::<ursa_model::Duration>().map_err(|error| Problem::field("wait", error.to_string()))?;
        let (after, key) = (call.number("after")?.unwrap_or(version), Rollout::key_of(rollout.id));
        let mut snapshots = call.api.store.watch();
        let has_moved = |now: &Snapshot| rollout.has_ended() || now.get(&key).is_none_or(|it| it.version != after);
        let moved = call.api.stopping.run_until_cancelled(async { snapshots.wait_for(has_moved).await.is_ok() });
        _ = tokio::time::timeout(wait.to_std().min(LONGEST_WAIT), moved).await;
    }
    show(call, id)
}

pub(crate) async fn steer(call: &Call, id: &str, order: Order) -> Answer {
    write::require_writable(call)?;
    let number = find(call, &call.snapshot, id)?.0.id;
    let whole = call.snapshot.typed::<Rollout>("", &number.to_string());
    whole.iter().try_for_each(|rollout| require_rights_to_start(call, rollout))?;
    call.api.admission.steer(number, order, write::author(call)).await?;
    call.actor.did(if order == Order::Abort { "aborted" } else { "resumed" }, &Rollout::key_of(number), None);
    show(call, id)
}

fn require_rights_to_start(call: &Call, rollout: &Rollout) -> Result<(), Problem> {
    let changes_mesh = |mesh: &str| rollout.items.iter().any(|it| it.kind == Mesh::kind().name && it.name == mesh);
    for item in &rollout.items {
        let verb = if item.result == Outcome::Deleted { Verb::Delete } else { Verb::Write };
        match key_of(call, item) {
            // A Mesh's new keys are generated for whoever may change the Mesh.
            Some(key) if key.kind.admin_only && item.result == Outcome::Created && changes_mesh(&key.mesh) => {}
            Some(key) => call.authorize(verb, &key)?,
            None => call.caller.authorize(verb, Target::EVERYTHING)?,
        }
    }
    Ok(())
}

fn show(call: &Call, id: &str) -> Answer {
    let (rollout, version) = find(call, &call.api.store.snapshot(), id)?;
    Ok(([(header::ETAG, format!("\"{version}\""))], json(rollout)?).into_response())
}

/// The rollout as the caller may see it, and the version of its record.
fn find(call: &Call, snapshot: &Snapshot, id: &str) -> Result<(Rollout, u64), Problem> {
    call.require_ledger()?;
    let found = || {
        let record = snapshot.get(&Rollout::key_of(id.parse().ok()?))?;
        let mut rollout = Rollout::of(record)?;
        keep_readable(call, &mut rollout).then_some((rollout, record.version))
    };
    found().ok_or_else(|| Problem::not_found(format!("there is no rollout {id}")))
}

/// Returns whether anything is left. The reason may quote any of the resources.
fn keep_readable(call: &Call, rollout: &mut Rollout) -> bool {
    let count = rollout.items.len();
    rollout.items.retain(|item| key_of(call, item).is_some_and(|key| call.may_read(&key)));
    if rollout.items.len() < count && !rollout.reason.is_empty() {
        rollout.reason = "the reason is only for those who may read all of its resources".into();
    }
    !rollout.items.is_empty()
}

fn key_of(call: &Call, Touched { kind, mesh, name, .. }: &Touched) -> Option<Key> {
    Some(Key::new(call.api.store.registry().by_name(kind)?, mesh.clone(), name.clone()))
}
