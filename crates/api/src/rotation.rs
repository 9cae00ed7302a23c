//! Starting and following the replacement of a mesh's CA, or of a MeshIdentity's.

use std::time::Duration;

use axum::body::Body;
use ursa_model::{Key, Mesh, MeshIdentity, Str};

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
    let of = owner(call, mesh)?;
    let request = serde_json::from_value(call.read_object(body).await?.into()).map_err(Problem::bad_request)?;
    call.api.authorities.rotate(&of, request, Str::new(&call.caller.user.name)).await?;
    call.actor.did("began to rotate the CA", &of, None);
    json(call.api.authorities.progress(&of).await)
}

/// With `wait`, answers when the rotation has ended or that time has passed.
pub(crate) async fn progress(call: &Call, mesh: &str) -> Answer {
    call.caller.require(Access::Admin)?;
    let of = owner(call, mesh)?;
    if call.api.federation.is_some() {
        return Err(Problem::bad_request("global carries rotations through; ask there"));
    }
    if let Some(wait) = call.parameter("wait") {
        let wait = wait.parse::<ursa_model::Duration>().map_err(|error| Problem::field("wait", error.to_string()))?;
        let mut snapshots = call.api.store.watch();
        let ended = async { snapshots.wait_for(|now| !call.api.authorities.is_rotating(now, &of)).await.is_ok() };
        _ = tokio::time::timeout(wait.to_std().min(LONGEST_WAIT), ended).await;
    }
    json(call.api.authorities.progress(&of).await)
}

/// Whose CA the call is about.
fn owner(call: &Call, mesh: &str) -> Result<Key, Problem> {
    let of_identity = call.parameter("identity").map(|name| Key::of::<MeshIdentity>(mesh, name));
    Ok(call.find(&of_identity.unwrap_or_else(|| Key::global::<Mesh>(mesh)))?.key.clone())
}
