use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ursa_model::preview::{Analysis, Finding};

use super::{Style, counted, unless_kuma};
use crate::{session::Session, target::Item};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 nothing was found, 1 something was, 2 an error.")]
pub struct Options {
    /// The mesh [default: the context's, or else default]
    #[arg(short, long)]
    mesh: Option<String>,
    /// Look at every mesh
    #[arg(short = 'A', long, conflicts_with = "mesh")]
    all_meshes: bool,
    /// Report certificates that expire within this time
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = crate::duration)]
    expires_within: Duration,
    #[arg(short, long, value_enum, default_value_t)]
    output: Style,
}

pub fn run(session: &Session, options: &Options) -> Result<u8> {
    let client = session.client()?;
    let meshes = match options.all_meshes {
        true => client.list(&["meshes"], &[])?.parse::<Item>()?.into_iter().map(|mesh| mesh.name.into()).collect(),
        false => vec![session.mesh(options.mesh.as_deref())?],
    };
    let (mut all, query) =
        (Analysis::default(), [("expiresWithin", format!("{}s", options.expires_within.as_secs().max(1)))]);
    for mesh in &meshes {
        let analysis = client.json::<Analysis>(&["meshes", mesh, "_analyze"], &query);
        all.findings.extend(analysis.map_err(|error| unless_kuma(client, "analyze", error))?.findings);
    }
    options.output.print(&all, || {
        let line =
            |Finding { code, mesh, resource, message }: &Finding| format!("{mesh}: {resource}: {message} [{code}]");
        let summary = format!(
            "{} in {}.",
            counted(all.findings.len(), "finding", "findings"),
            counted(meshes.len(), "mesh", "meshes")
        );
        all.findings.iter().map(line).chain([summary]).collect()
    })?;
    Ok((!all.findings.is_empty()).into())
}
