//! Starting and following the replacement of a mesh's CA.

use std::time::Duration;

use axum::body::Body;
use ursa_model::{Key, Mesh, Str, rotation};

use crate::{
    Problem,
    auth::Access,
    call::{Answer, Call, json},
    write,
};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) async fn start(call: &Call, mesh: &str, body: Body) -> Answer {
    call.caller.require(Access::Admin)?;
    write::require_writable(call)?;
    call.require_mesh(mesh)?;
    let request = serde_json::from_value(call.read_object(body).await?.into()).map_err(Problem::bad_request)?;
    call.api.authorities.rotate(mesh, request, Str::new(&call.caller.user.name)).await?;
    call.actor.did("began to rotate the CA", &Key::global::<Mesh>(mesh), None);
    json(call.api.authorities.progress(&call.api.store.snapshot(), mesh))
}

/// With `wait`, answers when the rotation has ended or that time has passed.
pub(crate) async fn progress(call: &Call, mesh: &str) -> Answer {
    call.caller.require(Access::Admin)?;
    call.require_mesh(mesh)?;
    if call.api.federation.is_some() {
        return Err(Problem::bad_request("a mesh's CA comes from global; ask there"));
    }
    if let Some(wait) = call.parameter("wait") {
        let wait = wait.parse::<ursa_model::Duration>().map_err(|error| Problem::field("wait", error.to_string()))?;
        let (mut snapshots, record) = (call.api.store.watch(), rotation::record_of(mesh));
        let ended = async { snapshots.wait_for(|snapshot| !snapshot.contains(&record)).await.is_ok() };
        _ = tokio::time::timeout(wait.to_std().min(LONGEST_WAIT), ended).await;
    }
    json(call.api.authorities.progress(&call.api.store.snapshot(), mesh))
}
