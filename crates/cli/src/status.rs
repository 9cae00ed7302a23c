//! `status`, and the waiting that other commands do for `--wait`.

use std::{
    collections::BTreeMap,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use clap::Args;
use reqwest::StatusCode;
use ursa_model::{
    Str,
    status::{Lag, State, Status, ZoneStatus},
};

use crate::{
    client::{Client, status_of},
    exit::Exit,
    output::{Format, Table, note},
    session::Session,
};

/// How long the server keeps each answer back, and so how often progress is shown.
const TURN: Duration = Duration::from_secs(1);
/// How many proxies are named on one line.
const MOST_SHOWN: usize = 10;

#[derive(Args)]
#[command(after_help = "Exit codes: 0 live, 1 an error, 3 rejected, 4 pending, 5 live but for a zone that runs Kuma.")]
pub struct Options {
    /// The revision that a write gave [default: everything that has been written]
    revision: Option<u64>,
    /// Wait until it is live or rejected
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = crate::duration, requires = "wait")]
    timeout: Duration,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let client = session.client()?;
    let status = match options.wait {
        true => follow(client, options.revision, options.timeout)?,
        // In a busy mesh something is always on its way.
        false => fetch(client, options.revision, TURN)?,
    };
    options.output.print(&status, || Ok(table(&status)))?;
    verdict(&status)
}

/// Waits until `revision` is no longer pending, or for `timeout`, and shows each zone's progress on standard error.
pub fn wait(session: &Session, revision: u64, timeout: Duration) -> Result<Status> {
    follow(session.client()?, Some(revision), timeout)
}

/// Fails, with the exit code of its state, unless `status` is live. The error says who is behind, and why.
pub fn verdict(status: &Status) -> Result<()> {
    let (code, summary) = match status.state {
        State::Live => return Ok(()),
        State::Rejected => (3, "is rejected"),
        State::Pending => (4, "is not live yet"),
        State::Unknown => (5, "is live wherever that can be known"),
    };
    let what = status.revision.map_or("the configuration".into(), |revision| format!("revision {revision}"));
    let zones = status.zones.iter().filter(|zone| zone.state != State::Live);
    let details = zones.flat_map(|zone| {
        let rejections = zone.rejections.iter().map(|rejection| format!("\n    {rejection}"));
        [format!("\n  {}", line(zone))].into_iter().chain(rejections)
    });
    Err(Exit { code, message: format!("{what} {summary}{}", details.collect::<String>()) }.into())
}

fn follow(client: &Client, revision: Option<u64>, timeout: Duration) -> Result<Status> {
    let (started, mut shown) = (Instant::now(), BTreeMap::<Str, String>::new());
    loop {
        let answer = fetch(client, revision, TURN.min(timeout.saturating_sub(started.elapsed())));
        let is_over = started.elapsed() >= timeout;
        let status = match answer {
            // A replica that restarts must not fail a change that has been made.
            Err(error) if !is_over && may_pass(&error) => {
                note(format!("Warning: {error:#}"));
                sleep(TURN);
                continue;
            }
            answer => answer?,
        };
        for zone in &status.zones {
            let line = line(zone);
            if shown.insert(zone.zone.clone(), line.clone()).as_ref() != Some(&line) {
                note(line);
            }
        }
        if status.state != State::Pending || is_over {
            return Ok(status);
        }
    }
}

fn may_pass(error: &anyhow::Error) -> bool {
    match status_of(error) {
        Some(status) => status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED,
        None => !error.is::<Exit>(),
    }
}

fn fetch(client: &Client, revision: Option<u64>, wait: Duration) -> Result<Status> {
    let number = revision.map(|revision| revision.to_string());
    let path = number.as_deref().map_or(vec!["_status"], |number| vec!["_revisions", number]);
    client.json(&path, &[("wait", format!("{}ms", wait.as_millis()))]).map_err(|error| match status_of(&error) {
        Some(StatusCode::NOT_FOUND) if !client.is_ursa() => {
            anyhow!(Exit { code: 1, message: "this control plane is not Ursa, and cannot say what is live".into() })
        }
        _ => error,
    })
}

fn table(status: &Status) -> Table {
    let (mut table, zones) = (Table::default(), &status.zones);
    table.column("ZONE", zones, |zone| zone.zone.clone());
    table.column("STATE", zones, |zone| zone.state);
    table.column("BEHIND", zones, |zone| zone.behind_count);
    table.column("OFFLINE", zones, |zone| zone.offline_count);
    table.elastic("NOTES", zones, notes);
    table
}

fn line(zone: &ZoneStatus) -> String {
    let notes = notes(zone);
    format!("{}: {}{}{notes}", zone.zone, zone.state, if notes.is_empty() { "" } else { "; " })
}

fn notes(zone: &ZoneStatus) -> String {
    let behind = zone.behind.iter().map(|laggard| {
        let why = match laggard.lag {
            Lag::Unanswered => "has not answered",
            Lag::Disconnected => "has just disconnected",
            Lag::Stuck => "is stuck on old configuration",
        };
        format!("{} {why}", laggard.proxy.full_name())
    });
    let offline = zone.offline.iter().map(|proxy| proxy.full_name().to_string());
    let offline = Some(listed(offline, zone.offline_count)).filter(|names| !names.is_empty());
    let offline = offline.map(|names| format!("offline, and not waited for: {names}")).unwrap_or_default();
    let parts = [zone.reason.clone(), listed(behind, zone.behind_count), offline];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

fn listed(items: impl Iterator<Item = String>, count: usize) -> String {
    let mut shown: Vec<String> = items.take(MOST_SHOWN).collect();
    if count > shown.len() {
        shown.push(if shown.is_empty() {
            format!("{count} not named")
        } else {
            format!("{} more", count - shown.len())
        });
    }
    shown.join(", ")
}

#[cfg(test)]
mod tests {
    use ursa_model::status::{Laggard, Rejection, Subject};

    use super::*;

    fn outcome(zones: Vec<ZoneStatus>) -> Option<(u8, String)> {
        let exit = verdict(&Status::new(Some(7), zones)).err()?.downcast::<Exit>().unwrap();
        Some((exit.code, exit.message))
    }

    #[test]
    fn the_worst_zone_gives_the_exit_code_and_only_those_that_are_not_live_are_named() {
        let zone = |name: &str, state| ZoneStatus::because(&name.into(), state, "");
        let subject = |kind: &str, name: &str| Subject { kind: kind.into(), name: name.into(), ..Subject::default() };
        let slow = ZoneStatus {
            behind: vec![Laggard { proxy: subject("Dataplane", "web-1"), lag: Lag::Unanswered }],
            behind_count: 3,
            ..zone("west", State::Pending)
        };
        let rejection = Rejection { resource: subject("Mesh", "m"), message: "no".into(), ..Rejection::default() };
        let broken = ZoneStatus { rejections: vec![rejection], ..zone("south", State::Rejected) };
        let (live, kuma) = (zone("east", State::Live), zone("north", State::Unknown));

        assert_eq!(outcome(vec![live.clone()]), None);
        assert_eq!(outcome(vec![live.clone(), kuma.clone()]).unwrap().0, 5);
        let pending = "revision 7 is not live yet\n  west: pending; web-1 has not answered, 2 more";
        assert_eq!(outcome(vec![live, slow.clone()]), Some((4, pending.into())));
        let (code, message) = outcome(vec![kuma, slow, broken]).unwrap();
        assert!(code == 3 && message.ends_with("south: rejected\n    Mesh m is refused by Envoy: no"), "{message}");
    }
}
