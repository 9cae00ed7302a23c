//! How long the other side of a stream takes to acknowledge what it is sent.

use std::{collections::VecDeque, time::SystemTime};

use tokio::time::Instant;
use ursa_model::Str;
use ursa_observe::{
    metrics::METRICS,
    spans::{self, Span, Step},
};
use uuid::Uuid;

use crate::sender::Report;

/// A peer that never answers is known by its oldest updates.
const MOST_AWAITED: usize = 256;

pub(crate) struct Lag {
    zone: Str,
    is_downward: bool,
    sent: u64,
    last_commit: Option<Uuid>,
    awaited: VecDeque<Update>,
}

struct Update {
    /// It is acknowledged once this many responses are.
    ends_at: u64,
    started: (Instant, SystemTime),
    /// The operator's commit that it brings.
    commit: Option<Uuid>,
}

impl Lag {
    /// `last_commit` was made before the stream began, so its trace is long over.
    pub fn new(zone: Str, is_downward: bool, last_commit: Option<Uuid>) -> Self {
        Self { zone, is_downward, sent: 0, last_commit, awaited: VecDeque::new() }
    }

    /// `last_commit` is the latest that the responses in `report` include.
    pub fn follow(&mut self, report: &Report, last_commit: Option<Uuid>) {
        let (sent, answered) = report.stats.values().fold((0, 0), |(sent, answered), it| {
            (sent + it.responses_sent.0, answered + it.responses_acknowledged.0 + it.responses_rejected.0)
        });
        let oldest = self.awaited.front().map(|update| update.ends_at);
        let is_new = std::mem::replace(&mut self.last_commit, last_commit) != last_commit;
        if std::mem::replace(&mut self.sent, sent) < sent && self.awaited.len() < MOST_AWAITED {
            let commit = last_commit.filter(|_| is_new && self.is_downward);
            self.awaited.push_back(Update { ends_at: sent, started: (Instant::now(), SystemTime::now()), commit });
        }
        while let Some(Update { started: (instant, time), commit, .. }) =
            self.awaited.pop_front_if(|update| update.ends_at <= answered)
        {
            let direction = if self.is_downward { "down" } else { "up" };
            METRICS.kds_sync_seconds.of(direction).observe(instant.elapsed().as_secs_f64());
            if let Some(commit) = commit {
                let step = Step::Send { zone: &self.zone };
                spans::record(|| Span::new(commit, step, Some(Step::Write), time).with("ursa.zone", &self.zone));
            }
        }
        match self.awaited.front() {
            Some(update) if Some(update.ends_at) != oldest => {
                let since = update.started.1.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                METRICS.kds_unacknowledged_since_seconds.of(&self.zone).set(since.as_secs_f64());
            }
            None if oldest.is_some() => METRICS.kds_unacknowledged_since_seconds.forget(&self.zone),
            _ => {}
        }
    }
}

impl Drop for Lag {
    fn drop(&mut self) {
        if !self.awaited.is_empty() {
            METRICS.kds_unacknowledged_since_seconds.forget(&self.zone);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_lags_from_an_update_until_its_acknowledgement_or_the_end_of_the_stream() {
        let lags = || ursa_observe::metrics::page().contains("unacknowledged_since_seconds{zone=\"laggard\"}");
        let (mut lag, mut report) = (Lag::new("laggard".into(), true, None), Report::default());
        for (sent, answered, expected) in [(0, 0, false), (2, 0, true), (3, 2, true), (3, 3, false), (4, 3, true)] {
            let stats = report.stats.entry("Mesh".into()).or_default();
            (stats.responses_sent.0, stats.responses_acknowledged.0) = (sent, answered);
            lag.follow(&report, None);
            assert_eq!(lags(), expected, "{sent} sent and {answered} answered");
        }
        drop(lag);
        assert!(!lags());
    }
}
