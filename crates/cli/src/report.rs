//! What every command that writes does afterwards: say what changed, and wait for it if asked to.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use ursa_model::{FieldError, history::Touched, rollout::Rollout, status::Status};

use crate::{
    output::{Format, Table, note, print},
    rollout,
    session::Session,
    status,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
pub const EXIT_CODES: &str = "Exit codes: 0 done, 1 refused or failed. With --wait also 3 rejected or reverted, \
    4 still pending, 5 a zone that runs Kuma cannot say.";

#[derive(Args)]
pub struct Reporting {
    /// Wait until every proxy that the change concerns has accepted it
    #[arg(long)]
    wait: bool,
    /// How long to wait [default: 2m, or 5m for each stage of a rollout]
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    timeout: Option<Duration>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Style,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Style {
    #[default]
    Text,
    Json,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// Kuma has none.
    pub revision: Option<u64>,
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<u64>,
    pub items: Vec<Item>,
    /// What the wait came to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout_status: Option<Rollout>,
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    #[serde(flatten)]
    pub touched: Touched,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<FieldError>,
}

impl Item {
    pub fn of(touched: Touched) -> Self {
        Self { touched, warnings: Vec::new() }
    }
}

impl Report {
    pub fn read(answer: &[u8]) -> Result<Self> {
        serde_json::from_slice(answer).context("the server's answer cannot be read")
    }
}

impl Reporting {
    pub fn waits(&self) -> bool {
        self.wait
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub fn is_json(&self) -> bool {
        self.output == Style::Json
    }

    pub fn print(&self, report: &Report) -> Result<()> {
        if self.is_json() {
            return Format::Json.print(report, || Ok(Table::default()));
        }
        let suffix = if report.dry_run { " (dry run)" } else { "" };
        print(report.items.iter().map(|item| format!("{}{suffix}\n", item.touched)).collect::<String>())
    }

    /// Text comes before the wait, and JSON after it. The exit code is the wait's, even if nobody reads the output.
    pub fn finish(&self, session: &Session, mut report: Report) -> Result<()> {
        let Some(revision) = report.revision.filter(|_| self.wait) else {
            self.print(&report)?;
            if let Some(id) = report.rollout {
                note(format!("Rollout {id} has begun; `ursactl rollout show {id} --wait` follows it."));
            } else if self.timeout.is_some() {
                note("Warning: --timeout does nothing without --wait");
            }
            return Ok(());
        };
        if !self.is_json() {
            _ = self.print(&report);
        }
        let verdict = self.wait_for(session, revision, &mut report);
        let printed = if self.is_json() { self.print(&report) } else { Ok(()) };
        verdict.and(printed)
    }

    fn wait_for(&self, session: &Session, revision: u64, report: &mut Report) -> Result<()> {
        let unfollowed = || format!("revision {revision} was made, but cannot be followed");
        if let Some(id) = report.rollout {
            let rollout = rollout::follow(session.client()?, id).with_context(unfollowed)?;
            return rollout::verdict(report.rollout_status.insert(rollout));
        }
        let status =
            status::wait(session, revision, self.timeout.unwrap_or(DEFAULT_TIMEOUT)).with_context(unfollowed)?;
        status::verdict(report.status.insert(status))?;
        note(format!("Revision {revision} is live."));
        Ok(())
    }
}

/// The first few changes, on one line.
pub fn summary(items: &[Touched]) -> String {
    const SHOWN: usize = 3;
    let shown = items.iter().take(SHOWN).map(ToString::to_string);
    let more = (items.len() > SHOWN).then(|| format!("{} more", items.len() - SHOWN));
    shown.chain(more).collect::<Vec<_>>().join(", ")
}
