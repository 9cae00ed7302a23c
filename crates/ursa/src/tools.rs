//! The commands of `ursactl` that are not clients of the REST API.

use std::{io::Write, path::PathBuf};

#[derive(clap::Subcommand)]
pub enum Tool {
    /// Run a two-zone mesh on this machine, and watch policies change its traffic
    Demo(ursa_demo::Options),
    /// Write a proxy's configuration as files, for an Envoy that does not connect to its zone
    EnvoyFiles(ursa_sidecar::files::Options),
    /// Print a JSON Schema of every resource, from which an editor completes and checks files
    Schema,
    /// Write the man pages and shell completions of the three programs
    Manuals {
        /// Such as /usr/local/share or ~/.local/share
        folder: PathBuf,
    },
    /// Prepare this host for a proxy
    #[command(subcommand)]
    Install(ursa_sidecar::transparent::Install),
    /// Undo an install
    #[command(subcommand)]
    Uninstall(ursa_sidecar::transparent::Uninstall),
}

impl Tool {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo(options) => tokio::runtime::Runtime::new()?.block_on(ursa_demo::run(options)),
            Self::EnvoyFiles(options) => ursa_sidecar::files::main(&options),
            Self::Schema => Ok(writeln!(std::io::stdout(), "{:#}", ursa_api::schema(&crate::registry()))?),
            Self::Manuals { folder } => crate::manuals::write(&folder),
            Self::Install(command) => command.run(),
            Self::Uninstall(command) => command.run(),
        }
    }
}
