use std::time::Duration;

use tokio::time::sleep;
use ursa_model::Timestamp;
use ursa_store::{Commit, Error, Snapshot, Store, journal::Follower};

pub(super) const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) trait Controller {
    const NAME: &str;

    /// Takes in what changed between two snapshots, and says what to write. The commit may fail, so work is done
    /// only once a later snapshot shows it; until then each plan must propose it again.
    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit;

    /// When to plan again even if nothing changes.
    fn next_deadline(&self) -> Option<Timestamp> {
        None
    }
}

/// Plans after each change, at once if the last round was more than `pace` ago. Returns when the store closes.
pub(super) async fn run<C: Controller>(store: &Store, controller: C, pace: Duration) {
    drive(store, controller, pace, None).await;
}

/// As [`run`], for a controller whose writes reach proxies. No change is live until it has done with it.
pub(super) fn run_in_path<C: Controller>(store: &Store, controller: C) -> impl Future<Output = ()> {
    drive(store, controller, Duration::ZERO, Some(Follower::new(store)))
}

async fn drive<C: Controller>(store: &Store, mut controller: C, pace: Duration, mut follower: Option<Follower>) {
    let (mut snapshots, mut before) = (store.watch(), Snapshot::default());
    loop {
        let now = snapshots.borrow_and_update().clone();
        let commit = controller.plan(&before, &now, Timestamp::now());
        before = now;
        match store.commit(commit).await {
            Err(Error::Closed) => return,
            Ok(committed) => follower.iter_mut().for_each(|follower| follower.done(&before, [&committed])),
            // A stale plan means that there is a newer snapshot.
            Err(Error::Conflict(_) | Error::MissingOwner { .. }) => {}
            Err(error) => {
                tracing::warn!(controller = C::NAME, %error, "cannot write; will try again");
                follower.iter_mut().for_each(|follower| follower.doubt(&before));
                sleep(RETRY_AFTER).await;
                continue;
            }
        }
        if !pace.is_zero() {
            sleep(pace).await;
        }
        let wait =
            controller.next_deadline().map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default());
        tokio::select! {
            changed = snapshots.changed() => if changed.is_err() { return },
            () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
        }
    }
}
