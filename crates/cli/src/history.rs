//! `history` and `rollback`.

use anyhow::{Context, Result, anyhow};
use clap::Args;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ursa_model::{
    Key, Scope, Str, Timestamp,
    history::{CommitPage, CommitSummary, Outcome},
};

use crate::{
    client::{Client, status_of},
    output::{Format, Table, ago, note},
    report::{Report, Reporting},
    session::Session,
    target,
};

/// One resource, or with no type and name whole commits.
#[derive(Args)]
struct Subject {
    /// A type such as meshtimeout
    #[arg(value_name = "TYPE", requires = "name")]
    kind: Option<String>,
    /// The resource's name or display name, even if it has been deleted
    name: Option<String>,
    /// The mesh [default: the context's, or else default]
    #[arg(short, long, requires = "kind")]
    mesh: Option<String>,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// Show this version of the resource or, with no resource, what this commit did
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// How many commits to list
    #[arg(long, default_value_t = 20, conflicts_with_all = ["kind", "revision"])]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    size: u16,
    /// List the commits before this revision
    #[arg(long, value_name = "N", conflicts_with_all = ["kind", "revision"])]
    before: Option<u64>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Args)]
pub struct RollbackOptions {
    #[command(flatten)]
    subject: Subject,
    /// Go back to the version that this revision wrote, instead of undoing the latest edit
    #[arg(long, value_name = "N", requires = "kind")]
    to: Option<u64>,
    /// Undo all that this commit did, instead of one resource's edit
    #[arg(long, value_name = "N", conflicts_with = "kind", required_unless_present = "kind")]
    revision: Option<u64>,
    /// Undo the commit even where a resource has been edited since
    #[arg(long, conflicts_with = "kind")]
    force: bool,
    /// Only say what would change
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    reporting: Reporting,
}

impl Subject {
    fn key(&self, session: &Session) -> Result<Option<Key>> {
        let (Some(kind), Some(name)) = (&self.kind, &self.name) else { return Ok(None) };
        let kind = target::kind(&session.registry, kind)?;
        let mesh = if kind.scope == Scope::Mesh { session.mesh(self.mesh.as_deref())? } else { String::new() };
        Ok(Some(Key::new(kind, mesh, name)))
    }
}

#[derive(Serialize, Deserialize)]
struct Version {
    revision: u64,
    author: Option<Str>,
    time: Option<Timestamp>,
    result: Option<Outcome>,
    resource: Option<Box<RawValue>>,
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let client = session.client()?;
    let shown = match (options.subject.key(session)?, options.revision) {
        (Some(key), _) => versions(client, &key, options),
        (None, Some(revision)) => commit(client, revision, options.output),
        (None, None) => commits(client, options),
    };
    shown.map_err(|error| if_unsupported(client, error, "history"))
}

fn versions(client: &Client, key: &Key, options: &Options) -> Result<()> {
    let listing = client.list(&target::path(key, &["_history"]), &[])?;
    let versions: Vec<Version> = listing.parse()?;
    if let Some(revision) = options.revision {
        let version = versions.iter().find(|version| version.revision == revision);
        let version = version.with_context(|| format!("the history of {key} has no revision {revision}"))?;
        let resource = version.resource.as_ref().with_context(|| format!("revision {revision} deleted {key}"))?;
        let format = if options.output == Format::Json { Format::Json } else { Format::Yaml };
        return format.print(resource, || Ok(Table::default()));
    }
    options.output.print(&listing, || {
        let mut table = Table::default();
        table.column("REVISION", &versions, |it| it.revision);
        table.column("RESULT", &versions, |it| it.result.map_or("-", Outcome::as_str));
        table.column("AUTHOR", &versions, |it| it.author.clone().unwrap_or("-".into()));
        time_columns(&mut table, &versions, |it| it.time);
        Ok(table)
    })
}

fn commit(client: &Client, revision: u64, format: Format) -> Result<()> {
    let commit: Box<RawValue> = client.json(&["_history", &revision.to_string()], &[])?;
    format.print(&commit, || {
        let CommitSummary { author, time, items, .. } = serde_json::from_str(commit.get())?;
        let mut table = Table::default();
        table.column("TYPE", &items, |it| it.kind.clone());
        table.column("MESH", &items, |it| it.mesh.clone());
        table.column("NAME", &items, |it| it.name.clone());
        table.column("RESULT", &items, |it| it.result);
        table.column("AUTHOR", &items, |_| author.clone());
        time_columns(&mut table, &items, |_| time);
        Ok(table)
    })
}

fn commits(client: &Client, options: &Options) -> Result<()> {
    let mut query = vec![("size", options.size.to_string())];
    query.extend(options.before.map(|before| ("before", before.to_string())));
    let page: CommitPage = client.json(&["_history"], &query)?;
    options.output.print(&page, || {
        let mut table = Table::default();
        table.column("REVISION", &page.items, |it| it.revision);
        table.column("AUTHOR", &page.items, |it| it.author.clone());
        time_columns(&mut table, &page.items, |it| it.time);
        table.elastic("CHANGES", &page.items, |it| crate::report::summary(&it.items));
        Ok(table)
    })?;
    page.before.into_iter().for_each(|before| note(format!("There are more; --before {before} goes on.")));
    Ok(())
}

fn time_columns<T>(table: &mut Table, rows: &[T], time: impl Fn(&T) -> Option<Timestamp>) {
    table.column("TIME", rows, |row| time(row).map(|time| format!("{time:.0}")).unwrap_or_default());
    table.optional("AGE", rows, |row| ago(time(row)));
}

pub fn rollback(session: &Session, options: &RollbackOptions) -> Result<()> {
    let (client, key) = (session.client()?, options.subject.key(session)?);
    let revision = options.revision.unwrap_or_default().to_string();
    let path = key.as_ref().map_or(vec!["_history", &revision, "_rollback"], |key| target::path(key, &["_rollback"]));
    let flags = [("force", options.force), ("dryRun", options.dry_run)].into_iter().filter(|(_, on)| *on);
    let mut query: Vec<_> = flags.map(|(name, _)| (name, "true".to_owned())).collect();
    query.extend(options.to.map(|to| ("to", to.to_string())));
    let answer = client.post(&path, &query, String::new()).map_err(|error| if_unsupported(client, error, "history"))?;
    let report = Report::read(&answer)?;
    for item in &report.items {
        item.warnings.iter().for_each(|warning| note(format!("Warning: {}: {warning}", item.touched.name)));
    }
    options.reporting.finish(session, report)
}

/// Kuma answers an unknown route as it does a missing resource.
pub fn if_unsupported(client: &Client, error: anyhow::Error, feature: &str) -> anyhow::Error {
    let unrouted = [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::BAD_REQUEST];
    if status_of(&error).is_some_and(|status| unrouted.contains(&status)) && !client.is_ursa() {
        return anyhow!("this control plane is not Ursa, and has no {feature}");
    }
    error
}
