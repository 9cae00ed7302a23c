//! One gRPC stream. It runs inside its response body, so it does work only as fast as the client reads.

use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderMap, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::StreamBody;
use prost::Message;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use ursa_envoy::{
    ProxyConfig, ResourceType,
    pb::envoy::{
        config::core::v3::Node,
        service::discovery::v3::{DeltaDiscoveryRequest, DiscoveryRequest},
    },
};

use super::{Server, deframe::Deframer, frames::Frames, missing_node, requested_type, token};
use crate::{
    Event, Session,
    machine::{MAX_NAMES, Machine, Request, Variant},
};

/// How many waiting requests are taken in before the next response.
const REQUEST_BATCH: usize = 32;

pub type Configs = watch::Receiver<Option<Arc<ProxyConfig>>>;

pub(super) fn open(
    server: Arc<Server>,
    variant: Variant,
    only: Option<ResourceType>,
    request: axum::extract::Request,
) -> Response {
    let token = token(request.headers()).to_owned();
    let requests = Deframer::new(request.into_body(), server.settings.max_request_bytes);
    let admission = async move {
        let admitted = server.stop.run_until_cancelled(Stream::admit(&server, variant, only, &token, requests)).await;
        admitted.unwrap_or_else(|| Err(stopping()))
    };
    let frames = futures::stream::unfold(Some(Phase::Admitting(admission.boxed())), async |phase| {
        let (frame, next) = match phase?.step().await {
            Ok((data, stream)) => (Frame::data(data), Some(Phase::Serving(stream))),
            Err(status) => (Frame::trailers(trailers(&status)), None),
        };
        Some((Ok::<_, Infallible>(frame), next))
    });
    ([(CONTENT_TYPE, "application/grpc")], Body::new(StreamBody::new(frames))).into_response()
}

enum Phase {
    Admitting(futures::future::BoxFuture<'static, Result<Box<Stream>, Status>>),
    Serving(Box<Stream>),
}

impl Phase {
    async fn step(self) -> Result<(Bytes, Box<Stream>), Status> {
        let mut stream = match self {
            Self::Admitting(admission) => admission.await?,
            Self::Serving(stream) => stream,
        };
        Ok((stream.next_frame().await?, stream))
    }
}

struct Stream {
    variant: Variant,
    only: Option<ResourceType>,
    requests: Deframer,
    outgoing: Option<Frames>,
    machine: Machine,
    configs: Configs,
    session: Box<dyn Session>,
    stop: CancellationToken,
}

impl Stream {
    async fn admit(
        server: &Server,
        variant: Variant,
        only: Option<ResourceType>,
        token: &str,
        mut requests: Deframer,
    ) -> Result<Box<Self>, Status> {
        let first = timeout(server.settings.first_request_timeout, requests.next()).await;
        let first = first.map_err(|_| Status::deadline_exceeded("the stream was opened, but no request came"))?;
        let (node, of, request) = decode(variant, only, first)?;
        let session = server.source.connect(token, node.ok_or_else(missing_node)?).await?;
        let mut configs = session.config();
        let config = first_config(&*session, &mut configs).await?;
        let machine = Machine::new(variant, RandomState::new().hash_one(()) as u32, config);
        let stop = server.stop.child_token();
        let mut stream = Box::new(Self { variant, only, requests, outgoing: None, machine, configs, session, stop });
        stream.handle(of, &request)?;
        Ok(stream)
    }

    /// An error ends the stream with that status, which is `OK` if the client finished.
    async fn next_frame(&mut self) -> Result<Bytes, Status> {
        loop {
            if let Some(frame) = self.outgoing.as_mut().and_then(Iterator::next) {
                return Ok(frame);
            }
            self.outgoing = None;
            self.catch_up()?;
            let now = Instant::now();
            if let Some(response) = self.machine.next_response(now.into_std()) {
                self.session.record(response.of, Event::Sent);
                self.outgoing = Some(Frames::new(self.variant, response)?);
                continue;
            }
            let deadline = self.machine.deadline(now.into_std()).map(Instant::from_std);
            tokio::select! {
                message = self.requests.next() => self.receive(message)?,
                changed = self.configs.changed() => {
                    changed.map_err(|_| stopping())?;
                    self.configs.mark_changed();
                }
                () = sleep_until(deadline.unwrap_or(now)), if deadline.is_some() => {}
                status = self.session.ended() => return Err(status),
                () = self.stop.cancelled() => return Err(stopping()),
            }
        }
    }

