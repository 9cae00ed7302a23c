//! Passes Kubernetes' probes on to the application, whose own ports take only mesh traffic.
//!
//! Each arrives as an HTTP request for `/PORT/PATH`, `/tcp/PORT` or `/grpc/PORT`. Anyone can send one, so the reply
//! tells the outcome and nothing more.

#[cfg(test)]
mod tests;

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use axum::{
    Router,
    extract::{ConnectInfo, connect_info::Connected},
    http::{HeaderMap, StatusCode, Uri, header},
    serve::IncomingStream,
};
use http_body_util::{BodyExt, Limited};
use prost::Message;
use reqwest::{Client, ClientBuilder, redirect::Policy};
use tokio::{
    net::{TcpListener, TcpSocket},
    time::timeout,
};
use ursa_net::tls::{self, Trust};

use crate::transparent::inbound_source;

const OPTION_PREFIX: &str = "x-kuma-probes-";
const MOST_REDIRECTS: usize = 10;
const LARGEST_GRPC_REPLY: usize = 4096;
const GRPC_PREFIX_BYTES: usize = 5;
const SERVING: i32 = 1;

/// The address that the prober dialled, which is the pod's, and so the application's too.
#[derive(Clone)]
struct Dialled(Option<SocketAddr>);

impl Connected<IncomingStream<'_, TcpListener>> for Dialled {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self(stream.io().local_addr().ok())
    }
}

pub async fn serve(listener: TcpListener) {
    _ = axum::serve(listener, Router::new().fallback(answer).into_make_service_with_connect_info::<Dialled>()).await;
}

async fn answer(
    ConnectInfo(Dialled(own)): ConnectInfo<Dialled>,
    uri: Uri,
    headers: HeaderMap,
) -> (StatusCode, &'static str) {
    let seconds: u16 = option(&headers, "timeout").and_then(|text| text.parse().ok()).unwrap_or(1);
    let outcome = async { timeout(Duration::from_secs(seconds.into()), probe(own, &uri, &headers)).await? }.await;
    match outcome.inspect_err(|error| tracing::debug!(%uri, "a probe failed: {error:#}")) {
        Ok(status) if (200..400).contains(&status.as_u16()) => (StatusCode::OK, "HEALTHY\n"),
        Ok(status) if status.as_u16() >= 400 => (status, "UNHEALTHY\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "UNHEALTHY\n"),
    }
}

async fn probe(own: Option<SocketAddr>, uri: &Uri, headers: &HeaderMap) -> Result<StatusCode> {
    let own = own.context("the connection has no address")?;
    let application = |port: &str| {
        let port = port.parse().ok().filter(|port| *port != own.port()).context("the path names no port to probe")?;
        anyhow::Ok(SocketAddr::new(own.ip().to_canonical(), port))
    };
    let path = uri.path().trim_start_matches('/');
    match path.split_once('/').unwrap_or((path, "")) {
        ("tcp", port) => tcp(application(port)?).await.map(|()| StatusCode::OK),
        ("grpc", port) => grpc(application(port)?, option(headers, "grpc-service")).await.map(|()| StatusCode::OK),
        (port, path) => {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            http(application(port)?, &format!("/{path}{query}"), headers).await
        }
    }
}

fn option<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(format!("{OPTION_PREFIX}{name}"))?.to_str().ok()
}

async fn tcp(application: SocketAddr) -> Result<()> {
    let socket = if application.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(source) = inbound_source(application.ip()) {
        socket.bind((source, 0).into())?;
    }
    socket.connect(application).await?;
    Ok(())
}

/// As the kubelet does it: certificates are not checked, and only redirects to the same host are followed.
async fn http(application: SocketAddr, path: &str, given: &HeaderMap) -> Result<StatusCode> {
    let secure = option(given, "scheme").is_some_and(|scheme| scheme.eq_ignore_ascii_case("https"));
    let own = [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::UPGRADE];
    let passed = given.iter().filter(|(name, _)| !name.as_str().starts_with(OPTION_PREFIX) && !own.contains(name));
    let mut headers: HeaderMap = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
    headers.extend(given.get(format!("{OPTION_PREFIX}host")).map(|host| (header::HOST, host.clone())));

    let redirects = Policy::custom(|attempt| match attempt.previous() {
        earlier if earlier.len() > MOST_REDIRECTS => attempt.error("too many redirects"),
        [first, ..] if first.host() == attempt.url().host() => attempt.follow(),
        _ => attempt.stop(),
    });
    let client = client(application.ip())?.http1_only().redirect(redirects).build()?;
    let url = format!("{}://{application}{path}", if secure { "https" } else { "http" });
    Ok(client.get(url).headers(headers).send().await?.status())
}

/// Both messages of `grpc.health.v1.Health/Check` have one field, as protobuf's wrappers of plain values do.
async fn grpc(application: SocketAddr, service: Option<&str>) -> Result<()> {
    let question = service.unwrap_or_default().to_owned().encode_to_vec();
    let frame = [&[0], &u32::try_from(question.len())?.to_be_bytes()[..], &question].concat();
    let client = client(application.ip())?.http2_prior_knowledge().redirect(Policy::none()).build()?;
    let request = client.post(format!("http://{application}/grpc.health.v1.Health/Check")).body(frame);
    let reply = request.header(header::CONTENT_TYPE, "application/grpc").header(header::TE, "trailers").send().await?;

    let body = Limited::new(reqwest::Body::from(reply), LARGEST_GRPC_REPLY).collect().await;
    let body = body.map_err(|error| anyhow!(error))?.to_bytes();
    let status = i32::decode(body.get(GRPC_PREFIX_BYTES..).context("the health check was refused")?)?;
    ensure!(status == SERVING, "it is not serving");
    Ok(())
}

fn client(application: IpAddr) -> Result<ClientBuilder> {
    let client = Client::builder().no_proxy().tls_backend_preconfigured(tls::client_config(&Trust::SkipVerify, None)?);
    Ok(client.local_address(inbound_source(application)))
}
