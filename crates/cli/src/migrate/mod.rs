//! `ursactl migrate`: what stands between a Kuma and its replacement.

mod live;

use std::{
    collections::BTreeMap,
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
pub use live::{Access, Holdings, read_kuma};
use serde::Serialize;
use ursa_migrate::{Entry, Finding, Severity, review, review_settings};
use ursa_model::{
    Resource,
    read::{Decoder, Limits},
    rest::Manifest,
};

use crate::{
    output::{self, note},
    preview::{Style, counted},
    session::Session,
    sources,
};

const HEADING: &str =
    "# Equivalents of Kuma's legacy policies, from `ursactl migrate check`. Apply them in this order.\n";
/// `kumactl export` writes no more than this of one type in one mesh, and does not say so.
const KUMACTL_STOPS_AT: usize = 100;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List what Ursa would refuse or treat differently, each with its fix. It only reads
    Check(Options),
}

#[derive(Args)]
#[command(after_help = "Exit codes: 0 nothing would be refused, 1 something would, 2 the check could not be made.")]
pub(crate) struct Options {
    /// An export or manifests, instead of the context's control plane: a file, a folder, a URL, or - for standard input
    #[arg(short, long = "file", value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    /// Write the targetRef equivalents of the legacy policies to this file
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    /// Write them as Kubernetes objects in this namespace, such as kuma-system
    #[arg(short = 'n', long, value_name = "NAMESPACE", requires = "write")]
    system_namespace: Option<String>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Style,
}

#[derive(Serialize)]
struct Report<'a> {
    resources: usize,
    equivalents: usize,
    findings: &'a [Finding],
}

pub(crate) fn run(session: &Session, Command::Check(options): &Command) -> Result<u8> {
    let limits = Limits { apply_bytes: 1 << 30, apply_documents: usize::MAX, ..Limits::default() };
    let decoder = Decoder::new(session.registry.clone()).with_limits(limits);
    let (entries, mut findings) =
        if options.files.is_empty() { from_server(session)? } else { from_files(session, &decoder, &options.files)? };
    let reviewed = review(&decoder, &entries);
    findings.extend(reviewed.findings);
    findings.sort();
    if let Some(path) = &options.write {
        write(path, &reviewed.equivalents, options.system_namespace.as_deref())
            .with_context(|| format!("cannot write {}", path.display()))?;
        note(format!("Wrote {} to {}.", counted(reviewed.equivalents.len(), "resource", "resources"), path.display()));
    }

    let refused = findings.iter().filter(|it| it.severity == Severity::Refused).count();
    let report = Report { resources: entries.len(), equivalents: reviewed.equivalents.len(), findings: &findings };
    options.output.print(&report, || {
        let summary = format!(
            "{}: {}, {}.",
            counted(entries.len(), "resource", "resources"),
            counted(refused, "refusal", "refusals"),
            counted(findings.len() - refused, "difference", "differences")
        );
        Finding::lines(&findings).into_iter().chain([summary]).collect()
    })?;
    Ok((refused > 0).into())
}

fn from_server(session: &Session) -> Result<(Vec<Entry>, Vec<Finding>)> {
    let client = session.client()?;
    let Holdings { entries, forbidden } = live::read(client, &session.registry, &mut |_, _| {})?;
    if !forbidden.is_empty() {
        note(format!("Warning: only an admin may read {}, so those were not checked", forbidden.join(" and ")));
    }
    Ok((entries, review_settings(&client.json(&["config"], &[])?)))
}

fn from_files(session: &Session, decoder: &Decoder, files: &[PathBuf]) -> Result<(Vec<Entry>, Vec<Finding>)> {
    let (mut entries, mut faults) = (Vec::new(), Vec::new());
    for argument in files {
        for source in sources::read(argument, decoder.limits().apply_bytes, &session.global)? {
            let documents = decoder.read_unchecked(&source.bytes).unwrap_or_else(|found| {
                faults.extend(found.iter().map(|fault| format!("{}:{fault}", source.name)));
                Vec::new()
            });
            for (line, document) in documents {
                let place = format!("{}:{line}", source.name);
                match Entry::read(document, &session.registry) {
                    Ok(entry) => entries.extend(entry.map(|entry| Entry { place: Some(place), ..entry })),
                    Err(reason) => faults.push(format!("{place}: {reason}")),
                }
            }
        }
    }
    ensure!(faults.is_empty(), "the input cannot be read:\n{}", faults.join("\n"));
    ensure!(!entries.is_empty(), "there are no resources of Kuma's in the input");

    let mut counts = BTreeMap::<_, usize>::new();
    entries.iter().for_each(|entry| *counts.entry((&entry.kind, &entry.mesh)).or_default() += 1);
    let cut_off = counts.into_iter().filter(|(_, count)| *count == KUMACTL_STOPS_AT).map(|((kind, _), _)| {
        let problem = format!("There are just {KUMACTL_STOPS_AT} of {kind}, which is where `kumactl export` stops");
        Finding::general(Severity::Differs, problem, "Check the live Kuma instead, or export it with ursactl")
    });
    let findings = cut_off.collect();
    Ok((entries, findings))
}

/// Only its owner can read the file, since an external service may hold a key.
fn write(path: &Path, resources: &[Resource], namespace: Option<&str>) -> Result<()> {
    ensure!(!path.exists() || path.is_file(), "it is not a plain file");
    match fs::read(path) {
        Ok(present) if present.is_empty() || present.starts_with(HEADING.as_bytes()) => {}
        Ok(_) => bail!("it holds something that this command did not write; name another file"),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error.into()),
    }
    let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().context("it has no folder")?)?;
    file.write_all(HEADING.as_bytes())?;
    for resource in resources {
        let document = match namespace {
            Some(namespace) => serde_json::to_string(&Manifest::of(resource, namespace)?)?,
            None => resource.to_document()?,
        };
        write!(file, "---\n{}", output::yaml(&document)?)?;
    }
    Ok(file.persist(path).map(drop)?)
}
