use std::{io::Write, time::Duration};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use http_body_util::{BodyExt, Limited};
use reqwest::{
    Client, ClientBuilder, Url,
    header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, TE},
};
use ursa_net::tls::{self, Identity, Trust};

use super::{super::Complaint, Destination, GRPC, Signal};

const LARGEST_REPLY_BYTES: usize = 1 << 20;

/// Sends one signal to one collector.
pub struct Exporter {
    pub signal: Signal,
    client: Client,
    url: Url,
    grpc: bool,
    gzip: bool,
    complaint: Complaint,
}

impl Exporter {
    pub fn new(destination: Destination) -> Result<Self> {
        let Destination { signal, url, grpc, gzip, timeout, headers, ca, client } = destination;
        let headers =
            headers.into_iter().map(|(name, value)| Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?)));
        let headers =
            headers.collect::<Option<HeaderMap>>().context("one of the OTLP headers cannot be sent over HTTP")?;
        let mut builder = builder(grpc, timeout).default_headers(headers);
        builder = if url.scheme() == "https" {
            let identity = client.map(|(certificate, key)| Identity::from_files(&certificate, &key)).transpose()?;
            let mut config = tls::client_config(&Trust::new(ca.as_deref(), false)?, identity.as_ref())?;
            config.alpn_protocols = vec![if grpc { "h2" } else { "http/1.1" }.into()];
            builder.tls_backend_preconfigured(config)
        } else {
            builder.tls_certs_only([])
        };
        Ok(Self { signal, client: builder.build()?, url, grpc, gzip, complaint: Complaint::default() })
    }

    /// For metrics that Envoy takes on a socket and passes on.
    pub fn through_envoy(socket: &str) -> Result<Self> {
        let client = builder(true, Duration::from_secs(10)).tls_certs_only([]).unix_socket(socket).build()?;
        let (signal, complaint) = (Signal::Metrics, Complaint::default());
        let url = format!("http://localhost{}", signal.grpc_method()).parse()?;
        Ok(Self { signal, client, url, grpc: true, gzip: false, complaint })
    }

    /// Returns whether the collector took the encoded request.
    pub async fn send(&self, request: &[u8]) -> bool {
        let outcome = self.post(request).await;
        self.complaint.unless_ok(format_args!("export {}", self.signal.name()), outcome).is_some()
    }

    async fn post(&self, message: &[u8]) -> Result<()> {
        let (mut request, mut body) = (self.client.post(self.url.clone()), message.to_vec());
        if self.gzip {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(message)?;
            body = encoder.finish()?;
            request = request.header(if self.grpc { "grpc-encoding" } else { CONTENT_ENCODING.as_str() }, "gzip");
        }
        if !self.grpc {
            request.header(CONTENT_TYPE, "application/x-protobuf").body(body).send().await?.error_for_status()?;
            return Ok(());
        }
        let frame = [&[u8::from(self.gzip)][..], &u32::try_from(body.len())?.to_be_bytes(), &body].concat();
        let request = request.header(CONTENT_TYPE, GRPC).header(TE, "trailers").body(frame);
        let reply = request.send().await?.error_for_status()?;
        // A call that fails at once has its status among the headers.
        let mut outcome = reply.headers().clone();
        let rest = Limited::new(reqwest::Body::from(reply), LARGEST_REPLY_BYTES).collect().await;
        outcome.extend(rest.map_err(|error| anyhow::anyhow!(error))?.trailers().cloned().unwrap_or_default());
        let [status, message] = ["grpc-status", "grpc-message"]
            .map(|name| outcome.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default());
        ensure!(status == "0", "gRPC status {status}: {message}");
        Ok(())
    }
}

fn builder(grpc: bool, timeout: Duration) -> ClientBuilder {
    let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(timeout);
    if grpc { builder.http2_prior_knowledge() } else { builder }
}
