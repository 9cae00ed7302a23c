//! The port that proxies dial: bootstrap and xDS.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, StatusCode, Uri, header, uri::Authority},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::post,
};
use futures::{future::BoxFuture, stream::BoxStream};
use http_body_util::BodyExt;
use tokio::sync::watch;
use tonic::{Code, Status};
use ursa_control::{
    bootstrap::{self, Bootstrap},
    driver::Driver,
    proxies::{self, Authentication, Connection, Proxies, Reader, Role, TokenReview},
};
use ursa_envoy::{
    Holding, ProxyConfig, ResourceSet, ResourceType,
    pb::envoy::{
        config::core::v3::Node,
        service::health::v3::{EndpointHealthResponse, HealthCheckSpecifier},
    },
};
use ursa_net::Line;
use ursa_xds::{Event, Session, Source};

use super::{Core, certificate};
use crate::settings::{ProxyAuth, Settings, ZoneProxyAuth};

pub fn serve(core: &Core, driver: Driver) -> Result<()> {
    let Core { settings, store, tasks, cluster, .. } = core;
    let identity = certificate::for_port(settings, &settings.dp_server_cert_file, &settings.dp_server_key_file)?;
    let reviews = super::kubernetes::token_reviews(settings, cluster.as_ref());
    let bootstrap_settings = bootstrap::Settings {
        authentication: authentication(settings),
        delta_by_default: settings.delta_xds,
        probes: settings.hds_enabled,
        certificate: identity.clone(),
        xds_host: settings.xds_host.clone(),
        xds_port: if settings.xds_port == 0 { settings.dp_server_port } else { settings.xds_port },
        xds_connect_timeout: settings.xds_connect_timeout,
        // Kubernetes replaces a service account's token before it expires.
        reloadable_tokens: settings.reloadable_tokens || !reviews.is_empty(),
        admin_address: settings.envoy_admin_address.clone(),
        admin_port: settings.envoy_admin_port.into(),
        admin_unix_socket: settings.envoy_admin_unix_socket,
    };
    let bootstrap = Bootstrap::new(store.clone(), bootstrap_settings).context("cannot serve bootstraps")?;
    let body_limit = DefaultBodyLimit::max(ursa_xds::Settings::default().max_request_bytes);
    let router = Router::new()
        .without_v07_checks()
        .route("/bootstrap", post(answer_bootstrap).layer(body_limit))
        .with_state(Arc::new(bootstrap))
        .merge(xds(core, driver, reviews).layer(from_fn(hang_up_if_unavailable)));
    tasks.serve("bootstrap and xDS", "", settings.dp_server_port, Some(&identity), router)
}

/// Starts looking after proxies, and returns the xDS routes.
pub fn xds(
    Core { settings, store, admission, tasks, .. }: &Core,
    driver: Driver,
    reviews: Vec<(Role, TokenReview)>,
) -> Router {
    let proxy_settings = proxies::Settings {
        zone: settings.zone_name.as_str().into(),
        authentication: authentication(settings),
        deregistration_delay: settings.deregistration_delay,
        insight_flush_interval: settings.status_flush_interval,
        probes: proxies::ProbeSettings {
            report_interval: settings.hds_interval,
            interval: settings.probe_interval,
            timeout: settings.probe_timeout,
            healthy_threshold: settings.probe_healthy_threshold.into(),
            unhealthy_threshold: settings.probe_unhealthy_threshold.into(),
        },
        capacity: proxies::Capacity { connected: settings.max_proxies, waiting: settings.max_waiting_proxies },
        rebalance_delay: settings.rebalance_delay.to_std(),
    };
    let proxies = Proxies::new(store.clone(), admission.clone(), driver, proxy_settings, reviews);
    tasks.finish_on_stop(proxies.clone().run(tasks.stop.clone()));
    ursa_xds::router(Arc::new(Admitted(proxies)), ursa_xds::Settings::default(), tasks.stop.clone())
}

fn authentication(settings: &Settings) -> Authentication {
    Authentication {
        dataplanes: settings.proxy_auth != Some(ProxyAuth::None),
        zone_proxies: settings.zone_proxy_auth != Some(ZoneProxyAuth::None),
        services: settings.tokens_list_services,
    }
}

