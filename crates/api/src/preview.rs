//! What an apply would do, how a call goes, and what is amiss in a mesh.

use axum::http::{HeaderName, Method};
use serde_json::Value;
use ursa_model::{
    Key, Mesh, Resource, Str,
    mesh::parse_lifetime,
    preview::{CallRequest, Effect, MapRequest, NotPreviewed, Preview, ResourceChange, differences},
};
use ursa_store::Change;

use crate::{
    Problem,
    call::{Answer, Call, json},
    roles::{Target, Verb},
};

pub(crate) const EXPLAIN_PARAMETERS: &[&str] = &["to", "port", "method", "path", "header"];
pub(crate) const ANALYZE_PARAMETERS: &[&str] = &["expiresWithin"];
pub(crate) const MAP_PARAMETERS: &[&str] = &["service", "zone", "denied"];

const DEFAULT_EXPIRES_WITHIN: &str = "30d";

/// `changes` are those of a dry run.
pub(crate) async fn of_changes(call: &Call, changes: &[Change]) -> Result<Preview, Problem> {
    let resources = changes.iter().map(|change| resource_change(call, change)).collect::<Result<_, _>>()?;
    let effect =
        if changes.is_empty() { Preview::default() } else { call.api.previews.effect(&call.snapshot, changes).await? };
    let mut preview = Preview { resources, ..effect };

    // A proxy's configuration draws on resources of any type. A zone proxy's draws on every mesh.
    let mut is_cut = false;
    let mut may_see = |mesh: &Str| {
        let may =
            call.caller.may(Verb::Read, Target { kind: None, mesh: Some(mesh.as_str()).filter(|it| !it.is_empty()) });
        is_cut |= !may;
        may
    };
    preview.groups.retain(|group| may_see(&group.mesh));
    preview.calls.retain(|calls| may_see(&calls.mesh));
    preview.setbacks.retain(|setback| may_see(&setback.mesh));
    if is_cut {
        let reason = "some effects are left out, as no role lets you read every type in their mesh".into();
        preview.not_previewed.push(NotPreviewed { zone: Str::default(), reason });
    }
    Ok(preview)
}

/// Not even an admin is shown a secret here, as diffs end up in reviews and in the logs of builds.
fn resource_change(call: &Call, change: &Change) -> Result<ResourceChange, Problem> {
    let (key, result) = (change.key(), Effect::between(&change.old, &change.new));
    let (kind, mesh, name) = (key.kind.name.into(), key.mesh.clone(), key.name.clone());
    if key.kind.admin_only || !call.may_read(key) {
        return Ok(ResourceChange { kind, mesh, name, result, differences: Vec::new(), hidden: true });
    }
    let mut hidden = false;
    let mut document = |resource: Option<&Resource>| -> Result<Option<Value>, Problem> {
        let Some(resource) = resource else { return Ok(None) };
        let spec = (key.kind.codec.redact)(resource.spec.clone());
        hidden |= spec != resource.spec;
        Ok(Some(serde_json::from_str(&Resource { spec, ..resource.clone() }.to_document()?)?))
    };
    let (before, after) = (document(change.old.as_deref())?, document(change.new.as_deref())?);
    Ok(ResourceChange { kind, mesh, name, result, differences: differences(before.as_ref(), after.as_ref()), hidden })
}

pub(crate) async fn explain(call: &Call, dataplane: &Resource) -> Answer {
    call.allow_only(EXPLAIN_PARAMETERS)?;
    let to = call.parameter("to").ok_or_else(|| Problem::field("to", "is required: the service that is called"))?;
    let (method, path) = (call.parameter("method").unwrap_or("GET"), call.parameter("path").unwrap_or("/"));
    if Method::from_bytes(method.as_bytes()).is_err() {
        return Err(Problem::field("method", "must be an HTTP method, such as GET"));
    }
    if !path.starts_with('/') {
        return Err(Problem::field("path", "must start with /"));
    }
    let header = |(_, text): &(String, String)| {
        let (name, value) = text.split_once(':')?;
        Some((Str::new(HeaderName::try_from(name.trim()).ok()?.as_str()), value.trim().to_owned()))
    };
    let headers = call.query.iter().filter(|(name, _)| name == "header").map(header).collect::<Option<_>>();
    let request = CallRequest {
        to: to.into(),
        port: call.parameter("port").unwrap_or_default().into(),
        method: method.to_ascii_uppercase().into(),
        path: path.into(),
        headers: headers
            .ok_or_else(|| Problem::field("header", "must be a name, a colon and a value, as in x-user: ada"))?,
    };
    json(call.api.previews.explain(&call.snapshot, dataplane, request).await?)
}

pub(crate) async fn map(call: &Call, mesh: &str) -> Answer {
    call.allow_only(MAP_PARAMETERS)?;
    call.caller.authorize(Verb::Read, Target { kind: None, mesh: Some(mesh) })?;
    call.require_mesh(mesh)?;
    let [service, zone] = ["service", "zone"].map(|name| Str::new(call.parameter(name).unwrap_or_default()));
    let denied = call.flag("denied")?.unwrap_or(false);
    json(call.api.previews.map(MapRequest { mesh: mesh.into(), service, zone, denied }).await?)
}

pub(crate) async fn analyze(call: &Call, mesh: &str) -> Answer {
    call.allow_only(ANALYZE_PARAMETERS)?;
    call.caller.authorize(Verb::Read, Target { kind: None, mesh: Some(mesh) })?;
    call.find(&Key::global::<Mesh>(mesh))?;
    let within = parse_lifetime(call.parameter("expiresWithin").unwrap_or(DEFAULT_EXPIRES_WITHIN));
    let within = within.ok_or_else(|| Problem::field("expiresWithin", "must be a duration, such as 30d or 12h"))?;
    json(call.api.previews.analyze(&call.snapshot, mesh, within.to_std()).await?)
}
