//! REST-JSON polling: each poll is a SotW stream of one request.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use axum::{
    Json,
    body::to_bytes,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tonic::{Code, Status};
use ursa_envoy::{
    Holding, ProxyConfig, ResourceType, json,
    pb::{
        envoy::{
            config::core::v3::api_config_source::ApiType,
            service::discovery::v3::{DiscoveryRequest, DiscoveryResponse},
        },
        google::protobuf::Any,
    },
};

use super::{
    Server, bulk,
    call::{malformed, stopping},
    missing_node, requested_type,
    same_way::SameWay,
    stream::first_config,
    token,
};
use crate::{
    Event, Session,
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
    bulk::check_json(&body)?;
    let wire = serde_json::from_slice(&body).map_err(json::Error::from).and_then(|value| json::from_value(&value));
    let wire: DiscoveryRequest = wire.map_err(malformed)?;
    requested_type(&wire.type_url, Some(of))?;

    let node = wire.node.ok_or_else(missing_node)?;
    let (id, same_way) = (node.id.clone(), SameWay::of(&node, ApiType::Rest));
    let session = server.source.connect(token(&head.headers), node).await?;
    let request =
        Request { names: wire.resource_names, claims_any: !wire.version_info.is_empty(), ..Request::default() };
    let latest = async || {
        let config = first_config(&*session, &mut session.config()).await?;
        let mut machine = Machine::new(Variant::Sotw, 0, config.clone());
        machine.handle(of, &request).map_err(|_| bulk::too_many_names())?;
        let response = machine.next_response(Instant::now().into_std());
        let version = response.as_ref().map_or_else(|| version_text(0), |response| response.version());
        Ok::<_, Status>((config, response, version))
    };
    let (mut config, mut response, mut version) = latest().await?;
    // What it has may be from a replica that is ahead of this one. Secrets do not wait, as they would expire.
    let (question, is_news) = ((of, request.names.clone()), request.claims_any && version != wire.version_info);
    let is_repeat = |poller: &Poller| poller.held.offers.get(&question) == Some(&offer(&wire.version_info, &version));
    if of != ResourceType::Secret && is_news && !server.pollers.lock().get(&id).is_some_and(is_repeat) {
        tokio::select! { () = session.caught_up() => {}, status = session.ended() => return Err(status) }
        (config, response, version) = latest().await?;
    }

    let withholding = !config.does_without_withheld && config.withheld.iter().any(|(kind, _)| *kind == of);
    if of == ResourceType::Secret && version == wire.version_info {
        session.holds_secrets(&config.secrets);
    }
    let offered = offer(&wire.version_info, &version);
    let reply = if version == wire.version_info || (response.is_none() && withholding) {
        StatusCode::NOT_MODIFIED.into_response()
    } else {
        let response = response.map(|response| same_way.apply(response));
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
    let is_held = reply.status() == StatusCode::NOT_MODIFIED;
    stay_present(server, id, session, |held| {
        held.offers.insert(question.clone(), offered);
        held.note(question, is_held, &config);
    });
    Ok(reply)
}

pub(super) type Pollers = Arc<Mutex<HashMap<String, Poller>>>;

pub(super) struct Poller {
    lapses: Instant,
    /// That of its latest poll.
    _session: Box<dyn Session>,
    held: Held,
}

type Question = (ResourceType, Vec<String>);

#[derive(Default)]
struct Held {
    /// For each question that a node polls with, the last configuration whose answer it was seen to have.
    serials: BTreeMap<Question, u64>,
    /// And the last [`offer`], so that a node which keeps refusing it costs one read of the store.
    offers: BTreeMap<Question, u64>,
}

/// Stands for one version, given in answer to the claim of another.
fn offer(claimed: &str, given: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((claimed, given))
}

impl Held {
    fn note(&mut self, question: Question, is_held: bool, config: &ProxyConfig) {
        let serial = self.serials.entry(question).or_default();
        *serial = if is_held { config.serial } else { *serial };
        // It stops asking for what it no longer needs, and does not say so.
        self.serials
            .retain(|(of, names), _| names.iter().all(|name| name == "*" || config.resources(*of).get(name).is_some()));
        self.offers.retain(|question, _| self.serials.contains_key(question));
    }
}

/// Between polls the proxy stays online, and keeps its certificates.
fn stay_present(server: &Server, id: String, session: Box<dyn Session>, note: impl FnOnce(&mut Held)) {
    let (mut until, mut pollers) = (Instant::now() + server.settings.poll_presence, server.pollers.lock());
    let mut earlier = pollers.remove(&id);
    let mut held = earlier.as_mut().map(|earlier| std::mem::take(&mut earlier.held)).unwrap_or_default();
    note(&mut held);
    session.holds(held.serials.iter().map(|((of, _), serial)| Holding::whole(*of, *serial)).collect());
    pollers.insert(id.clone(), Poller { lapses: until, _session: session, held });
    drop(pollers);
    if earlier.is_some() {
        return;
    }
    let pollers = server.pollers.clone();
    tokio::spawn(server.stop.clone().run_until_cancelled_owned(async move {
        loop {
            sleep_until(until).await;
            let mut pollers = pollers.lock();
            match pollers.get(&id) {
                Some(poller) if poller.lapses > until => until = poller.lapses,
                _ => return drop(pollers.remove(&id)),
            }
        }
    }));
}
