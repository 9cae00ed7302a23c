use axum::{body::Body, response::IntoResponse};
use serde_json::json;
use ursa_model::{Duration, Findings, mesh::parse_lifetime};

use crate::{
    Problem,
    auth::Access,
    call::{Answer, Call},
    ports::TokenSubject,
};

/// For a proxy or a zone whose request does not say.
const DEFAULT_VALIDITY: &str = "10y";

pub(crate) async fn issue(call: &Call, kind: &str, body: Body) -> Answer {
    call.caller.require(Access::Admin)?;
    if !["dataplane", "zone", "user"].contains(&kind) {
        return Err(Problem::not_found("a token is for a dataplane, a zone or a user"));
    }
    let mut fields = call.read_object(body).await?;
    fields.retain(|_, value| !value.is_null() && value != "");
    let valid_for = fields.remove("validFor").or((kind != "user").then(|| DEFAULT_VALIDITY.into()));
    let valid_for = valid_for.and_then(|value| parse_lifetime(value.as_str()?)).unwrap_or_default();
    let subject: TokenSubject = serde_json::from_value(json!({kind: fields})).map_err(Problem::bad_request)?;

    let mut findings = Findings::default();
    let mut check = findings.check();
    check
        .field("validFor")
        .require(valid_for >= Duration::from_secs(1), "must be a duration of at least 1s, such as 24h");
    match &subject {
        TokenSubject::Dataplane { mesh, r#type, .. } => {
            check.field("mesh").filled(mesh);
            let reason = "must be dataplane or absent; a zone ingress or egress takes a zone token";
            check.field("type").require(["", "dataplane"].contains(&r#type.as_str()), reason);
            if !mesh.is_empty() {
                call.require_mesh(mesh)?;
            }
        }
        TokenSubject::Zone { .. } if call.api.federation.is_some() => {
            return Err(Problem::bad_request("zone tokens are issued by the global control plane"));
        }
        TokenSubject::Zone { zone, scope } => {
            check.field("scope").require(!scope.is_empty(), "must list at least one of: ingress, egress, cp");
            check.each("scope", scope, |scope, check| check.one_of(scope, &["ingress", "egress", "cp"]));
            check.field("zone").require(!zone.is_empty() || !scope.contains(&"cp".into()), "is required with scope cp");
        }
        TokenSubject::User { name, .. } => check.field("name").filled(name),
    }
    if !findings.errors.is_empty() {
        return Err(Problem::invalid(findings.errors));
    }
    let described = serde_json::to_string(&subject)?;
    let issued = call.api.tokens.issue(subject, valid_for.to_std())?;
    call.actor.issued_token(&described, &issued.id, &valid_for.to_string());
    Ok(issued.token.into_response())
}
