//! `doctor`: checks a deployment through its API, and can write what it saw to a bundle for whoever is to help.

mod bundle;
mod checks;
mod evidence;
mod scrub;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use crate::{
    exit::Exit,
    output::{Format, Table, note},
    session::Session,
};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 no check failed, though some may warn; 1 a check failed, or an error.")]
pub struct Options {
    /// Also write a support bundle, with no secrets in it, to this .tar.gz file
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
struct Report {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    result: Verdict,
    /// What was found and, unless all is well, what to do.
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let evidence = evidence::gather(session.client()?);
    let report = Report { checks: checks::all(&evidence) };
    let table = || {
        let mut table = Table::default();
        table.column("CHECK", &report.checks, |check| check.name);
        table.column("RESULT", &report.checks, |check| format!("{:?}", check.result).to_lowercase());
        table.column("DETAILS", &report.checks, |check| check.message.clone());
        Ok(table)
    };
    options.output.print(&report, table)?;
    if let Some(path) = &options.bundle {
        bundle::write(session, &evidence, &report, path)?;
        note(format!("Wrote {}. It has no keys or tokens, but has names and addresses.", path.display()));
    }
    match report.checks.iter().any(|check| check.result == Verdict::Failed) {
        true => Err(Exit { code: 1, message: String::new() }.into()),
        false => Ok(()),
    }
}
