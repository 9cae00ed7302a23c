use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use reqwest::{Method, StatusCode, header::IF_MATCH};
use ursa_model::{
    FieldError, Key, Mesh,
    history::{Outcome, Touched},
    read::{Decoder, Document, Fault, Limits},
};

use crate::{
    client::{Client, Query, Refusal, status_of},
    output::{self, note, print},
    report::{Item, Report, Reporting},
    session::Session,
    sources, target,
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
    prune: bool,
    /// For --prune: labels that every resource in the files has, as in team=red,repo=mesh
    #[arg(short = 'l', long, value_name = "KEY=VALUE", requires = "prune", value_delimiter = ',')]
    selector: Vec<String>,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// Write nothing
    #[arg(long, value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    #[arg(conflicts_with = "wait")]
    dry_run: Option<DryRun>,
    /// Refuse if anyone has edited one of the resources after this revision, such as a dry run's
    #[arg(long, value_name = "REVISION")]
    if_unchanged_since: Option<u64>,
    /// Roll out to these zones in turn, and then to the rest; east+west is one stage. Each has --timeout to become live
    #[arg(long, value_name = "ZONE,ZONE")]
    stages: Option<String>,
    /// How long a stage stays live before the next begins
    #[arg(long, value_name = "DURATION", requires = "stages", value_parser = crate::duration)]
    soak: Option<Duration>,
    #[command(flatten)]
    reporting: Reporting,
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
pub struct Input {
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

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let inputs = options.files.read(session)?;
    if options.dry_run == Some(DryRun::Client) {
        if options.files.prune {
            note("Warning: only --dry-run=server can say what would be pruned");
        }
        return inputs.iter().try_for_each(|input| {
            input.warn(&[]);
            let document = input.document.resource.to_document()?;
            print(if options.reporting.is_json() {
                document + "\n"
            } else {
                format!("---\n{}", output::yaml(&document)?)
            })
        });
    }
    let client = session.client()?;
    let report = match options.files.send(client, &inputs, &options.query(), options.if_unchanged_since) {
        Ok(answer) => Report::read(&answer)?,
        Err(error) if status_of(&error).is_some_and(|status| lacks_apply(status, client)) => {
            options.check_that_turns_will_do()?;
            return apply_in_turn(client, &inputs, &options.reporting);
        }
        Err(error) => return Err(error),
    };
    let answered = report.items.len();
    ensure!(answered >= inputs.len(), "the server answered for {answered} of {} resources", inputs.len());
    inputs.iter().zip(&report.items).for_each(|(input, item)| input.warn(&item.warnings));
    options.reporting.finish(session, report)
}

impl Options {
    fn query(&self) -> Vec<(&'static str, String)> {
        let text = |duration: Duration| format!("{}ms", duration.as_millis());
        let timeout = self.stages.as_ref().and(self.reporting.timeout());
        let parameters = [
            ("dryRun", self.dry_run.map(|_| "true".into())),
            ("stages", self.stages.clone()),
            ("soak", self.soak.map(text)),
            ("timeout", timeout.map(text)),
        ];
        parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    fn check_that_turns_will_do(&self) -> Result<()> {
        ensure!(self.dry_run.is_none(), "this control plane cannot do a dry run; use --dry-run=client");
        let asked = [
            ("--prune", self.files.prune),
            ("--stages", self.stages.is_some()),
            ("--if-unchanged-since", self.if_unchanged_since.is_some()),
            ("--wait", self.reporting.waits()),
        ];
        match asked.into_iter().find(|(_, given)| *given) {
            Some((option, _)) => {
                bail!("this control plane keeps no revisions, which {option} needs; nothing was applied")
            }
            None => Ok(()),
        }
    }
}

fn lacks_apply(status: StatusCode, client: &Client) -> bool {
    status == StatusCode::NOT_IMPLEMENTED
        || ([StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].contains(&status) && !client.is_ursa())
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

/// For a server that has no atomic apply. Meshes go first, as the rest needs them.
fn apply_in_turn(client: &Client, inputs: &[Input], reporting: &Reporting) -> Result<()> {
    let mut report = Report::default();
    let mut ordered: Vec<&Input> = inputs.iter().collect();
    ordered.sort_by_key(|input| !input.key().kind.is::<Mesh>());
    for (done, input) in ordered.into_iter().enumerate() {
        match put(client, input) {
            Ok(result) => report.items.push(Item::of(Touched::new(input.key(), result))),
            Err(error) => {
                _ = reporting.print(&report);
                note(format!("{}:{}: {}: {error:#}", input.file, input.document.line(), input.key()));
                bail!("stopped after {done} of {} resources, as this server takes them one at a time", inputs.len());
            }
        }
    }
    reporting.print(&report)
}

fn put(client: &Client, input: &Input) -> Result<Outcome> {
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
        None => Outcome::Created,
        before if before == stored()? => Outcome::Unchanged,
        Some(_) => Outcome::Changed,
    })
}
