//! `ursactl`, a client of the REST API.

mod apply;
mod client;
mod complete;
mod config;
mod doctor;
mod exit;
mod export;
mod files;
mod generate;
mod get;
mod history;
mod inspect;
pub mod migrate;
mod output;
mod preview;
mod reference;
mod report;
mod rollout;
mod rotate;
mod session;
mod sources;
mod status;
mod target;
#[cfg(test)]
mod tests;
mod watch;

use std::{io, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
pub use complete::script as completion_script;
use output::print;
pub use reference::reference;
use serde_json::{Value, json};
use session::Session;
use ursa_model::{Registry, mesh::parse_lifetime};

/// Reads and changes the resources of an Ursa control plane.
#[derive(Parser)]
#[command(name = "ursactl", version, max_term_width = 110)]
struct Cli<Extra: Subcommand> {
    #[command(flatten)]
    global: GlobalOptions,
    #[command(subcommand)]
    command: Command<Extra>,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct GlobalOptions {
    /// The file of control planes [default: ~/.ursactl/config, or else ~/.kumactl/config]
    #[arg(long, global = true, value_name = "FILE", env = "URSACTL_CONFIG")]
    config_file: Option<PathBuf>,
    /// The context to use instead of the current one
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// Read no configuration, and use http://localhost:5681
    #[arg(long, global = true)]
    no_config: bool,
    /// How long one request may take
    #[arg(long, global = true, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    api_timeout: Duration,
    /// With debug, each request is shown on standard error
    #[arg(long, global = true, default_value = "off", value_parser = ["off", "info", "debug"])]
    log_level: String,
}

#[derive(Subcommand)]
enum Command<Extra: Subcommand> {
    /// Create or update the resources in files, all of them or none
    #[command(after_help = report::EXIT_CODES)]
    Apply(apply::Options),
    /// Show what applying files would do to resources, proxies and calls
    Diff(preview::diff::Options),
    /// Check files without a control plane
    Validate(preview::validate::Options),
    /// Say whether a call is allowed, which way it takes, and where its settings come from
    Explain(preview::explain::Options),
    /// Find what is legal in a mesh, and yet unlikely to be meant
    Analyze(preview::analyze::Options),
    /// Show resources
    Get(get::Options),
    /// Delete a resource
    #[command(after_help = report::EXIT_CODES)]
    Delete(get::DeleteOptions),
    /// Show a resource's earlier versions, or the latest commits
    History(history::Options),
    /// Undo a resource's latest edit, or a whole commit
    #[command(after_help = report::EXIT_CODES)]
    Rollback(history::RollbackOptions),
    /// Follow, resume or abort what `apply --stages` started
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Show the state of proxies, zones, meshes and services, or where a policy applies
    Inspect(inspect::Options),
    /// Show how far a revision has got in each zone, or whether everything is live
    Status(status::Options),
    /// Check a deployment, and write a support bundle
    Doctor(doctor::Options),
    /// Make tokens, keys and certificates
    #[command(subcommand)]
    Generate(generate::Command),
    /// Replace a mesh's CA, or a key that signs tokens
    #[command(subcommand)]
    Rotate(rotate::Command),
    /// Choose the control plane to talk to
    #[command(subcommand)]
    Config(config::Command),
    /// Print a control plane's resources, to back them up or to move them to global
    Export(export::Options),
    /// Prepare to replace a Kuma
    #[command(subcommand)]
    Migrate(migrate::Command),
    /// Let a zone sync with a new or restored global, which deletes from the zone what that global lacks
    AcceptGlobal,
    /// Show the versions of this program and of the control plane
    Version {
        /// Also show which instance and cluster answered
        #[arg(short = 'a', long)]
        detailed: bool,
    },
    /// Print a completion script for a shell
    Completion { shell: Shell },
    #[command(flatten)]
    Extra(Extra),
}

/// The whole command line, with the binary's own subcommands.
pub fn command<Extra: Subcommand>() -> clap::Command {
    Cli::<Extra>::command()
}

/// Runs the command line. The binary may add subcommands of its own, which `run_extra` runs.
pub fn main<Extra: Subcommand>(registry: Registry, run_extra: impl FnOnce(Extra) -> Result<()>) -> ExitCode {
    complete::answer_the_shell(Cli::<Extra>::command, &registry);
    let Cli { global, command } = Cli::parse();
    match run(&Session::new(global, registry), command, run_extra) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, `head` for one, has seen enough.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            if !error.to_string().is_empty() {
                output::note(format!("Error: {error:#}"));
            }
            error.downcast_ref::<exit::Exit>().map_or(ExitCode::FAILURE, |exit| exit.code.into())
        }
    }
}

fn run<Extra: Subcommand>(
    session: &Session,
    command: Command<Extra>,
    run_extra: impl FnOnce(Extra) -> Result<()>,
) -> Result<()> {
    match command {
        Command::Apply(options) => apply::run(session, &options),
        Command::Diff(options) => preview::exit(preview::diff::run(session, &options)),
        Command::Validate(options) => preview::exit(preview::validate::run(session, &options)),
        Command::Explain(options) => preview::exit(preview::explain::run(session, &options)),
        Command::Analyze(options) => preview::exit(preview::analyze::run(session, &options)),
        Command::Get(options) => get::run(session, &options),
        Command::Delete(options) => get::delete(session, &options),
        Command::History(options) => history::run(session, &options),
        Command::Rollback(options) => history::rollback(session, &options),
        Command::Rollout(command) => rollout::run(session, &command),
        Command::Inspect(options) => inspect::run(session, &options),
        Command::Status(options) => status::run(session, &options),
        Command::Doctor(options) => doctor::run(session, &options),
        Command::Generate(command) => generate::run(session, command),
        Command::Rotate(command) => rotate::run(session, &command),
        Command::Config(command) => config::run(session, command),
        Command::Export(options) => export::run(session, &options),
        Command::Migrate(command) => preview::exit(migrate::run(session, &command)),
        Command::AcceptGlobal => {
            session.client()?.post(&["_accept-global"], &[], json!({}).to_string())?;
            print("The zone will sync with the global control plane that it reaches next.\n")
        }
        Command::Version { detailed } => version(session, detailed),
        Command::Completion { shell } => print(complete::script(shell)?),
        Command::Extra(extra) => run_extra(extra),
    }
}

fn version(session: &Session, detailed: bool) -> Result<()> {
    print(format!("Client: Ursa {}\n", env!("CARGO_PKG_VERSION")))?;
    let index = match session.client().and_then(|client| client.json::<Value>(&[], &[])) {
        Ok(index) => index,
        Err(error) => {
            output::note(format!("Server: unknown, {error:#}"));
            return Ok(());
        }
    };
    let text = |field: &str| index[field].as_str().unwrap_or("-");
    print(format!("Server: {} {}\n", text("product"), text("version")))?;
    if detailed {
        print(format!(
            "Host: {}\nInstance: {}\nCluster: {}\n",
            text("hostname"),
            text("instanceId"),
            text("clusterId")
        ))?;
    }
    Ok(())
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = parse_lifetime(text).map(|duration| duration.to_std()).filter(|duration| !duration.is_zero());
    duration.ok_or("expected a duration with a unit, such as 30s, 24h or 30d")
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("expected NAME=VALUE")
}
