//! `POST /_apply`: every document in the body, and what it prunes, in one commit.

use std::collections::BTreeSet;

use axum::{
    body::Body,
    http::{StatusCode, header},
};
use tokio::sync::Semaphore;
use ursa_model::{Duration, Key, read::Document, rollout::Staging};
use ursa_store::{Expect, Outcome, Snapshot};

use crate::{
    Problem,
    call::{Answer, Call},
    change,
    ports::{Refusal, Request},
    problem::Invalid,
    prune::Prune,
    roles::Verb,
    write,
};

pub(crate) const PARAMETERS: &[&str] = &["dryRun", "preview", "prune", "stages", "soak", "timeout"];

/// Reading a large file takes several times its size in memory, so only this many are read at once.
static READERS: Semaphore = Semaphore::const_new(2);

struct Options {
    dry_run: bool,
    prune: Option<Prune>,
    staging: Option<Staging>,
    /// The revision after which no operator may have changed what this writes or deletes.
    seen: Option<u64>,
}

pub(crate) async fn apply(call: &Call, body: Body) -> Answer {
    write::require_writable(call)?;
    let options = Options::of(call)?;
    let documents = read(call, body).await?;
    documents.iter().try_for_each(|document| call.authorize(Verb::Write, &document.resource.key))?;
    options.prune.iter().try_for_each(|prune| prune.check(&documents))?;

    let place = |index: usize, error| match documents.get(index) {
        Some(document) => Invalid::from(document.locate(&error)),
        None => Invalid::from(error),
    };
    let done = change::commit(call, documents.len(), |snapshot| plan(call, &options, &documents, snapshot)).await;
    let mut done = done.map_err(|refusal| match refusal {
        Refusal::Invalid(errors) => Problem::invalid(errors.into_iter().map(|(index, error)| place(index, error))),
        other => other.into(),
    })?;
    let applied = &mut done.applied;
    let is_repeated = !options.dry_run && applied.results.iter().all(|(outcome, _)| *outcome == Outcome::Unchanged);
    if let Some(prune) = options.prune.as_ref().filter(|_| is_repeated) {
        // Whoever waits must also hear of what an earlier run deleted, which has left no version behind.
        applied.revision = prune.latest_since(call, applied.revision).await?.unwrap_or(applied.revision);
    }
    if is_repeated {
        // A rejection that still stands must fail this run too, whichever commit brought it.
        let stored = documents.iter().filter_map(|document| call.snapshot.get(&document.resource.key));
        let rejected = stored.filter(|it| it.status.is_none() && !call.api.revisions.rejections(it).is_empty());
        applied.revision = rejected.map(|it| it.version).max().unwrap_or(applied.revision);
    }
    done.answer(call, place)
}

async fn read(call: &Call, body: Body) -> Result<Vec<Document>, Problem> {
    let decoder = call.api.decoder.clone();
    let bytes = call.read(body, decoder.limits().apply_bytes, decoder.limits().apply_too_big()).await?;
    let _turn = READERS.acquire().await.map_err(Problem::internal)?;
    let reading = tokio::task::spawn_blocking(move || decoder.read(&bytes, &Default::default()));
    let documents: Vec<Document> = reading.await.map_err(Problem::internal)?.map_err(Problem::invalid)?;
    if documents.is_empty() { Err(Problem::bad_request("the body holds no resources")) } else { Ok(documents) }
}

async fn plan(call: &Call, options: &Options, documents: &[Document], snapshot: Snapshot) -> Result<Request, Refusal> {
    let mut keys: BTreeSet<&Key> = documents.iter().map(|document| &document.resource.key).collect();
    let pruned = options.prune.as_ref().map(|prune| prune.surplus(call, &snapshot, &keys)).transpose()?;
    let pruned = pruned.unwrap_or_default();
    if let Some(seen) = options.seen {
        keys.extend(&pruned);
        check_unchanged(call, &snapshot, seen, &keys).await?;
    }
    let still = |key: &Key| Expect::still(snapshot.get(key));
    let write = |it: &Document| (it.resource.clone(), options.seen.map(|_| still(&it.resource.key)));
    Ok(Request {
        writes: documents.iter().map(write).collect(),
        deletions: pruned.iter().map(|key| (key.clone(), Some(still(key)))).collect(),
        dry_run: options.dry_run,
        staging: options.staging.clone(),
        ..Request::default()
    })
}

/// It goes by the history and not by versions, which a status moves and a deletion leaves no trace of.
async fn check_unchanged(call: &Call, snapshot: &Snapshot, seen: u64, keys: &BTreeSet<&Key>) -> Result<(), Problem> {
    let failed = |reason| Err(Problem::new(StatusCode::PRECONDITION_FAILED, reason));
    if seen > snapshot.revision() {
        return failed(format!("this control plane has not reached revision {seen}"));
    }
    if keys.iter().all(|key| snapshot.get(key).is_some_and(|stored| stored.version <= seen)) {
        return Ok(());
    }
    let log = call.api.store.log(seen + 1..u64::MAX, usize::MAX).await?;
    for commit in &log.commits {
        if let Some((key, outcome)) = commit.outcomes.iter().find(|(key, _)| keys.contains(key)) {
            let (author, revision) = (&commit.authorship.author, commit.authorship.revision);
            return failed(format!("{key} was {outcome} by {author} in revision {revision}, after revision {seen}"));
        }
    }
    if log.forgotten > seen {
        return failed(format!("the history no longer goes back to revision {seen}; read the resources again"));
    }
    Ok(())
}

impl Options {
    fn of(call: &Call) -> Result<Self, Problem> {
        call.allow_only(PARAMETERS)?;
        let seen = match write::condition(call)? {
            None => None,
            Some(Expect::Version(revision)) => Some(revision),
            Some(_) => {
                let field =
                    if call.request.headers.contains_key(header::IF_MATCH) { "If-Match" } else { "If-None-Match" };
                return Err(Problem::field(field, "an apply takes only If-Match with a revision"));
            }
        };
        let prune = call.parameter("prune").map(Prune::parse).transpose()?;
        let options = Self { dry_run: call.flag("dryRun")?.unwrap_or(false), prune, staging: staging(call)?, seen };
        if options.prune.is_some() || options.staging.is_some() || options.seen.is_some() {
            call.require_ledger()?;
        }
        Ok(options)
    }
}

fn staging(call: &Call) -> Result<Option<Staging>, Problem> {
    let stages = call.parameter("stages").map(Staging::parse_stages).transpose();
    let stages = stages.map_err(|reason| Problem::field("stages", reason))?;
    let duration = |name, least: Duration, default| match call.parameter(name).map(str::parse::<Duration>) {
        None => Ok(default),
        Some(_) if stages.is_none() => Err(Problem::field(name, "goes only with stages")),
        Some(Ok(duration)) if duration >= least => Ok(duration),
        Some(Ok(_)) => Err(Problem::field(name, format!("must be at least {least}"))),
        Some(Err(error)) => Err(Problem::field(name, error.to_string())),
    };
    let soak = duration("soak", Duration::ZERO, Duration::ZERO)?;
    let timeout = duration("timeout", Duration::from_millis(1), Staging::DEFAULT_TIMEOUT)?;
    Ok(stages.map(|stages| Staging { stages, soak, timeout }))
}
