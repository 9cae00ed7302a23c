//! An xDS client, for speaking to the zone beside Envoy or in its place.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use axum::http::{HeaderValue, header::AUTHORIZATION, uri::PathAndQuery};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use tokio::{sync::mpsc, time::Instant};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming, client::Grpc, transport::Channel};
use tonic_prost::ProstCodec;
use ursa_envoy::{
    ResourceType, json,
    pb::envoy::{
        config::core::v3::Node,
        service::discovery::v3::{DiscoveryRequest, DiscoveryResponse},
    },
};
use ursa_net::tls::{self, Trust};

use crate::settings::{Settings, read_text};

pub const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// A connection to the zone that puts the proxy's token on each request. Cloning it is cheap.
#[derive(Clone)]
pub struct Zone {
    pub channel: Channel,
    node: Arc<Node>,
    token: String,
    token_path: Option<PathBuf>,
    longest_pause: Duration,
}

impl Zone {
    /// The node, and the CA to trust, are those that Envoy would have had.
    pub async fn reach(settings: &Settings, bootstrap: &Value) -> Result<Self> {
        let ca = bootstrap.pointer("/staticResources/secrets/0/validationContext/trustedCa/inlineBytes");
        let ca = STANDARD.decode(ca.and_then(Value::as_str).context("the bootstrap names no CA")?)?;
        let (url, tls) = (&settings.control_plane.url, Arc::new(tls::client_config(&Trust::Roots(ca), None)?));
        let channel = ursa_net::dial(url.host_str().unwrap_or_default(), url.port().unwrap_or(443), Some(tls)).await;
        Ok(Self {
            channel: channel.with_context(|| format!("cannot reach {url}"))?,
            node: Arc::new(json::from_value(&bootstrap["node"]).context("the bootstrap has no node")?),
            token: settings.token.clone(),
            token_path: settings.token_path.clone(),
            longest_pause: settings.control_plane.retry_backoff,
        })
    }

    /// A token's file is read each time, so that it can be replaced.
    pub fn authorize(&self, headers: &mut axum::http::HeaderMap) {
        let fresh = self.token_path.as_ref().and_then(|path| read_text(path.to_str()?).ok());
        let token = fresh.as_deref().unwrap_or(&self.token).trim();
        headers.extend(HeaderValue::from_str(&format!("Bearer {token}")).map(|value| (AUTHORIZATION, value)));
    }

    /// An aggregated stream.
    pub async fn open(&self) -> Result<Stream, Status> {
        self.open_method("/envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources").await
    }

    /// A stream of routes alone. A Kuma zone does not implement it.
    pub async fn open_routes(&self) -> Result<Stream, Status> {
        self.open_method("/envoy.service.route.v3.RouteDiscoveryService/StreamRoutes").await
    }

    async fn open_method(&self, method: &'static str) -> Result<Stream, Status> {
        let ((requests, outgoing), mut headers) = (mpsc::unbounded_channel(), axum::http::HeaderMap::new());
        let mut request = tonic::Request::new(UnboundedReceiverStream::new(outgoing));
        self.authorize(&mut headers);
        *request.metadata_mut() = tonic::metadata::MetadataMap::from_headers(headers);
        let mut client = Grpc::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        let responses = client.streaming(request, PathAndQuery::from_static(method), ProstCodec::default()).await?;
        Ok(Stream { requests, responses: responses.into_inner(), node: Some(Node::clone(&self.node)), claim: "" })
    }

    /// Runs `follow` on one stream after another, until the zone refuses the proxy or something else goes wrong.
    pub async fn keep_following(&self, mut follow: impl AsyncFnMut(Stream) -> Result<()>) -> Result<()> {
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            let Err(error) = async { follow(self.open().await?).await }.await else { return Ok(()) };
            match error.downcast_ref::<Status>().map(Status::code) {
                None | Some(Code::Unauthenticated | Code::PermissionDenied | Code::InvalidArgument) => {
                    return Err(plainly(error));
                }
                Some(_) => tracing::warn!("{}; the files stay as they are, and it will be asked again", plainly(error)),
            }
            pause = if started.elapsed() > self.longest_pause { FIRST_PAUSE } else { pause * 2 };
            pause = pause.min(self.longest_pause).max(FIRST_PAUSE);
            tokio::time::sleep(pause).await;
        }
    }
}

pub fn plainly(error: anyhow::Error) -> anyhow::Error {
    error
        .downcast::<Status>()
        .map_or_else(|other| other, |status| anyhow!("the zone ended the stream: {}", status.message()))
}

/// A state-of-the-world stream.
pub struct Stream {
    requests: mpsc::UnboundedSender<DiscoveryRequest>,
    responses: Streaming<DiscoveryResponse>,
    /// Until it has been sent.
    node: Option<Node>,
    /// The version in its first request.
    claim: &'static str,
}

impl Stream {
    /// Says that the client has configuration already, so that the zone sends none that is older.
    pub fn resume(&mut self) {
        self.claim = "earlier";
    }

    /// Subscribes to exactly `names`, and accepts the response that had `nonce`.
    pub fn ask(&mut self, of: ResourceType, names: Vec<String>, nonce: &str) {
        let (node, type_url, response_nonce) = (self.node.take(), of.type_url().into(), nonce.into());
        // A stream that has ended says why when it is read.
        _ = self.requests.send(DiscoveryRequest {
            node,
            type_url,
            version_info: std::mem::take(&mut self.claim).into(),
            resource_names: names,
            response_nonce,
            ..Default::default()
        });
    }

    pub async fn next(&mut self) -> Result<DiscoveryResponse, Status> {
        self.responses.message().await?.ok_or_else(|| Status::unavailable("it gave no reason"))
    }
}
