//! One replica's part: which of its own proxies lack a change.

use std::{ops::Range, time::Duration};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout_at};
use ursa_model::{
    Config, Key, Registry, Str,
    status::{Lag, MOST_NAMED, Rejection},
};
use ursa_store::{Snapshot, Store, journal::Trace};

use super::{MOST_REJECTIONS, blame};
use crate::driver::{Brief, Driver, Steps, Survey, Trail};

/// These two keep a check and a report within what Kubernetes takes in one object.
const MOST_WRITES: usize = 2000;
const MOST_AWAY: usize = 3000;

/// A key's kind, mesh and name.
pub(super) type Name = (Str, Str, Str);

pub(super) fn name_of(key: &Key) -> Name {
    (Str::new_static(key.kind.name), key.mesh.clone(), key.name.clone())
}

pub(super) fn key_of(registry: &Registry, (kind, mesh, name): &Name) -> Option<Key> {
    Some(Key::new(registry.by_name(kind)?, mesh.clone(), name.clone()))
}

/// Which commits a replica is to account for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Check {
    revisions: Vec<Range<u64>>,
    /// Where replicas share no revisions: each key, the version that was replaced, and the one that the leader has.
    writes: Vec<(Name, u64, Option<u64>)>,
    /// There too, if the writes are not all known: a digest of what operators have written.
    digest: Option<u64>,
    /// What the operator's commit did.
    steps: Steps,
    /// Every earlier commit counts too.
    is_cumulative: bool,
    /// So does whatever a proxy refuses, whenever that came.
    with_troubles: bool,
    pub wait: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Report {
    /// It has yet to translate the commits, so it can say nothing of its proxies.
    pub is_late: bool,
    pub behind: Vec<(Name, Lag)>,
    /// How many more are behind.
    pub unnamed: usize,
    pub rejections: Vec<Rejection>,
    pub is_stuck: bool,
}

impl Check {
    /// For the instance that counted the revisions of `commits`, or that shares its ledger.
    pub fn by_revision(commits: &Trace, is_cumulative: bool, steps: Option<Steps>) -> Self {
        let (with_troubles, steps) = (steps.is_none(), steps.unwrap_or_default());
        Self { revisions: commits.revisions.clone(), steps, is_cumulative, with_troubles, ..Self::default() }
    }

    /// The same check for another instance on an object store, where watches bring the kinds in any order.
    pub fn by_version(&self, commits: &Trace, now: &Snapshot) -> Self {
        let is_cumulative = self.is_cumulative || commits.is_partial || commits.writes.len() > MOST_WRITES;
        let write = |(key, replaced): &(Key, u64)| (name_of(key), *replaced, now.get(key).map(|it| it.version));
        let writes = commits.writes.iter().take(MOST_WRITES).map(write).collect();
        Self {
            revisions: Vec::new(),
            writes,
            digest: is_cumulative.then(|| digest(now)),
            is_cumulative,
            ..self.clone()
        }
    }

    fn is_stored(&self, registry: &Registry, now: &Snapshot) -> bool {
        let has = |(name, _, version): &(Name, u64, Option<u64>)| {
            let stored = key_of(registry, name).and_then(|key| Some(now.get(&key)?.version));
            if version.is_some() { stored >= *version } else { stored.is_none() }
        };
        self.revisions.iter().all(|revisions| revisions.end <= now.revision() + 1)
            && self.writes.iter().all(has)
            && self.digest.is_none_or(|wanted| wanted == digest(now))
    }
}

