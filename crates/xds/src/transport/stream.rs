//! One discovery stream.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use axum::response::Response;
use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use prost::Message;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use ursa_envoy::{
    ProxyConfig, ResourceType,
    pb::envoy::{
        config::core::v3::{Node, api_config_source::ApiType},
        service::discovery::v3::{DeltaDiscoveryRequest, DiscoveryRequest},
    },
};

use super::{
    Server, bulk,
    call::{self, Conversation, malformed, stopping},
    deframe::Deframer,
    frames::Frames,
    missing_node, requested_type,
    same_way::SameWay,
};
use crate::{
    Event, Session,
    machine::{Machine, Request, Variant},
};

/// How many waiting requests are taken in before the next response.
const REQUEST_BATCH: usize = 32;
const SOTW_NAME_FIELDS: [u32; 1] = [3];
const DELTA_NAME_FIELDS: [u32; 3] = [3, 4, 5];

pub type Configs = watch::Receiver<Option<Arc<ProxyConfig>>>;

pub(super) fn open(
    server: Arc<Server>,
    variant: Variant,
    only: Option<ResourceType>,
    request: axum::extract::Request,
) -> Response {
    call::answer(server, request, move |server, token, first, requests| async move {
        let (node, of, request) = decode(variant, only, &first, true)?;
        let node = node.ok_or_else(missing_node)?;
        let same_way = SameWay::of(&node, if variant == Variant::Delta { ApiType::DeltaGrpc } else { ApiType::Grpc });
        let session = server.source.connect(&token, node).await?;
        // Envoy asks for clusters before anything else, unless it has some that are warming.
        session.introduced(only.is_none() && of == Some(ResourceType::Cluster) && !request.claims_any).await;
        let mut configs = session.config();
        let config = first_config(&*session, &mut configs).await?;
        let machine = Machine::new(variant, RandomState::new().hash_one(()) as u32, config);
        let stop = server.stop.child_token();
        let behind = request.claims_any.then(|| session.caught_up());
        let mut stream =
            Stream { variant, only, same_way, requests, outgoing: None, machine, configs, behind, session, stop };
        stream.handle(of, &request)?;
        Ok(stream)
    })
}

struct Stream {
    variant: Variant,
    only: Option<ResourceType>,
    same_way: SameWay,
    requests: Deframer,
    outgoing: Option<Frames>,
    machine: Machine,
    configs: Configs,
    /// A returning proxy may know more than this replica. Until it cannot, it gets only what would otherwise expire.
    behind: Option<BoxFuture<'static, ()>>,
    session: Box<dyn Session>,
    stop: CancellationToken,
}

impl Conversation for Stream {
    async fn next_frame(&mut self) -> Result<Bytes, Status> {
        loop {
            if let Some(frame) = self.outgoing.as_mut().and_then(Iterator::next) {
                return Ok(frame);
            }
            self.outgoing = None;
            self.catch_up()?;
            let now = Instant::now();
            let next = if self.behind.is_some() { Machine::next_secrets } else { Machine::next_response };
            if let Some(response) = next(&mut self.machine, now.into_std()) {
                self.session.record(response.of, Event::Sent);
                self.outgoing = Some(Frames::new(self.variant, self.same_way.apply(response))?);
                continue;
            }
            if self.only.is_none_or(|of| of == ResourceType::Secret)
                && let Some(secrets) = self.machine.newly_held_secrets()
            {
                self.session.holds_secrets(secrets);
            }
            let holdings = self.machine.holdings();
            if !holdings.is_empty() {
                self.session.holds(holdings);
            }
            let deadline = self.machine.deadline(now.into_std()).map(Instant::from_std);
            tokio::select! {
                message = self.requests.next() => self.receive(message)?,
                changed = self.configs.changed() => {
                    changed.map_err(|_| stopping())?;
                    self.configs.mark_changed();
                }
                () = sleep_until(deadline.unwrap_or(now)), if deadline.is_some() => {}
                Some(()) = OptionFuture::from(self.behind.as_mut()) => self.behind = None,
                status = self.session.ended() => return Err(status),
                () = self.stop.cancelled() => return Err(stopping()),
            }
        }
    }
}

impl Stream {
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
        let (_, of, request) = decode(self.variant, self.only, &message?.ok_or_else(call::finished)?, false)?;
        self.handle(of, &request)
    }

    /// A request for a type that is not served goes unanswered: ending the stream would take the others with it.
    fn handle(&mut self, of: Option<ResourceType>, request: &Request) -> Result<(), Status> {
        let Some(of) = of else { return Ok(()) };
        if let Some(verdict) = self.machine.handle(of, request).map_err(|_| bulk::too_many_names())? {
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

fn read<M: Message + Default>(message: &[u8], is_first: bool, name_fields: &[u32]) -> Result<M, Status> {
    if is_first { bulk::decode_first(message, name_fields) } else { M::decode(message).map_err(malformed) }
}

fn decode(
    variant: Variant,
    only: Option<ResourceType>,
    message: &[u8],
    is_first: bool,
) -> Result<(Option<Node>, Option<ResourceType>, Request), Status> {
    let (node, type_url, request) = match variant {
        Variant::Sotw => {
            let wire: DiscoveryRequest = read(message, is_first, &SOTW_NAME_FIELDS)?;
            let error = wire.error_detail.map(|status| status.message);
            let (names, nonce, claims_any) = (wire.resource_names, wire.response_nonce, !wire.version_info.is_empty());
            let request = Request { names, nonce, error, claims_any, ..Request::default() };
            (wire.node, wire.type_url, request)
        }
        Variant::Delta => {
            let wire: DeltaDiscoveryRequest = read(message, is_first, &DELTA_NAME_FIELDS)?;
            let request = Request {
                claims_any: !wire.initial_resource_versions.is_empty(),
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
