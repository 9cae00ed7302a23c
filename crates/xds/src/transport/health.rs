//! The health discovery service (HDS): the proxy is told what to check, and reports what it finds.

use std::sync::Arc;

use axum::response::Response;
use bytes::{BufMut, Bytes};
use futures::{StreamExt, stream::BoxStream};
use prost::Message;
use tonic::Status;
use ursa_envoy::pb::envoy::service::health::v3::{
    HealthCheckRequestOrEndpointHealthResponse as Incoming, HealthCheckSpecifier,
    health_check_request_or_endpoint_health_response::RequestType,
};

use super::{
    Server, bulk,
    call::{self, Conversation, malformed, stopping},
    deframe::Deframer,
    missing_node,
};
use crate::Session;

pub(super) fn open(server: Arc<Server>, request: axum::extract::Request) -> Response {
    call::answer(server, request, |server, token, first, requests| async move {
        let first: Incoming = bulk::decode_first(&first, &[])?;
        let Some(RequestType::HealthCheckRequest(hello)) = first.request_type else { return Err(missing_node()) };
        let session = server.source.connect(&token, hello.node.ok_or_else(missing_node)?).await?;
        Ok(Checks { wanted: session.health_checks(), server, session, requests })
    })
}

struct Checks {
    server: Arc<Server>,
    session: Box<dyn Session>,
    wanted: BoxStream<'static, HealthCheckSpecifier>,
    requests: Deframer,
}

impl Conversation for Checks {
    async fn next_frame(&mut self) -> Result<Bytes, Status> {
        loop {
            tokio::select! {
                checks = self.wanted.next() => return Ok(framed(&checks.ok_or_else(stopping)?)),
                message = self.requests.next() => {
                    if let Some(RequestType::EndpointHealthResponse(report)) = decode(message?)? {
                        self.session.report_health(report).await;
                    }
                }
                status = self.session.ended() => return Err(status),
                () = self.server.stop.cancelled() => return Err(stopping()),
            }
        }
    }
}

fn decode(message: Option<Bytes>) -> Result<Option<RequestType>, Status> {
    Ok(Incoming::decode(message.ok_or_else(call::finished)?).map_err(malformed)?.request_type)
}

fn framed(checks: &HealthCheckSpecifier) -> Bytes {
    let mut frame = vec![0];
    frame.put_u32(checks.encoded_len() as u32);
    frame.extend(checks.encode_to_vec());
    frame.into()
}
