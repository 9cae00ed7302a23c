//! `ursa-cp migrate import`: makes this control plane's store hold what a Kuma holds, in one commit.

mod plan;
mod source;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use ursa_migrate::{Finding, Severity, review};
use ursa_model::{Config, Resource, history::Outcome, read::Decoder};

use super::store;
use crate::settings::{Settings, StoreType};

/// How many resources a refusal names.
const MOST_NAMED: usize = 20;

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true)))]
pub struct Options {
    /// Kuma's REST API, such as http://localhost:5681
    #[arg(long, value_name = "URL", group = "source")]
    from_api: Option<String>,
    /// A file with the token of one of Kuma's admins, which loopback does not need
    #[arg(long, value_name = "FILE", requires = "from_api")]
    token_file: Option<PathBuf>,
    /// The CA of the API's certificate
    #[arg(long, value_name = "FILE", requires = "from_api")]
    ca_cert_file: Option<PathBuf>,
    /// Do not check the API's certificate
    #[arg(long, requires = "from_api", conflicts_with = "ca_cert_file")]
    skip_verify: bool,
    /// Kuma's database, as postgres://user@host/name with PGPASSWORD [default: the one in the settings]
    #[arg(long, value_name = "URL", group = "source", num_args = 0..=1)]
    from_postgres: Option<Option<String>>,
    /// Go on without the refused resources of this type, or without the `addresses` that the API does not give
    #[arg(long, value_name = "TYPE", value_delimiter = ',')]
    leave_behind: Vec<String>,
    /// Go on though this control plane has run since the last import, and what it holds would be replaced
    #[arg(long)]
    overwrite: bool,
    /// Say what would change, and write no resource
    #[arg(long)]
    dry_run: bool,
}

/// Progress goes to standard error. Returns what to tell the user at the end.
pub fn run(settings: &Settings, options: &Options) -> Result<String> {
    ensure!(settings.store_type != StoreType::Memory, "the memory store would keep nothing; use sqlite or postgres");
    ensure!(
        settings.store_type != StoreType::Kubernetes,
        "a zone on Kubernetes needs no import, as it takes over Kuma's custom resources where they are"
    );
    let runtime = tokio::runtime::Runtime::new()?;
    let entries = source::read(&runtime, settings, options)?;
    eprintln!("Checking {} resources", entries.len());
    let reviewed = review(&Decoder::new(crate::registry()), &entries);
    let zone = (!settings.is_global()).then(|| settings.zone_name.as_str());
    plan::check_origin(&reviewed.resources, zone)?;
    refuse_losses(reviewed.findings, &reviewed.resources, zone, options)?;

    runtime.block_on(async {
        // This fails at once on a database that is down, which opening the store would wait for.
        if settings.store_type == StoreType::Postgres {
            store::postgres(settings).open(crate::registry()).await?;
        }
        let (store, _) = store::open(settings, None).await?;
        let written = write(&store, plan::with_owners(reviewed.resources, zone), options).await;
        store.close().await;
        written
    })
}

fn refuse_losses(findings: Vec<Finding>, resources: &[Resource], zone: Option<&str>, options: &Options) -> Result<()> {
    let is_waived = |name: &str| options.leave_behind.iter().any(|it| it.eq_ignore_ascii_case(name));
    let (refused, differences): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|it| it.severity == Severity::Refused);
    let (left, mut lost): (Vec<_>, Vec<_>) = refused.into_iter().partition(|it| is_waived(&it.kind));
    if options.from_api.is_some() && zone.is_some() && plan::uses_tag_addresses(resources) && !is_waived("addresses") {
        lost.push(Finding::general(
            Severity::Refused,
            "The API does not give the addresses of <service>.mesh, which transparent proxies' applications have cached",
            "Use --from-postgres. With `--leave-behind addresses`, calls to those names fail until the caches expire",
        ));
    }
    if !lost.is_empty() {
        Finding::lines(&lost).iter().for_each(|line| say(line));
        bail!("the above would be lost, so nothing was written. Mend it in Kuma, or use --leave-behind TYPE");
    }
    left.iter().for_each(|it| say(&format!("Warning: {} {}/{}: {}", it.kind, it.mesh, it.name, it.problem)));
    if !differences.is_empty() {
        eprintln!("Ursa treats some of them differently; `ursactl migrate check` says how");
    }
    Ok(())
}

async fn write(store: &ursa_store::Store, resources: Vec<Resource>, options: &Options) -> Result<String> {
    ensure!(
        resources.iter().any(|it| it.key.kind.is::<Config>() && it.key.name == Config::CLUSTER_ID),
        "this Kuma has no cluster id, so it has not started or has never reached its global; nothing was written"
    );
    let mut outcomes = Vec::new();
    let plan = |now: &ursa_store::Snapshot| {
        let commit = plan::mirror(&resources, now);
        let changes: Vec<_> = now.preview(commit.clone())?.changes_since(now).collect();
        let undone = plan::undone(now, &changes);
        if !undone.is_empty() && !options.overwrite {
            undone.iter().take(MOST_NAMED).for_each(|it| say(&format!("    {it}")));
            bail!(
                "this store has been in use, and the import would replace or delete {} of its resources, such as those \
                 above; nothing was written. --overwrite goes on",
                undone.len()
            );
        }
        outcomes = changes.iter().map(ursa_store::Change::outcome).collect();
        eprintln!("{} {} changes", if options.dry_run { "Not writing" } else { "Writing" }, changes.len());
        Ok(if options.dry_run { ursa_store::Commit::new() } else { commit })
    };
    store.update(plan).await?;
    let [created, changed, deleted] = [Outcome::Created, Outcome::Changed, Outcome::Deleted]
        .map(|it| outcomes.iter().filter(|each| **each == it).count());
    let (unchanged, suffix) = (resources.len() - created - changed, if options.dry_run { " (dry run)" } else { "" });
    Ok(format!("{created} created, {changed} changed, {deleted} deleted, {unchanged} unchanged{suffix}."))
}

/// Keeps a resource's own text from steering the terminal.
fn say(line: &str) {
    eprintln!("{}", line.replace(char::is_control, "\u{fffd}"));
}
