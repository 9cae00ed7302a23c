//! The commit that makes each step of a rollout.

use ursa_model::{
    Key, Registry, Resource, Spec, Str, Timestamp, Zone,
    rollout::{Order, Pin, Rollout, RolloutState, StageState},
};
use ursa_store::{Commit, Expect, Snapshot, Store};

use crate::admission::Error;

/// Only an authored commit is followed to the proxies, so the leader signs the steps that zones see.
pub(super) const AUTHOR: &str = "mesh-system:rollout";

/// A rollout that is under way, as one snapshot has it.
#[derive(Clone)]
pub(super) struct Record {
    pub rollout: Rollout,
    pub version: u64,
}

impl Record {
    pub fn read(snapshot: &Snapshot, id: u64) -> Option<Self> {
        let stored = snapshot.get(&Rollout::key_of(id))?;
        Some(Self { rollout: Rollout::of(stored)?, version: stored.version })
    }

    pub fn is_current(&self, snapshot: &Snapshot) -> bool {
        snapshot.get(&self.key()).is_some_and(|stored| stored.version == self.version)
    }

    pub fn soak(mut self, now: Timestamp) -> Commit {
        let current = self.rollout.current();
        let stage = &mut self.rollout.stages[current];
        (stage.state, stage.live_time) = (StageState::Soaking, Some(now));
        self.save(Commit::new())
    }

    pub fn pause(mut self, reason: String) -> Commit {
        (self.rollout.state, self.rollout.reason) = (RolloutState::Paused, reason);
        self.save(Commit::new())
    }

    /// Whether any zone has yet to be given the change.
    pub fn has_more_to_do(&self, snapshot: &Snapshot) -> bool {
        let is_later = |zone: &str| self.rollout.stage_of(zone) > Some(self.rollout.current());
        snapshot.list(Zone::kind()).any(|zone| is_later(&zone.key.name))
    }

    /// Opens the next stage, or ends the rollout.
    pub fn advance(mut self, snapshot: &Snapshot, now: Timestamp) -> Commit {
        let (mut commit, current, goes_on) = (Commit::new(), self.rollout.current(), self.has_more_to_do(snapshot));
        self.rollout.stages[current].state = StageState::Done;
        if let Some(next) = self.rollout.stages.get_mut(current + 1).filter(|_| goes_on) {
            (next.state, next.revision) = (StageState::Applying, Rollout::THIS_REVISION);
        } else {
            self.rollout.stages.truncate(current + 1);
            (self.rollout.state, self.rollout.end_time) = (RolloutState::Applied, Some(now));
            snapshot.owned_by(&self.key()).for_each(|pin| _ = commit.delete(pin.clone()));
        }
        self.save(commit.by(AUTHOR).into())
    }

    /// Puts back every earlier version.
    pub fn revert(
        mut self,
        (snapshot, registry): (&Snapshot, &Registry),
        reason: String,
        author: &str,
        now: Timestamp,
    ) -> Result<Commit, Error> {
        let mut commit = Commit::new();
        for pin_key in snapshot.owned_by(&self.key()) {
            let unreadable = || ursa_store::Error::Unreadable(pin_key.clone());
            let key = Pin::held_by(pin_key, registry).ok_or_else(unreadable)?;
            let pin = snapshot.typed::<Pin>("", &pin_key.name).ok_or_else(unreadable)?;
            let stored = snapshot.get(&key);
            match pin.earlier(&key).map_err(|_| unreadable())? {
                Some(earlier) => commit.put(Resource { status: stored.and_then(|it| it.status.clone()), ..earlier }),
                None => commit.delete(key.clone()),
            };
            commit.require(key, Expect::still(stored)).delete(pin_key.clone());
        }
        let current = self.rollout.current();
        let rollout = &mut self.rollout;
        rollout.stages[current].state = StageState::Stopped;
        (rollout.state, rollout.reason) = (RolloutState::Reverted, reason);
        (rollout.end_time, rollout.revert_revision) = (Some(now), Rollout::THIS_REVISION);
        Ok(self.save(commit.by(author).into()))
    }

    fn resume(mut self) -> Commit {
        let current = self.rollout.current();
        self.rollout.stages[current].resumed = true;
        (self.rollout.state, self.rollout.reason) = (RolloutState::Running, String::new());
        self.save(Commit::new())
    }

    fn key(&self) -> Key {
        Rollout::key_of(self.rollout.id)
    }

    fn save(self, mut commit: Commit) -> Commit {
        commit.put_if(Resource::new("", self.key().name, self.rollout), Expect::Version(self.version));
        commit
    }
}

/// Carries out an operator's order, on any replica.
pub(crate) async fn steer(store: &Store, id: u64, order: Order, author: Str) -> Result<(), Error> {
    let plan = |snapshot: &Snapshot| {
        let record = Record::read(snapshot, id).ok_or_else(|| Error::NotFound(Rollout::key_of(id)))?;
        match (order, record.rollout.state) {
            (Order::Resume, RolloutState::Paused) => Ok(record.resume()),
            (Order::Abort, RolloutState::Paused | RolloutState::Running) => {
                record.revert((snapshot, store.registry()), format!("aborted by {author}"), &author, Timestamp::now())
            }
            (_, RolloutState::Running) => Err(Error::Refused(format!("rollout {id} is running, not paused"))),
            (_, state) => Err(Error::Refused(format!("rollout {id} has ended: it was {state}"))),
        }
    };
    store.update(plan).await.map(drop)
}
