use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use ursa_model::{
    FieldError, Key, Mesh,
    read::{Decoder, Document, Limits},
};

use crate::{
    client::{Client, Refusal, status_of},
    output::{self, note, print},
    session::Session,
    sources, target,
};

#[derive(Args)]
pub struct Options {
    /// A YAML or JSON file, a folder of them, a URL, or - for standard input
    #[arg(short, long = "file", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// A value for {{ NAME }} in the files
    #[arg(short, long = "var", value_name = "NAME=VALUE", value_parser = crate::key_value)]
    variables: Vec<(String, String)>,
    /// Write nothing
    #[arg(long, value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    dry_run: Option<DryRun>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DryRun {
    /// Check the files here, and print their resources
    #[value(alias = "true")]
    Client,
    /// Ask the control plane what would change
    Server,
}

/// A document and the name of its file.
struct Input {
    file: String,
    document: Document,
}

impl Input {
    fn key(&self) -> &Key {
        &self.document.resource.key
    }

    fn place(&self, error: &FieldError) -> String {
        format!("{}:{}", self.file, self.document.locate(error))
    }

    /// The server repeats most of what was found here.
    fn warn(&self, from_server: &[FieldError]) {
        let own = &self.document.warnings;
        for warning in own.iter().chain(from_server.iter().filter(|warning| !own.contains(warning))) {
            note(format!("Warning: {}", self.place(warning)));
        }
    }
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let inputs = read(session, options)?;
    if options.dry_run == Some(DryRun::Client) {
        return inputs.iter().try_for_each(|input| {
            input.warn(&[]);
            print(format!("---\n{}", output::yaml(&input.document.resource.to_document()?)?))
        });
    }
    let (client, dry_run) = (session.client()?, options.dry_run.is_some());
    match apply_together(client, &inputs, dry_run) {
        Err(error) if status_of(&error).is_some_and(|status| lacks_apply(status, client)) => {
            ensure!(!dry_run, "this control plane cannot do a dry run; use --dry-run=client");
            apply_in_turn(client, &inputs)
        }
        result => result,
    }
}

fn lacks_apply(status: StatusCode, client: &Client) -> bool {
    let is_ursa = || client.json::<Value>(&[], &[]).is_ok_and(|index| index["product"] == "Ursa");
    status == StatusCode::NOT_IMPLEMENTED
        || ([StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].contains(&status) && !is_ursa())
}

/// The limits that a control plane has by default. The same variables raise them here as there.
fn limits() -> Result<Limits> {
    let limit = |name: &str, default| match std::env::var(name) {
        Ok(text) => text.parse().with_context(|| format!("{name} must be a number")),
        Err(_) => Ok(default),
    };
    let default = Limits::default();
    Ok(Limits {
        resource_bytes: limit(Limits::RESOURCE_BYTES, default.resource_bytes)?,
        apply_bytes: limit(Limits::APPLY_BYTES, default.apply_bytes)?,
        apply_documents: limit(Limits::APPLY_DOCUMENTS, default.apply_documents)?,
        nesting_depth: limit(Limits::NESTING_DEPTH, default.nesting_depth)?,
    })
}

fn read(session: &Session, options: &Options) -> Result<Vec<Input>> {
    let decoder = Decoder::new(session.registry.clone()).with_limits(limits()?);
    let variables = options.variables.iter().cloned().collect();
    let (mut inputs, mut faults) = (Vec::new(), Vec::new());
    for argument in &options.files {
        for source in sources::read(argument, decoder.limits().apply_bytes, &session.global)? {
            match decoder.read(&source.bytes, &variables) {
                Ok(documents) => {
                    inputs.extend(documents.into_iter().map(|document| Input { file: source.name.clone(), document }))
                }
                Err(found) => faults.extend(found.iter().map(|fault| format!("{}:{fault}", source.name))),
            }
        }
    }
    let mut places = BTreeMap::new();
    for input in &inputs {
        let place = format!("{}:{}", input.file, input.document.line());
        if let Some(first) = places.insert(input.key(), place.clone()) {
            faults.push(format!("{place}: {} is also defined at {first}; keep one", input.key()));
        }
    }
    if !faults.is_empty() {
        return Err(refuse(&faults));
    }
    ensure!(!inputs.is_empty(), "there are no resources in the input");
    Ok(inputs)
}

