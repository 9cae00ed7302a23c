//! One streaming gRPC call. It runs inside its response body, so it does work only as fast as the client reads.

use std::{convert::Infallible, fmt::Display, sync::Arc};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{HeaderMap, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::StreamBody;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::time::timeout;
use tonic::Status;

use super::{Server, deframe::Deframer, token};

/// Envoy logs a reason without decoding it, so only what gRPC demands is escaped.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const MAX_REASON_BYTES: usize = 2000;

/// A call that has been admitted.
pub trait Conversation: Send + 'static {
    /// An error ends the call with that status, which is `OK` if the client finished.
    fn next_frame(&mut self) -> impl Future<Output = Result<Bytes, Status>> + Send;
}

/// `admit` is given the token, the first message and the rest.
pub(super) fn answer<C: Conversation, F: Future<Output = Result<C, Status>> + Send>(
    server: Arc<Server>,
    request: axum::extract::Request,
    admit: impl FnOnce(Arc<Server>, String, Bytes, Deframer) -> F + Send + 'static,
) -> Response {
    let (token, stop) = (token(request.headers()).to_owned(), server.stop.clone());
    let mut requests = Deframer::new(request.into_body(), server.settings.max_request_bytes);
    let admission = stop.run_until_cancelled_owned(async move {
        let first = timeout(server.settings.first_request_timeout, requests.next()).await;
        let first = first.map_err(|_| Status::deadline_exceeded("the stream was opened, but no request came"))??;
        admit(server, token, first.ok_or_else(finished)?, requests).await
    });
    let admission = admission.map(|admitted| admitted.unwrap_or_else(|| Err(stopping())));
    let frames = futures::stream::unfold(Some(Phase::Admitting(admission.boxed())), async |phase| {
        let (frame, next) = match phase?.step().await {
            Ok((data, conversation)) => (Frame::data(data), Some(Phase::Serving(conversation))),
            Err(status) => (Frame::trailers(trailers(&status)), None),
        };
        Some((Ok::<_, Infallible>(frame), next))
    });
    ([(CONTENT_TYPE, "application/grpc")], Body::new(StreamBody::new(frames))).into_response()
}

enum Phase<C> {
    Admitting(BoxFuture<'static, Result<C, Status>>),
    Serving(Box<C>),
}

impl<C: Conversation> Phase<C> {
    async fn step(self) -> Result<(Bytes, Box<C>), Status> {
        let mut conversation = match self {
            Self::Admitting(admission) => Box::new(admission.await?),
            Self::Serving(conversation) => conversation,
        };
        Ok((conversation.next_frame().await?, conversation))
    }
}

fn trailers(status: &Status) -> HeaderMap {
    tracing::debug!(code = ?status.code(), reason = status.message(), "xDS stream ended");
    let mut trailers = HeaderMap::new();
    trailers.insert(Status::GRPC_STATUS, i32::from(status.code()).into());
    // A client drops trailers that are too long, and the status with them.
    let message = status.message();
    let message = message[..message.floor_char_boundary(MAX_REASON_BYTES)].trim();
    if let Ok(reason) = utf8_percent_encode(message, ESCAPED).to_string().try_into() {
        trailers.insert(Status::GRPC_MESSAGE, reason);
    }
    trailers
}

pub fn finished() -> Status {
    Status::ok("")
}

pub fn malformed(cause: impl Display) -> Status {
    Status::invalid_argument(format!("the request is malformed: {cause}"))
}

pub fn stopping() -> Status {
    Status::unavailable("the control plane is stopping")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_legible_undecoded_and_of_bounded_length() {
        let plain = r#"the token is only for ["web"]: see `ursactl generate`"#;
        assert_eq!(trailers(&Status::permission_denied(plain))[Status::GRPC_MESSAGE], plain);

        let decoded = |reason: &str| Status::from_header_map(&trailers(&Status::not_found(reason))).unwrap();
        assert_eq!(decoded(" 100%20 é\nb ").message(), "100%20 é\nb");
        assert_eq!(decoded(&"é".repeat(9000)).message().len(), MAX_REASON_BYTES);
    }
}