    /// Takes in what is already waiting, so that constant changes cannot starve requests, nor requests changes.
    fn catch_up(&mut self) -> Result<(), Status> {
        if let Some(status) = self.session.ended().now_or_never() {
            return Err(status);
        }
        let latest = self.configs.borrow_and_update();
        let changed = latest.has_changed().then(|| latest.clone()).flatten();
        drop(latest);
        if let Some(config) = changed {
            self.machine.set_config(config);
        }
        for _ in 0..REQUEST_BATCH {
            match self.requests.next().now_or_never() {
                // A client that has finished asking still gets its answers first.
                None | Some(Ok(None)) => break,
                Some(message) => self.receive(message)?,
            }
        }
        Ok(())
    }

    fn receive(&mut self, message: Result<Option<Bytes>, Status>) -> Result<(), Status> {
        let (_, of, request) = decode(self.variant, self.only, message)?;
        self.handle(of, &request)
    }

    /// A request for a type that is not served goes unanswered: ending the stream would take the others with it.
    fn handle(&mut self, of: Option<ResourceType>, request: &Request) -> Result<(), Status> {
        let Some(of) = of else { return Ok(()) };
        let too_many = |_| Status::resource_exhausted(format!("subscribed to over {MAX_NAMES} names of one type"));
        if let Some(verdict) = self.machine.handle(of, request).map_err(too_many)? {
            self.session.record(of, verdict);
        }
        Ok(())
    }
}

pub async fn first_config(session: &dyn Session, configs: &mut Configs) -> Result<Arc<ProxyConfig>, Status> {
    let built = async { configs.wait_for(Option::is_some).await.ok().and_then(|config| config.clone()) };
    tokio::select! {
        config = built => config.ok_or_else(stopping),
        status = session.ended() => Err(status),
    }
}

fn decode(
    variant: Variant,
    only: Option<ResourceType>,
    message: Result<Option<Bytes>, Status>,
) -> Result<(Option<Node>, Option<ResourceType>, Request), Status> {
    let message = message?.ok_or_else(|| Status::ok(""))?;
    let malformed = |error| Status::invalid_argument(format!("the request is malformed: {error}"));
    let (node, type_url, request) = match variant {
        Variant::Sotw => {
            let wire = DiscoveryRequest::decode(message).map_err(malformed)?;
            let error = wire.error_detail.map(|status| status.message);
            let request =
                Request { names: wire.resource_names, nonce: wire.response_nonce, error, ..Request::default() };
            (wire.node, wire.type_url, request)
        }
        Variant::Delta => {
            let wire = DeltaDiscoveryRequest::decode(message).map_err(malformed)?;
            let request = Request {
                names: wire.resource_names_subscribe,
                unsubscribe: wire.resource_names_unsubscribe,
                initial_versions: wire.initial_resource_versions.into_iter().collect(),
                nonce: wire.response_nonce,
                error: wire.error_detail.map(|status| status.message),
            };
            (wire.node, wire.type_url, request)
        }
    };
    Ok((node, requested_type(&type_url, only)?, request))
}

fn trailers(status: &Status) -> HeaderMap {
    tracing::debug!(code = ?status.code(), reason = status.message(), "xDS stream ended");
    let mut trailers = HeaderMap::new();
    // The message is percent-encoded, so this cannot fail.
    _ = status.add_header(&mut trailers);
    trailers
}

pub fn stopping() -> Status {
    Status::unavailable("the control plane is stopping")
}
