//! The gRPC services and REST polling.
//!
//! tonic's codec copies each message into a buffer per stream and keeps it grown, which costs as much memory per
//! proxy as its configuration. So streams are framed here, over plain HTTP bodies.

mod bulk;
mod call;
mod deframe;
mod frames;
mod health;
mod poll;
mod same_way;
mod stream;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::Request, routing::post};
use http::{HeaderMap, header::AUTHORIZATION};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use ursa_envoy::ResourceType;

use crate::{Source, machine::Variant};

#[derive(Clone, Debug)]
pub struct Settings {
    pub max_request_bytes: usize,
    /// How long a stream may stay open without saying who it is.
    pub first_request_timeout: Duration,
    /// How long a polling proxy counts as connected after a poll.
    pub poll_presence: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_request_bytes: 8 << 20,
            first_request_timeout: Duration::from_secs(30),
            poll_presence: Duration::from_secs(60),
        }
    }
}

struct Server {
    source: Arc<dyn Source>,
    settings: Settings,
    stop: CancellationToken,
    pollers: poll::Pollers,
}

/// Every xDS route. Streams end with `UNAVAILABLE` when `stop` is cancelled.
pub fn router(source: Arc<dyn Source>, settings: Settings, stop: CancellationToken) -> Router {
    let server = Arc::new(Server { source, settings, stop, pollers: poll::Pollers::default() });
    let mut router = Router::new().without_v07_checks();
    let refuse_v2 = post(async || v2_refusal().into_http::<axum::body::Body>());
    for only in ResourceType::ALL.map(Some).into_iter().chain([None]) {
        let (package, service, v2_package, plural) = match only.map(noun) {
            Some(noun) => {
                let v2_package = if noun == "Secret" { "service.discovery" } else { "api" };
                (noun.to_lowercase(), noun, v2_package, format!("{noun}s"))
            }
            None => ("discovery".into(), "Aggregated", "service.discovery", "AggregatedResources".into()),
        };
        for (verb, variant) in [("Stream", Variant::Sotw), ("Delta", Variant::Delta)] {
            let server = server.clone();
            let method = format!("{service}DiscoveryService/{verb}{plural}");
            let open = post(async move |request: Request| stream::open(server, variant, only, request));
            router = router
                .route(&format!("/envoy.service.{package}.v3.{method}"), open)
                .route(&format!("/envoy.{v2_package}.v2.{method}"), refuse_v2.clone());
        }
        if let Some(of) = only {
            let server = server.clone();
            let answer = post(async move |request: Request| poll::answer(&server, of, request).await);
            router = router
                .route(&format!("/v3/discovery:{package}s"), answer)
                .route(&format!("/v2/discovery:{package}s"), post(async || poll::refusal(&v2_refusal())));
        }
    }
    router.route("/envoy.service.discovery.v2.HealthDiscoveryService/StreamHealthCheck", refuse_v2).route(
        "/envoy.service.health.v3.HealthDiscoveryService/StreamHealthCheck",
        post(async move |request: Request| health::open(server, request)),
    )
}

fn noun(of: ResourceType) -> &'static str {
    match of {
        ResourceType::Cluster => "Cluster",
        ResourceType::Endpoints => "Endpoint",
        ResourceType::Listener => "Listener",
        ResourceType::Route => "Route",
        ResourceType::Secret => "Secret",
    }
}

fn v2_refusal() -> Status {
    Status::invalid_argument("xDS v2 is not served: set transport_api_version and resource_api_version to V3")
}

/// Envoy sends the bare token, and gRPC clients put `Bearer` before it.
fn token(headers: &HeaderMap) -> &str {
    let value = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or(value, |(_, rest)| rest)
        .trim()
}

/// The type that a request is about, or `None` for one that is not served.
fn requested_type(type_url: &str, only: Option<ResourceType>) -> Result<Option<ResourceType>, Status> {
    if type_url.starts_with("type.googleapis.com/envoy.api.v2.") {
        return Err(v2_refusal());
    }
    match (only, ResourceType::from_type_url(type_url)) {
        (Some(only), found) if found == Some(only) || type_url.is_empty() => Ok(Some(only)),
        (Some(only), _) => Err(Status::invalid_argument(format!("this service serves only {}", only.type_url()))),
        (None, _) if type_url.is_empty() => Err(Status::invalid_argument("an aggregated request needs a type_url")),
        (None, found) => Ok(found),
    }
}

fn missing_node() -> Status {
    Status::invalid_argument("the first request must carry the node")
}
