use axum::{
    Json,
    body::Body,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::Serialize;
use serde_json::json;
use tokio::sync::Semaphore;
use ursa_model::{FieldError, Key, Scope, Str, read::Document};
use ursa_store::{Expect, Outcome};

use crate::{
    Problem, REVISION_HEADER,
    auth::Access,
    call::{Answer, Call},
    ports::Refusal,
    problem::Invalid,
    roles::Verb,
};

/// Reading a large file takes several times its size in memory, so only this many are read at once.
static READERS: Semaphore = Semaphore::const_new(2);

pub(crate) async fn put(call: &Call, key: Key, body: Body) -> Answer {
    let expect = may_write(call, Verb::Write, &key)?;
    let fields = call.read_object(body).await?;
    let contradiction = |field: &str, wanted: &str| FieldError {
        field: field.into(),
        reason: format!("must be {wanted:?}, as in the URL"),
    };
    if fields.get("type").is_some_and(|given| given != key.kind.name) {
        let in_url = [("type", key.kind.name), ("name", &key.name), ("mesh", &key.mesh)].into_iter();
        let differing = in_url.filter(|(field, wanted)| fields.get(*field).is_some_and(|given| given != wanted));
        return Err(Problem::invalid(differing.map(|(field, wanted)| contradiction(field, wanted))));
    }
    let resource = call.api.decoder.decode(fields.into()).map_err(Problem::invalid)?.resource;
    let names = [("name", &resource.key.name, &key.name), ("mesh", &resource.key.mesh, &key.mesh)];
    if resource.key != key {
        let differing = names.into_iter().filter(|(_, given, wanted)| given != wanted);
        return Err(Problem::invalid(differing.map(|(field, _, wanted)| contradiction(field, wanted))));
    }

    let applied = call.api.admission.apply(vec![(resource, expect)], author(call), false).await?;
    let (outcome, warnings) = applied.results.into_iter().next().unwrap_or((Outcome::Unchanged, Vec::new()));
    record(call, &key, outcome, applied.revision);
    let status = if outcome == Outcome::Created { StatusCode::CREATED } else { StatusCode::OK };
    let warnings: Vec<String> = warnings.iter().map(ToString::to_string).collect();
    let body = if warnings.is_empty() { json!({}) } else { json!({"warnings": warnings}) };
    Ok((status, [(REVISION_HEADER, applied.revision.to_string())], Json(body)).into_response())
}

pub(crate) async fn delete(call: &Call, key: Key) -> Answer {
    let expect = may_write(call, Verb::Delete, &key)?;
    let revision = call.api.admission.delete(&key, expect, author(call)).await?;
    record(call, &key, Outcome::Deleted, revision);
    Ok(([(REVISION_HEADER, revision.to_string())], Json(json!({}))).into_response())
}

/// What became of one document of an apply.
#[derive(Serialize)]
struct Item<'a> {
    r#type: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    mesh: &'a str,
    name: &'a str,
    result: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Invalid>,
}

/// Writes all the documents in the body, or none.
pub(crate) async fn apply(call: &Call, body: Body) -> Answer {
    require_writable(call)?;
    if let Some((name, _)) = call.query.iter().find(|(name, _)| name != "dryRun") {
        // Ignoring a misspelt dryRun would write.
        return Err(Problem::field(name, "is not a parameter of this path, which takes only dryRun"));
    }
    let dry_run = call.flag("dryRun")?.unwrap_or(false);
    let decoder = call.api.decoder.clone();
    let bytes = call.read(body, decoder.limits().apply_bytes, decoder.limits().apply_too_big()).await?;
    let turn = READERS.acquire().await.map_err(Problem::internal)?;
    let reading = tokio::task::spawn_blocking(move || decoder.read(&bytes, &Default::default()));
    let documents: Vec<Document> = reading.await.map_err(Problem::internal)?.map_err(Problem::invalid)?;
    drop(turn);
    if documents.is_empty() {
        return Err(Problem::bad_request("the body holds no resources"));
    }
    documents.iter().try_for_each(|document| call.authorize(Verb::Write, &document.resource.key))?;

    let writes = documents.iter().map(|document| (document.resource.clone(), None)).collect();
    let applied = call.api.admission.apply(writes, author(call), dry_run).await.map_err(|refusal| match refusal {
        Refusal::Invalid(errors) => {
            Problem::invalid(errors.iter().filter_map(|(index, error)| Some(documents.get(*index)?.locate(error))))
        }
        Refusal::Other(problem) => problem,
    })?;
    let mut items = Vec::new();
    for (document, (outcome, warnings)) in documents.iter().zip(applied.results) {
        let key = &document.resource.key;
        if !dry_run {
            record(call, key, outcome, applied.revision);
        }
        let warnings = warnings.iter().map(|warning| document.locate(warning).into()).collect();
        items.push(Item { r#type: key.kind.name, mesh: &key.mesh, name: &key.name, result: word(outcome), warnings });
    }
    let body = Json(json!({"revision": applied.revision, "dryRun": dry_run, "items": items}));
    Ok(([(REVISION_HEADER, applied.revision.to_string())], body).into_response())
}

pub(crate) async fn accept_global(call: &Call) -> Answer {
    call.caller.require(Access::Admin)?;
    let federation =
        call.api.federation.as_ref().ok_or_else(|| Problem::not_allowed("this is not a zone under a global"))?;
    federation.accept_global().await?;
    call.actor.accepted_global();
    crate::call::json(json!({}))
}

pub(crate) fn require_writable(call: &Call) -> Result<(), Problem> {
    let reason = "the API is read-only here (URSA_API_SERVER_READ_ONLY)";
    if call.api.settings.read_only { Err(Problem::not_allowed(reason)) } else { Ok(()) }
}

/// Returns the condition that the request's headers put on the write.
fn may_write(call: &Call, verb: Verb, key: &Key) -> Result<Option<Expect>, Problem> {
    call.authorize(verb, key)?;
    require_writable(call)?;
    if let Some(reason) = call.api.admission.read_only_reason(key.kind) {
        return Err(Problem::not_allowed(reason));
    }
    if key.kind.scope == Scope::Mesh {
        call.require_mesh(&key.mesh)?;
    }
    let text = |name| call.request.headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
    match (text(header::IF_MATCH), text(header::IF_NONE_MATCH)) {
        (None, None) => Ok(None),
        (Some("*"), None) => Ok(Some(Expect::Present)),
        (None, Some("*")) => Ok(Some(Expect::Absent)),
        (Some(tag), None) => match tag.trim_start_matches("W/").trim_matches('"').parse() {
            Ok(version) => Ok(Some(Expect::Version(version))),
            Err(_) => Err(Problem::field("If-Match", "must be * or the ETag that a GET returned")),
        },
        _ => Err(Problem::field("If-None-Match", "must be *, and cannot go with If-Match")),
    }
}

fn author(call: &Call) -> Str {
    Str::new(&call.caller.user.name)
}

fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Created => "created",
        Outcome::Changed => "changed",
        Outcome::Unchanged => "unchanged",
        Outcome::Deleted => "deleted",
    }
}

fn record(call: &Call, key: &Key, outcome: Outcome, revision: u64) {
    if outcome != Outcome::Unchanged {
        call.actor.did(word(outcome), key, Some(revision));
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(errors) => Self::invalid(errors.into_iter().map(|(_, error)| error)),
            Refusal::Other(problem) => problem,
        }
    }
}
