use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;
use ursa_model::read::Fault;

use super::{Style, counted};
use crate::{files, session::Session};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 valid, 1 not valid, 2 a file cannot be read or there is nothing to check.")]
pub struct Options {
    /// A YAML or JSON file, a folder of them, a URL, or - for standard input
    #[arg(short, long = "file", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// A value for {{ NAME }} in the files
    #[arg(short, long = "var", value_name = "NAME=VALUE", value_parser = crate::key_value)]
    variables: Vec<(String, String)>,
    /// Let a warning fail too
    #[arg(long)]
    strict: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Style,
}

#[derive(Serialize)]
struct Report {
    valid: bool,
    /// Those of the files that have no fault of their own.
    resources: usize,
    faults: Vec<Remark>,
    warnings: Vec<Remark>,
}

#[derive(Serialize)]
struct Remark {
    file: String,
    line: usize,
    field: String,
    reason: String,
}

pub fn run(session: &Session, options: &Options) -> Result<u8> {
    let (inputs, faults) = files::load(session, &options.files, &options.variables)?;
    ensure!(!inputs.is_empty() || !faults.is_empty(), "there are no resources in the input");
    let warnings: Vec<_> = inputs.iter().flat_map(files::Input::warnings).collect();
    let valid = faults.is_empty() && (warnings.is_empty() || !options.strict);

    let remark = |(file, Fault { line, field, reason })| Remark { file, line, field, reason };
    let remarks = |found: &[files::Placed]| found.iter().cloned().map(remark).collect();
    let report = Report { valid, resources: inputs.len(), faults: remarks(&faults), warnings: remarks(&warnings) };
    options.output.print(&report, || {
        let summary = match faults.len() {
            0 => format!("{}, no faults", counted(inputs.len(), "resource", "resources")),
            count => counted(count, "fault", "faults"),
        };
        let summary = format!("{summary}, {}.", counted(warnings.len(), "warning", "warnings"));
        let warnings = warnings.iter().map(|(file, warning)| format!("Warning: {file}:{warning}"));
        faults.iter().map(|(file, fault)| format!("{file}:{fault}")).chain(warnings).chain([summary]).collect()
    })?;
    Ok((!valid).into())
}
