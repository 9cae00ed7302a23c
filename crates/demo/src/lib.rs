//! `ursactl demo`: a global control plane, two zones and real Envoys on one machine, and changes to watch.

mod api;
mod ctl;
mod machine;
mod mesh;
mod story;

use std::path::PathBuf;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::{ctl::Ctl, machine::Machine, mesh::Mesh};

/// Run a two-zone mesh on this machine, and watch policies change its traffic
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Envoy's path; by default `envoy` on PATH
    #[arg(long, env = "ENVOY", value_name = "PATH")]
    envoy: Option<PathBuf>,
    /// Leave the mesh running afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

/// Stops every process that it started and removes their files, however it ends.
pub async fn run(options: Options) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hang_up = signal(SignalKind::hangup())?;
    let mut machine = Machine::new(options.envoy)?;
    let play = async {
        let mesh = Mesh::start(&mut machine).await?;
        machine.unless_one_exits(story::tell(&mesh)).await?;
        let ctl = Ctl::new(&mesh, machine.directory())?;
        machine.unless_one_exits(story::change_safely(&mesh, &ctl)).await?;
        if options.keep {
            story::suggest(&mesh, &ctl);
            machine.unless_one_exits(std::future::pending()).await?
        }
        Ok(())
    };
    let result = tokio::select! {
        biased;
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
        result = play => result,
    };
    let result = result.map_err(|error: anyhow::Error| machine.with_complaints(&error));
    machine.stop().await;
    result
}
