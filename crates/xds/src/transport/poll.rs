//! REST-JSON polling: each poll is a SotW stream of one request.

use std::time::Instant;

use axum::{
    Json,
    body::to_bytes,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use tonic::{Code, Status};
use ursa_envoy::{
    ResourceType, json,
    pb::{
        envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse},
        google::protobuf::Any,
    },
};

use super::{
    Server, missing_node, requested_type,
    stream::{first_config, stopping},
    token,
};
use crate::{
    Event,
    machine::{Machine, Request, Variant, version_text},
};

pub(super) async fn answer(server: &Server, of: ResourceType, request: axum::extract::Request) -> Response {
    let answer = server.stop.run_until_cancelled(try_answer(server, of, request)).await;
    answer.unwrap_or_else(|| Err(stopping())).unwrap_or_else(|status| refusal(&status))
}

pub fn refusal(status: &Status) -> Response {
    let code = match status.code() {
        Code::InvalidArgument | Code::FailedPrecondition => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::ResourceExhausted => StatusCode::PAYLOAD_TOO_LARGE,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (code, status.message().to_owned()).into_response()
}

async fn try_answer(server: &Server, of: ResourceType, request: axum::extract::Request) -> Result<Response, Status> {
    let (head, body) = request.into_parts();
    let limit = server.settings.max_request_bytes;
    let body = to_bytes(body, limit).await;
    let body =
        body.map_err(|_| Status::resource_exhausted(format!("the request is over the limit of {limit} bytes")))?;
    let wire = serde_json::from_slice(&body).map_err(json::Error::from).and_then(|value| json::from_value(&value));
    let wire: DiscoveryRequest =
        wire.map_err(|error| Status::invalid_argument(format!("the request is malformed: {error}")))?;
    requested_type(&wire.type_url, Some(of))?;

    let session = server.source.connect(token(&head.headers), wire.node.ok_or_else(missing_node)?).await?;
    let config = first_config(&*session, &mut session.config()).await?;
    let withholding = config.withheld.iter().any(|(kind, _)| *kind == of);
    let mut machine = Machine::new(Variant::Sotw, 0, config);
    let request = Request { names: wire.resource_names, ..Request::default() };
    machine.handle(of, &request).map_err(|_| Status::resource_exhausted("the request has too many names"))?;
    let response = machine.next_response(Instant::now());

    let version = response.as_ref().map_or_else(|| version_text(0), |response| response.version());
    let reply = if version == wire.version_info || (response.is_none() && withholding) {
        StatusCode::NOT_MODIFIED.into_response()
    } else {
        let resources = response.iter().flat_map(|response| {
            let pack = |bytes: bytes::Bytes| Any { type_url: of.type_url().into(), value: bytes.into() };
            response.resources.iter().map(move |resource| pack(resource.render(&response.caller)))
        });
        let message = DiscoveryResponse {
            version_info: version.into(),
            type_url: of.type_url().into(),
            resources: resources.collect(),
            ..Default::default()
        };
        session.record(of, Event::Sent);
        Json(json::to_value(&message).map_err(|error| Status::internal(error.to_string()))?).into_response()
    };
    // Between polls the proxy stays online, and keeps its certificates.
    let (presence, stop) = (server.settings.poll_presence, server.stop.clone());
    tokio::spawn(async move {
        stop.run_until_cancelled(tokio::time::sleep(presence)).await;
        drop(session);
    });
    Ok(reply)
}