fn digest(now: &Snapshot) -> u64 {
    let kinds = now.kinds().filter(|kind| kind.flow.down && !kind.is::<Config>());
    let mut hasher = Sha256::new();
    kinds.flat_map(|kind| now.list(kind)).for_each(|resource| hasher.update(resource.version.to_be_bytes()));
    hasher.finalize().iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

/// Answers when no connected proxy is left to wait for, when one is stuck, or when the check's time is up.
pub(super) async fn report(store: &Store, driver: &Driver, check: &Check) -> Report {
    let deadline = Instant::now() + check.wait;
    let translated = timeout_at(deadline.max(Instant::now() + super::AT_LEAST), translated(store, driver, check)).await;
    let Ok(Some(Survey { sought, mut trails })) = translated else {
        return Report { is_late: true, ..Report::default() };
    };
    let lag = |trail: &Trail, watch| match trail.lag(&sought, watch) {
        _ if check.with_troubles && trail.is_troubled() => Some(Lag::Stuck),
        lag => lag,
    };

    // Watching one proxy at a time, this wakes a few times for thousands of answers.
    let (mut bell, mut awaited, mut rejections_seen) = (driver.bell(), trails.clone(), None);
    loop {
        let rejections = Some(*bell.borrow_and_update());
        if std::mem::replace(&mut rejections_seen, rejections) != rejections {
            let mut is_stuck = false;
            trails.retain(|trail| lag(trail, false).inspect(|lag| is_stuck |= *lag == Lag::Stuck).is_some());
            if is_stuck {
                break;
            }
        }
        while awaited.last().is_some_and(|trail| lag(trail, false).is_none_or(|lag| lag == Lag::Disconnected)) {
            awaited.pop();
        }
        match awaited.last().map(|trail| lag(trail, true)) {
            None | Some(Some(Lag::Stuck)) => break,
            Some(Some(Lag::Unanswered)) if !matches!(timeout_at(deadline, bell.changed()).await, Ok(Ok(()))) => break,
            Some(_) => {}
        }
    }
    describe(trails.iter().filter_map(|trail| Some((&**trail, lag(trail, false)?))), store, driver)
}

/// Waits until this replica's proxies have accepted what its own `revisions` changed, and otherwise says why not.
pub async fn accepted_here(
    store: &Store,
    driver: &Driver,
    revisions: Range<u64>,
    wait: Duration,
) -> Result<(), String> {
    let report = report(store, driver, &Check { revisions: vec![revisions], wait, ..Check::default() }).await;
    match (report.rejections.first(), report.behind.len() + report.unnamed) {
        (Some(rejection), _) => Err(format!("{} is rejected", rejection.resource)),
        (None, 0) if !report.is_late => Ok(()),
        (None, 0) => Err("it has not been translated".to_owned()),
        (None, behind) => Err(format!("proxies that have not accepted it: {behind}")),
    }
}

/// Waits until the commits are translated.
async fn translated(store: &Store, driver: &Driver, check: &Check) -> Option<Survey> {
    let registry = store.registry();
    store.watch().wait_for(|now| check.is_stored(registry, now)).await.ok()?;
    let writes = check.writes.iter().filter_map(|(name, replaced, _)| Some((key_of(registry, name)?, *replaced)));
    let Check { revisions, steps, is_cumulative, .. } = check.clone();
    driver.survey(Brief { revisions, writes: writes.collect(), is_cumulative, steps }).await.ok()
}

fn describe<'a>(laggards: impl Iterator<Item = (&'a Trail, Lag)>, store: &Store, driver: &Driver) -> Report {
    let mut laggards: Vec<_> = laggards.collect();
    laggards.sort_by_key(|(trail, lag)| (*lag != Lag::Stuck, &trail.proxy));
    let (mut report, now, mut counts) = (Report::default(), store.snapshot(), [0, 0]);
    for (trail, lag) in laggards {
        // The leader needs the name of each that is away, as it may be at another replica by now.
        let is_away = lag == Lag::Disconnected;
        counts[usize::from(is_away)] += 1;
        if counts[usize::from(is_away)] > if is_away { MOST_AWAY } else { MOST_NAMED } {
            report.unnamed += 1;
            continue;
        }
        report.behind.push((name_of(&trail.proxy), lag));
        if lag == Lag::Stuck {
            report.is_stuck = true;
            let found = blame::rejections(trail, &now, driver.installation());
            found.into_iter().for_each(|rejection| rejection.join(&mut report.rejections, MOST_REJECTIONS));
        }
    }
    report
}
