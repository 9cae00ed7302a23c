//! Staged rollouts. One commit writes the new versions, pins the earlier ones and opens the first stage. Each later
//! step is one commit too, conditional on the rollout's record, so any leader can carry on and an abort wins or loses whole.

mod runner;
mod steps;
#[cfg(test)]
mod tests;

use ursa_model::{
    Key, Mesh, Resource, Spec, Str, Timestamp, Zone,
    history::Touched,
    rollout::{Pin, Rollout, RolloutStage, RolloutState, StageState, Staging},
    status::{State, ZoneStatus},
};
use ursa_store::{Change, Commit, Expect, Outcome, Snapshot};

pub use self::runner::run;
pub(crate) use self::steps::steer;
use crate::{admission::Error, revisions::Inquiry};

/// How many rollouts that have ended stay listed.
const ENDED_KEPT: usize = 100;

/// Makes `commit` the start of a rollout, and returns its id. A commit that changes nothing needs none.
pub(crate) fn start(
    snapshot: &Snapshot,
    commit: &mut Commit,
    staging: &Staging,
    author: Str,
) -> Result<Option<u64>, Error> {
    check_zones(snapshot, staging)?;
    let changes: Vec<Change> = snapshot.preview(commit.clone())?.changes_since(snapshot).collect();
    if changes.is_empty() {
        return Ok(None);
    }
    let id = next_id(snapshot);
    for change in &changes {
        check_change(snapshot, change)?;
        let pin = Pin::new(id, change.old.as_deref()).map_err(|error| Error::Refused(error.to_string()))?;
        commit.create(Resource::new("", Pin::key_of(change.key()).name, pin).with_owner(Rollout::key_of(id)));
    }
    let zones = staging.stages.iter().cloned().chain([Vec::new()]);
    let mut stages: Vec<_> = zones.map(|zones| RolloutStage { zones, ..RolloutStage::default() }).collect();
    (stages[0].state, stages[0].revision) = (StageState::Applying, Rollout::THIS_REVISION);
    let rollout = Rollout {
        id,
        author,
        start_time: Some(Timestamp::now()),
        soak: staging.soak,
        timeout: staging.timeout,
        stages,
        items: changes.iter().map(|change| Touched::new(change.key(), change.outcome())).collect(),
        ..Rollout::default()
    };
    commit.create(Resource::new("", Rollout::key_of(id).name, rollout));

    let mut ended: Vec<u64> = snapshot.all::<Rollout>().filter(|it| it.has_ended()).map(|it| it.id).collect();
    ended.sort_unstable();
    for old in ended.into_iter().rev().skip(ENDED_KEPT) {
        commit.delete(Rollout::key_of(old));
    }
    Ok(Some(id))
}

fn next_id(snapshot: &Snapshot) -> u64 {
    snapshot.all::<Rollout>().map(|rollout| rollout.id).max().unwrap_or(0) + 1
}

fn check_zones(snapshot: &Snapshot, staging: &Staging) -> Result<(), Error> {
    let is_unknown = |zone: &&Str| !snapshot.contains(&Key::global::<Zone>((*zone).clone()));
    let Some(zone) = staging.stages.iter().flatten().find(is_unknown) else { return Ok(()) };
    let known: Vec<&str> = snapshot.list(Zone::kind()).map(|zone| zone.key.name.as_str()).collect();
    let known = if known.is_empty() { "none has joined".into() } else { format!("the zones are {}", known.join(", ")) };
    Err(Error::Refused(format!("stages: there is no zone {zone:?}; {known}")))
}

fn check_change(snapshot: &Snapshot, change: &Change) -> Result<(), Error> {
    let key = change.key();
    let obstacle = if key.kind.is::<Mesh>() && change.outcome() != Outcome::Changed {
        // All that is in a mesh goes with it, so a revert could not be exact.
        format!("{key} cannot be {} in stages; do that on its own", change.outcome())
    } else if !key.kind.flow.down {
        format!("{key} is not sent to zones, so it cannot go in stages; apply it on its own")
    } else if snapshot.is_unreadable(key) {
        ursa_store::Error::Unreadable(key.clone()).to_string()
    } else {
        return check_not_held(snapshot, key);
    };
    Err(Error::Refused(obstacle))
}

/// A rollout changes all that it holds, so a write that is planned before it starts meets a conflict and comes here again.
pub(crate) fn check_not_held(snapshot: &Snapshot, key: &Key) -> Result<(), Error> {
    if snapshot.count(Pin::kind()) == 0 {
        return Ok(());
    }
    match snapshot.get(&Pin::key_of(key)).and_then(|pin| pin.spec::<Pin>()) {
        Some(pin) => Err(Error::Held { resource: key.to_string(), rollout: pin.rollout }),
        None => Ok(()),
    }
}

/// As [`check_not_held`], and for a Mesh also of all that is in it, up to the moment of `commit`.
pub(crate) fn check_deletion(snapshot: &Snapshot, key: &Key, commit: &mut Commit) -> Result<(), Error> {
    if key.kind.is::<Mesh>() {
        for rollout in snapshot.all::<Rollout>().filter(|rollout| !rollout.has_ended()) {
            if let Some(Touched { kind, mesh, name, .. }) = rollout.items.iter().find(|item| item.mesh == key.name) {
                return Err(Error::Held { resource: format!("{kind} {mesh}/{name}"), rollout: rollout.id });
            }
        }
        commit.require(Rollout::key_of(next_id(snapshot)), Expect::Absent);
    }
    check_not_held(snapshot, key)
}

/// The revision that starts a rollout reaches each zone under that of the zone's stage. Gives what to ask `zone`, or
/// the answer if the zone has not been given the change.
pub(crate) fn inquiry_for(snapshot: &Snapshot, zone: &Str, inquiry: Inquiry) -> Result<Inquiry, Box<ZoneStatus>> {
    let answer = |state, reason: String| Err(Box::new(ZoneStatus::because(zone, state, reason)));
    for record in snapshot.all::<Rollout>() {
        let revision_of = |stage: Option<&RolloutStage>| match stage?.revision {
            Rollout::THIS_REVISION => Some(record.resource().version),
            revision => revision,
        };
        let is_asked_for = !inquiry.everything && revision_of(record.stages.first()) == Some(inquiry.revision);
        if !is_asked_for && (!inquiry.everything || record.has_ended()) {
            continue;
        }
        let Rollout { id, state, stages, .. } = &*record;
        match revision_of(record.stage_of(zone).and_then(|position| stages.get(position))) {
            _ if *state == RolloutState::Reverted => {
                return answer(
                    State::Rejected,
                    format!("rollout {id} was reverted; `ursactl rollout show {id}` says why"),
                );
            }
            None if !record.has_ended() => return answer(State::Pending, format!("rollout {id} has not reached it")),
            Some(revision) if is_asked_for => return Ok(Inquiry { revision, ..inquiry }),
            _ => {}
        }
    }
    Ok(inquiry)
}
