//! Reading the resources in an operator's files, and placing each fault in its file.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use reqwest::{Method, header::IF_MATCH};
use ursa_model::{
    FieldError, Key,
    read::{Decoder, Document, Fault, Limits},
};

use crate::{
    client::{Client, Query, Refusal},
    output::note,
    session::Session,
    sources,
};

/// The resources to apply.
#[derive(Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, a URL, or - for standard input
    #[arg(short, long = "file", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// A value for {{ NAME }} in the files
    #[arg(short, long = "var", value_name = "NAME=VALUE", value_parser = crate::key_value)]
    variables: Vec<(String, String)>,
    /// Also delete what has the selector's labels and is not in the files
    #[arg(long, requires = "selector")]
    pub prune: bool,
    /// For --prune: labels that every resource in the files has, as in team=red,repo=mesh
    #[arg(short = 'l', long, value_name = "KEY=VALUE", requires = "prune", value_delimiter = ',')]
    selector: Vec<String>,
}

/// A document and the name of its file.
pub struct Input {
    pub file: String,
    pub document: Document,
}

impl Input {
    pub fn key(&self) -> &Key {
        &self.document.resource.key
    }

    fn place(&self, error: &FieldError) -> String {
        format!("{}:{}", self.file, self.document.locate(error))
    }

    pub fn warnings(&self) -> impl Iterator<Item = Placed> {
        self.document.warnings.iter().map(|warning| (self.file.clone(), self.document.locate(warning)))
    }

    /// The server repeats most of what was found here.
    pub fn warn(&self, from_server: &[FieldError]) {
        let own = &self.document.warnings;
        for warning in own.iter().chain(from_server.iter().filter(|warning| !own.contains(warning))) {
            note(format!("Warning: {}", self.place(warning)));
        }
    }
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

/// A fault or a warning, and the name of its file.
pub type Placed = (String, Fault);

/// The resources of the files that can be read, and every fault.
pub fn load(session: &Session, files: &[PathBuf], variables: &[(String, String)]) -> Result<(Vec<Input>, Vec<Placed>)> {
    let decoder = Decoder::new(session.registry.clone()).with_limits(limits()?);
    let variables = variables.iter().cloned().collect();
    let (mut inputs, mut faults) = (Vec::new(), Vec::new());
    for argument in files {
        for source in sources::read(argument, decoder.limits().apply_bytes, &session.global)? {
            match decoder.read(&source.bytes, &variables) {
                Ok(documents) => {
                    inputs.extend(documents.into_iter().map(|document| Input { file: source.name.clone(), document }))
                }
                Err(found) => faults.extend(found.into_iter().map(|fault| (source.name.clone(), fault))),
            }
        }
    }
    let mut places = BTreeMap::new();
    for input in &inputs {
        let line = input.document.line();
        if let Some(first) = places.insert(input.key(), format!("{}:{line}", input.file)) {
            let reason = format!("{} is also defined at {first}; keep one", input.key());
            faults.push((input.file.clone(), Fault { line, field: String::new(), reason }));
        }
    }
    Ok((inputs, faults))
}

impl Files {
    pub fn read(&self, session: &Session) -> Result<Vec<Input>> {
        let (inputs, faults) = load(session, &self.files, &self.variables)?;
        if !faults.is_empty() {
            return Err(refuse(&faults.iter().map(|(file, fault)| format!("{file}:{fault}")).collect::<Vec<_>>()));
        }
        ensure!(!inputs.is_empty(), "there are no resources in the input");
        Ok(inputs)
    }

    /// Posts them as one apply, and returns the answer. A fault is reported with its file and line.
    pub fn send(&self, client: &Client, inputs: &[Input], query: &Query<'_>, seen: Option<u64>) -> Result<Vec<u8>> {
        // With one document on each line, the line of a fault says which document it is in.
        let lines = inputs.iter().map(|input| input.document.resource.to_document()).collect::<Result<Vec<_>, _>>()?;
        let query = [query, self.prune.then(|| ("prune", self.selector.join(","))).as_slice()].concat();
        let mut request = client.request(Method::POST, &["_apply"], &query, Some(lines.join("\n")))?;
        if let Some(revision) = seen {
            request = request.header(IF_MATCH, format!("\"{revision}\""));
        }
        client.exchange(request).map(|(_, answer)| answer).map_err(|error| {
            let parameters = error.downcast_ref::<Refusal>().map_or(&[][..], |refusal| &refusal.invalid_parameters);
            let placed = parameters.iter().map(|each| {
                let input = inputs.get(each.line?.checked_sub(1)?)?;
                Some(input.place(&FieldError { field: each.field.clone(), reason: each.reason.clone() }))
            });
            placed
                .collect::<Option<Vec<_>>>()
                .filter(|faults| !faults.is_empty())
                .map_or(error, |faults| refuse(&faults))
        })
    }
}

/// Prints each fault on a line that an editor can jump to.
fn refuse(faults: &[String]) -> anyhow::Error {
    faults.iter().for_each(note);
    anyhow!("{} {}; nothing was applied", faults.len(), if faults.len() == 1 { "fault" } else { "faults" })
}
