//! `rollout`, and following one for `apply --stages --wait`.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use reqwest::{Method, header::ETAG};
use ursa_model::rollout::{Rollout, RolloutState, StageState};

use crate::{
    client::{Client, status_of},
    exit::Exit,
    history::if_unsupported,
    output::{Format, Table, ago, note, print},
    report,
    session::Session,
    status,
};

/// How long the server keeps an answer back, and how long the request may take.
const TURN: Duration = Duration::from_secs(20);
const TURN_TIMEOUT: Duration = Duration::from_secs(40);
/// How long global may be away, as it is while it restarts, before the following is given up.
const OUTAGE_ALLOWED: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_millis(500);
const REVERT_TIMEOUT: Duration = Duration::from_secs(120);
const EXIT_CODES: &str = "Exit codes: 0 done, 1 refused or failed. With --wait also 3 reverted, 5 paused.";

#[derive(Subcommand)]
pub enum Command {
    /// List the rollouts, newest first
    List {
        #[arg(short, long, value_enum, default_value_t)]
        output: Format,
    },
    /// Show a rollout's stages and resources
    #[command(after_help = EXIT_CODES)]
    Show(One),
    /// Let a paused rollout go on, without word from the zones that cannot report
    #[command(after_help = EXIT_CODES)]
    Resume(One),
    /// Stop a rollout, and put back every earlier version
    #[command(after_help = report::EXIT_CODES)]
    Abort(One),
}

#[derive(Args)]
pub struct One {
    /// The rollout's number
    id: u64,
    /// Wait until it ends or pauses; after an abort, until the earlier versions are live
    #[arg(long)]
    wait: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    let client = session.client()?;
    let unsupported = |error| if_unsupported(client, error, "rollouts");
    let (One { id, wait, output }, order) = match command {
        Command::List { output } => return list(client, *output).map_err(unsupported),
        Command::Show(one) => (one, None),
        Command::Resume(one) => (one, Some("_resume")),
        Command::Abort(one) => (one, Some("_abort")),
    };
    let answer = match order {
        Some(order) => client.post(&["_rollouts", &id.to_string(), order], &[], String::new()),
        None => client.get(&["_rollouts", &id.to_string()], &[]),
    };
    let mut rollout = read(&answer.map_err(unsupported)?)?;
    let is_abort = matches!(command, Command::Abort(_));
    if *wait && !is_abort {
        rollout = follow(client, *id)?;
    }
    let shown = show(&rollout, *output);
    match rollout.revert_revision {
        _ if !wait => shown,
        Some(revision) if is_abort => status::verdict(&status::wait(session, revision, REVERT_TIMEOUT)?).and(shown),
        _ => verdict(&rollout).and(shown),
    }
}

/// Waits until the rollout is no longer running, and shows each stage's progress on standard error.
pub fn follow(client: &Client, id: u64) -> Result<Rollout> {
    let (mut seen, mut shown, mut away_since) = ("0".to_owned(), Vec::new(), None);
    loop {
        let query = [("wait", format!("{}s", TURN.as_secs())), ("after", seen.clone())];
        let request = client.request(Method::GET, &["_rollouts", &id.to_string()], &query, None)?;
        let (headers, answer) = match client.exchange(request.timeout(TURN_TIMEOUT)) {
            Err(error) if status_of(&error).is_none_or(|status| status.is_server_error()) => {
                if away_since.is_none() {
                    note(format!("Warning: {error:#}; rollout {id} goes on when global is back"));
                }
                if away_since.get_or_insert_with(Instant::now).elapsed() > OUTAGE_ALLOWED {
                    return Err(error);
                }
                sleep(RETRY_AFTER);
                continue;
            }
            answer => answer?,
        };
        let tag = headers.get(ETAG).and_then(|tag| tag.to_str().ok()).context("the server's answer has no ETag")?;
        (seen, away_since) = (tag.trim_start_matches("W/").trim_matches('"').into(), None);
        let rollout = read(&answer)?;
        shown.resize(rollout.stages.len(), StageState::Waiting);
        for (stage, shown) in rollout.stages.iter().zip(&mut shown).filter(|(stage, shown)| stage.state != **shown) {
            *shown = stage.state;
            note(format!("Rollout {id}, {stage}: {}", stage.state));
        }
        if rollout.state != RolloutState::Running {
            return Ok(rollout);
        }
    }
}

/// Fails unless the rollout is applied.
pub fn verdict(Rollout { id, state, reason, .. }: &Rollout) -> Result<()> {
    let (code, advice) = match state {
        RolloutState::Applied => return Ok(()),
        RolloutState::Reverted => (3, String::new()),
        RolloutState::Running => (4, String::new()),
        RolloutState::Paused => {
            (5, format!("\nCheck the zone, and then `ursactl rollout resume {id}` or `abort {id}`."))
        }
    };
    Err(Exit { code, message: format!("rollout {id} is {state}: {reason}{advice}") }.into())
}

fn read(answer: &[u8]) -> Result<Rollout> {
    serde_json::from_slice(answer).context("the server's answer cannot be read")
}

fn list(client: &Client, format: Format) -> Result<()> {
    let listing = client.list(&["_rollouts"], &[])?;
    format.print(&listing, || {
        let (rollouts, mut table): (Vec<Rollout>, _) = (listing.parse()?, Table::default());
        let stage = |it: &Rollout| it.stages.get(it.current()).map(|stage| format!("{stage} {}", stage.state));
        table.column("ID", &rollouts, |it| it.id);
        table.column("STATE", &rollouts, |it| it.state);
        table.column("STAGE", &rollouts, |it| stage(it).unwrap_or_default());
        table.optional("AUTHOR", &rollouts, |it| it.author.clone());
        table.column("AGE", &rollouts, |it| ago(it.start_time));
        table.elastic("CHANGES", &rollouts, |it| report::summary(&it.items));
        Ok(table)
    })
}

fn show(rollout: &Rollout, format: Format) -> Result<()> {
    let Rollout { id, state, reason, author, soak, timeout, stages, items, .. } = rollout;
    if matches!(format, Format::Table | Format::Wide) {
        let (age, reason) =
            (ago(rollout.start_time), if reason.is_empty() { String::new() } else { format!(": {reason}") });
        let changes: String = items.iter().map(|item| format!("  {item}\n")).collect();
        let begun = format!("Begun by {author} {age} ago, with a soak of {soak} and a time-out of {timeout}.");
        print(crate::output::printable(&format!("Rollout {id} is {state}{reason}\n{begun}\n{changes}\n"), "\n"))?;
    }
    format.print(rollout, || {
        let mut table = Table::default();
        table.column("ZONES", stages, ToString::to_string);
        table.column("STATE", stages, |stage| stage.state);
        table.column("REVISION", stages, |stage| stage.revision.map_or("-".into(), |revision| revision.to_string()));
        Ok(table)
    })
}