/// Envoy retries on the connection that it has, and only a new one can reach another replica.
async fn hang_up_if_unavailable(request: Request, next: Next) -> Response {
    let Some(line) = request.extensions().get::<Line>().cloned() else { return next.run(request).await };
    let response = next.run(request).await;
    if response.status() == StatusCode::SERVICE_UNAVAILABLE {
        line.hang_up();
    }
    if response.headers().get(header::CONTENT_TYPE).is_none_or(|it| it != "application/grpc") {
        return response;
    }
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            if frame.trailers_ref().and_then(Status::from_header_map).is_some_and(|it| it.code() == Code::Unavailable) {
                line.hang_up();
            }
            frame
        }))
    })
}

async fn answer_bootstrap(
    State(bootstrap): State<Arc<Bootstrap>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    use bootstrap::Error;
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let authority = uri.authority().cloned().or_else(|| text(header::HOST).parse().ok());
    let error = match bootstrap.answer(authority.as_ref().map_or("", Authority::host), &body) {
        Ok(reply) if text(header::ACCEPT).contains("application/json") => return Json(reply.to_json()).into_response(),
        Ok(reply) => return ([(header::CONTENT_TYPE, "text/x-yaml")], reply.yaml).into_response(),
        Err(error) => error,
    };
    let reason = error.to_string();
    match error {
        // Launchers take only an empty body to mean that the resource may yet appear.
        Error::NotFound(_) => StatusCode::NOT_FOUND.into_response(),
        Error::NoMesh(_) => (StatusCode::UNPROCESSABLE_ENTITY, [(header::RETRY_AFTER, "1")], reason).into_response(),
        Error::NoToken | Error::InvalidResource(_) => (StatusCode::UNPROCESSABLE_ENTITY, reason).into_response(),
        Error::Malformed(_) | Error::WrongHost { .. } | Error::NotACa(_) => {
            (StatusCode::BAD_REQUEST, reason).into_response()
        }
        Error::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, reason).into_response(),
    }
}

/// Presents `control`'s proxies and their connections in the terms of `xds`.
struct Admitted<T>(T);

#[async_trait]
impl Source for Admitted<Proxies> {
    async fn connect(&self, token: &str, node: Node) -> Result<Box<dyn Session>, Status> {
        if Proxies::is_launcher(&node) {
            return Ok(Box::new(Admitted(self.0.connect_launcher(token, node).await.map_err(status)?)));
        }
        Ok(Box::new(Admitted(self.0.connect(token, node).await.map_err(status)?)))
    }
}

#[async_trait]
impl Session for Admitted<Connection> {
    fn config(&self) -> watch::Receiver<Option<Arc<ProxyConfig>>> {
        self.0.config()
    }

    fn caught_up(&self) -> BoxFuture<'static, ()> {
        Box::pin(self.0.caught_up())
    }

    fn record(&self, of: ResourceType, event: Event<'_>) {
        match event {
            Event::Sent => self.0.sent(of),
            Event::Accepted => self.0.accepted(of),
            Event::Rejected(reason) => self.0.rejected(of, reason),
        }
    }

    async fn introduced(&self, is_empty: bool) {
        self.0.introduced(is_empty).await;
    }

    fn holds(&self, holdings: Vec<Holding>) {
        self.0.holds(holdings);
    }

    fn holds_secrets(&self, secrets: &ResourceSet) {
        self.0.holds_secrets(secrets);
    }

    fn health_checks(&self) -> BoxStream<'static, HealthCheckSpecifier> {
        self.0.health_checks()
    }

    async fn report_health(&self, report: EndpointHealthResponse) {
        self.0.report_health(report).await;
    }

    async fn ended(&self) -> Status {
        status(self.0.dismissed().await)
    }
}

#[async_trait]
impl Session for Admitted<Reader> {
    fn config(&self) -> watch::Receiver<Option<Arc<ProxyConfig>>> {
        self.0.config()
    }

    fn caught_up(&self) -> BoxFuture<'static, ()> {
        Box::pin(self.0.caught_up())
    }

    fn record(&self, _: ResourceType, _: Event<'_>) {}

    fn health_checks(&self) -> BoxStream<'static, HealthCheckSpecifier> {
        Box::pin(futures::stream::pending())
    }

    async fn report_health(&self, _: EndpointHealthResponse) {}

    async fn ended(&self) -> Status {
        status(self.0.dismissed().await)
    }
}

fn status(error: proxies::Error) -> Status {
    use proxies::Error;
    let reason = error.to_string();
    match error {
        Error::Unauthenticated(_) => Status::unauthenticated(reason),
        Error::Forbidden(_) => Status::permission_denied(reason),
        Error::Invalid(_) => Status::invalid_argument(reason),
        Error::NotFound(_) => Status::not_found(reason),
        Error::Unavailable(_) => Status::unavailable(reason),
    }
}
