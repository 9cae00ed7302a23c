//! The command line of `ursa-cp`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    logging,
    settings::{self, Loaded, Settings},
    wiring,
};

/// The Ursa control plane.
///
/// Settings come from a YAML file and from URSA_* variables. With none, it runs as a lone zone on SQLite.
#[derive(Parser)]
#[command(name = "ursa-cp", version)]
pub struct Arguments {
    /// A YAML file of settings
    #[arg(short, long, global = true, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// How much to log
    #[arg(long, global = true, value_name = "LEVEL", value_parser = ["off", "error", "warn", "info", "debug"])]
    log_level: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the control plane
    Run,
    /// Manage the database's schema, or fill the database from a Kuma
    #[command(subcommand)]
    Migrate(Migrate),
    /// Print the version
    Version,
}

#[derive(Subcommand)]
enum Migrate {
    /// Create the schema or the custom resource definitions, or bring them up to date
    Up,
    /// Make the store hold what a Kuma holds, with its keys and its cluster id. It only reads from Kuma
    Import(wiring::import::Options),
}

pub fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new;
    match &arguments.command {
        Command::Run => {
            allow_every_file();
            runtime()?.block_on(wiring::run(configure(arguments)?))?;
        }
        Command::Migrate(Migrate::Up) => println!("{}", runtime()?.block_on(wiring::migrate(&configure(arguments)?))?),
        Command::Migrate(Migrate::Import(options)) => {
            println!("{}", wiring::import::run(&configure(arguments)?, options)?)
        }
        Command::Version => println!("Ursa: {}", env!("CARGO_PKG_VERSION")),
    }
    Ok(())
}

/// Each proxy takes a file descriptor, and the usual soft limit is 1,024.
fn allow_every_file() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Loads the settings, and starts logging as they say.
fn configure(arguments: &Arguments) -> Result<Settings> {
    let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
    let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
    let flags = arguments.log_level.clone().map(|level| ("URSA_LOG_LEVEL".to_owned(), level));
    let Loaded { settings, unsupported } =
        settings::load(arguments.config_file.as_deref(), &variables.chain(flags).collect())?;
    logging::start(settings.log_level, settings.log_format, settings.audit_file.clone())?;
    if !unsupported.is_empty() {
        tracing::warn!(settings = unsupported.join(", "), "these settings of Kuma have no effect in Ursa");
    }
    Ok(settings)
}
