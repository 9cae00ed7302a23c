//! Turns probes into verdicts. They are kept in the store, so that every replica and the next leader have them.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    time::Duration,
};

use tokio::time::Instant;
use ursa_model::{Config, Key, Resource};
use ursa_store::{Commit, Snapshot};
use ursa_translate::service::LOST_INGRESSES;

const RECORDS: [(Verdict, &str); 2] = [(Verdict::Reached, "ursa-reached-ingresses"), (Verdict::Lost, LOST_INGRESSES)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Verdict {
    /// It has never answered. The proxies may have a route to it that the control plane lacks.
    #[default]
    Unknown,
    Reached,
    Lost,
}

#[derive(Default)]
struct Case {
    verdict: Verdict,
    /// Since when every probe has spoken against the verdict; for an unknown ingress, since when it has been tried.
    since: Option<Instant>,
}

pub(super) struct Judge {
    interval: Duration,
    cases: BTreeMap<SocketAddr, Case>,
}

impl Judge {
    pub fn resume(snapshot: &Snapshot, interval: Duration) -> Self {
        let mut cases = BTreeMap::new();
        for (verdict, name) in RECORDS {
            let listed = stored(snapshot, name);
            let addresses = listed.split_whitespace().filter_map(|word| word.parse::<SocketAddr>().ok());
            cases.extend(addresses.map(|address| (address, Case { verdict, since: None })));
        }
        Self { interval, cases }
    }

    pub fn keep_only(&mut self, addresses: &BTreeSet<SocketAddr>) {
        self.cases.retain(|address, _| addresses.contains(address));
    }

    /// An ingress is lost after two intervals without an answer, and back after one without a failure.
    pub fn hear(&mut self, address: SocketAddr, answered: bool, now: Instant) {
        let case = self.cases.entry(address).or_default();
        let lasted = now - *case.since.get_or_insert(now);
        case.verdict = match (case.verdict, answered) {
            (Verdict::Unknown, false) => return,
            (Verdict::Reached, false) if lasted < self.interval.saturating_mul(2) => return,
            (Verdict::Lost, true) if lasted < self.interval => return,
            (Verdict::Reached, false) => {
                tracing::warn!(%address, "another zone's ingress has stopped answering; traffic goes elsewhere if it can");
                Verdict::Lost
            }
            (Verdict::Lost, true) => {
                tracing::info!(%address, "another zone's ingress answers again");
                Verdict::Reached
            }
            (_, true) => Verdict::Reached,
            (_, false) => Verdict::Lost,
        };
        case.since = None;
    }

    /// An ingress is announced a moment before it listens, so a new one is tried more often.
    pub fn pace(&self, now: Instant) -> Duration {
        let is_recent = |since: Instant| now - since < self.interval.saturating_mul(10);
        let is_new = |case: &Case| case.verdict == Verdict::Unknown && case.since.is_some_and(is_recent);
        if self.cases.values().any(is_new) { self.interval / 8 } else { self.interval }
    }

    /// Empty if the store has the verdicts already.
    pub fn record(&self, snapshot: &Snapshot) -> Commit {
        let mut commit = Commit::new();
        for (verdict, name) in RECORDS {
            let listed = self.cases.iter().filter(|(_, case)| case.verdict == verdict);
            let config: String = listed.map(|(address, _)| format!("{address}\n")).collect();
            if config == stored(snapshot, name) {
                continue;
            }
            if config.is_empty() {
                commit.delete(Key::global::<Config>(name));
            } else {
                commit.put(Resource::new("", name, Config { config }));
            }
        }
        commit
    }
}

fn stored(snapshot: &Snapshot, name: &str) -> String {
    snapshot.typed::<Config>("", name).map(|record| record.config.clone()).unwrap_or_default()
}
