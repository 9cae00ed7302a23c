use axum::{
    Json,
    body::Body,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde_json::json;
use ursa_model::{FieldError, Key, Scope, Str};
use ursa_store::{Expect, Outcome};

use crate::{
    Problem, REVISION_HEADER,
    auth::Access,
    call::{Answer, Call},
    ports::{Refusal, Request},
    roles::Verb,
};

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

    let request = Request { writes: vec![(resource, expect)], author: author(call), ..Request::default() };
    let applied = call.api.admission.apply(request).await?;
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
    condition(call)
}

/// What `If-Match` or `If-None-Match` asks for.
pub(crate) fn condition(call: &Call) -> Result<Option<Expect>, Problem> {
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

pub(crate) fn author(call: &Call) -> Str {
    Str::new(&call.caller.user.name)
}

fn record(call: &Call, key: &Key, outcome: Outcome, revision: u64) {
    if outcome != Outcome::Unchanged {
        call.actor.did(outcome.as_str(), key, Some(revision));
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(errors) => Self::invalid(errors.into_iter().map(|(_, error)| error)),
            Refusal::Stale(key) => {
                Self::new(StatusCode::PRECONDITION_FAILED, format!("{key} is not at the version that was expected"))
            }
            Refusal::Other(problem) => problem,
        }
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}