/// Prints each fault on a line that an editor can jump to.
fn refuse(faults: &[String]) -> anyhow::Error {
    faults.iter().for_each(note);
    anyhow!("{} {}; nothing was applied", faults.len(), if faults.len() == 1 { "fault" } else { "faults" })
}

#[derive(Deserialize)]
struct Applied {
    items: Vec<AppliedItem>,
}

#[derive(Deserialize)]
struct AppliedItem {
    result: String,
    #[serde(default)]
    warnings: Vec<FieldError>,
}

fn apply_together(client: &Client, inputs: &[Input], dry_run: bool) -> Result<()> {
    // With one document on each line, the line of a fault says which document it is in.
    let lines = inputs.iter().map(|input| input.document.resource.to_document()).collect::<Result<Vec<_>, _>>()?;
    let query = Vec::from_iter(dry_run.then(|| ("dryRun", "true".into())));
    let answer = client.post(&["_apply"], &query, lines.join("\n")).map_err(|error| {
        let parameters = error.downcast_ref::<Refusal>().map_or(&[][..], |refusal| &refusal.invalid_parameters);
        let placed = parameters.iter().map(|each| {
            let input = inputs.get(each.line?.checked_sub(1)?)?;
            Some(input.place(&FieldError { field: each.field.clone(), reason: each.reason.clone() }))
        });
        placed.collect::<Option<Vec<_>>>().filter(|faults| !faults.is_empty()).map_or(error, |faults| refuse(&faults))
    })?;
    let Applied { items } = serde_json::from_slice(&answer).context("the server's answer cannot be read")?;
    ensure!(items.len() == inputs.len(), "the server answered for {} of {} resources", items.len(), inputs.len());
    let mut report = String::new();
    for (input, item) in inputs.iter().zip(items) {
        input.warn(&item.warnings);
        report += &format!("{} {}{}\n", input.key(), item.result, if dry_run { " (dry run)" } else { "" });
    }
    print(report)
}

/// For a server that has no atomic apply. Meshes go first, as the rest needs them.
fn apply_in_turn(client: &Client, inputs: &[Input]) -> Result<()> {
    let mut ordered: Vec<&Input> = inputs.iter().collect();
    ordered.sort_by_key(|input| !input.key().kind.is::<Mesh>());
    for (done, input) in ordered.into_iter().enumerate() {
        match put(client, input) {
            // A closed output must not stop the writes half-way.
            Ok(result) => drop(print(format!("{} {result}\n", input.key()))),
            Err(error) => {
                note(format!("{}:{}: {}: {error:#}", input.file, input.document.line(), input.key()));
                bail!("stopped after {done} of {} resources, as this server takes them one at a time", inputs.len());
            }
        }
    }
    Ok(())
}

fn put(client: &Client, input: &Input) -> Result<&'static str> {
    let path = target::path(input.key(), &[]);
    let stored = || match client.json::<ursa_model::Object>(&path, &[]) {
        Ok(mut fields) => {
            fields.retain(|name, _| name != "modificationTime" && name != "status");
            Ok(Some(fields))
        }
        Err(error) if status_of(&error) == Some(StatusCode::NOT_FOUND) => Ok(None),
        Err(error) => Err(error),
    };
    let before = stored()?;
    client.send(Method::PUT, &path, &[], Some(input.document.resource.to_document()?))?;
    input.warn(&[]);
    Ok(match before {
        None => "created",
        before if before == stored()? => "unchanged",
        Some(_) => "changed",
    })
}
