use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use reqwest::{Method, StatusCode};
use ursa_model::{
    Mesh,
    history::{Outcome, Touched},
};

use crate::{
    client::{Client, status_of},
    files::{Files, Input},
    output::{self, note, print},
    report::{Item, Report, Reporting},
    session::Session,
    target,
};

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
    // Kuma would drop a field of Ursa's own without a word, and keep what is around it.
    let mut resource = input.document.resource.clone();
    if let Some((spec, loss)) = (resource.key.kind.codec.for_kuma)(&resource.spec).filter(|_| !client.is_ursa()) {
        note(format!("Warning: {}: {loss}", resource.key));
        resource.spec = spec;
    }
    client.send(Method::PUT, &path, &[], Some(resource.to_document()?))?;
    input.warn(&[]);
    Ok(match before {
        None => Outcome::Created,
        before if before == stored()? => Outcome::Unchanged,
        Some(_) => Outcome::Changed,
    })
}
