//! `ursa-dp`: fetches a bootstrap from the zone, runs Envoy with it, reports its readiness and drains it.

mod admin;
mod bootstrap;
mod complaint;
mod dns;
mod envoy;
pub mod files;
mod hooks;
mod identity;
mod pages;
mod probes;
mod proxyless;
mod run;
mod settings;
mod telemetry;
pub mod transparent;
mod zone;

use std::{io::IsTerminal, process::ExitCode};

use anyhow::Result;
use clap::{ArgMatches, Command};

pub use crate::settings::table::ALL as SETTINGS;
use crate::settings::{Settings, Sources};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The whole command line, for reference pages.
pub fn command() -> Command {
    Command::new("ursa-dp")
        .about("Runs Envoy as a sidecar, zone ingress or zone egress")
        .version(VERSION)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args(settings::global_flags())
        .subcommand(Command::new("run").about("Run a proxy until it is told to stop").args(settings::run_flags()))
        .subcommand(
            Command::new(proxyless::COMMAND)
                .about("Stand beside a gRPC client that is its own proxy, keeping its bootstrap and certificates")
                .args(settings::run_flags()),
        )
        .subcommands(hooks::commands())
        .subcommand(Command::new("version").about("Print the version"))
        .subcommand(envoy::tether_command())
}

pub fn main() -> ExitCode {
    let result = match command().get_matches().subcommand() {
        Some(("run", flags)) => load(flags).and_then(|settings| run_logged(settings, run::run)),
        Some((proxyless::COMMAND, flags)) => load(flags).and_then(|settings| run_logged(settings, proxyless::run)),
        Some((hooks::WAIT, flags)) => hooks::wait(flags),
        Some((hooks::DRAIN, _)) => hooks::drain(),
        Some((envoy::TETHER, arguments)) => envoy::become_tethered(arguments),
        _ => {
            println!("Ursa: {VERSION}");
            Ok(())
        }
    };
    result.map_or_else(
        |error| {
            eprintln!("Error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()))
}

fn load(flags: &ArgMatches) -> Result<Settings> {
    Settings::load(&Sources::new(flags, environment())?)
}

fn run_logged(settings: Settings, work: impl AsyncFnOnce(Settings) -> Result<()>) -> Result<()> {
    // A log line that cannot be written, as on a full disk, would otherwise be reported with a panic.
    let log =
        tracing_subscriber::fmt().log_internal_errors(false).with_max_level(settings.log_level).with_target(false);
    // By itself it obeys NO_COLOR, but would colour a file.
    if std::io::stderr().is_terminal() { log } else { log.with_ansi(false) }.with_writer(std::io::stderr).init();
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    // One thread, also because Envoy's life is tied to the thread that starts it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work(settings));
    runtime.shutdown_background();
    result
}
