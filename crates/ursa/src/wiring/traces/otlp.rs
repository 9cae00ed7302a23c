//! Sends spans to an OpenTelemetry collector over gRPC. The messages have the fields of its protocol that are used.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use prost::Message;
use reqwest::Url;
use tokio::{sync::mpsc, time::timeout};
use tonic::{Request, client::Grpc, codegen::http::uri::PathAndQuery, transport::Channel};
use tonic_prost::ProstCodec;
use ursa_net::tls::{self, ClientConfig, Trust};
use ursa_observe::{metrics::METRICS, spans};

const METHOD: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const DEFAULT_PORT: u16 = 4317;
const SPANS_AT_ONCE: usize = 512;
const SENT_WITHIN: Duration = Duration::from_secs(10);
const KIND_INTERNAL: i32 = 1;
const STATUS_ERROR: i32 = 2;

pub struct Exporter {
    host: String,
    port: u16,
    tls: Option<Arc<ClientConfig>>,
    source: Resource,
    channel: Option<Channel>,
}

impl Exporter {
    pub fn new(endpoint: &str, ca_file: Option<&Path>, source: Vec<(&'static str, String)>) -> Result<Self> {
        let (scheme, address) = endpoint.split_once("://").unwrap_or(("http", endpoint));
        // A scheme of its own keeps ports 80 and 443 from being dropped as defaults.
        let url = Url::parse(&format!("otlp://{address}")).ok();
        let url = url.filter(|url| ["http", "https"].contains(&scheme) && ["", "/"].contains(&url.path()));
        let (host, port) = url.and_then(|url| Some((url.host_str()?.to_owned(), url.port()))).context(
            "URSA_TRACING_OPENTELEMETRY_ENDPOINT must be a collector's gRPC address: HOST:PORT or https://HOST:PORT",
        )?;
        let tls = (scheme == "https").then(|| tls::client_config(&Trust::new(ca_file, false)?, None)).transpose()?;
        let (port, source) = (port.unwrap_or(DEFAULT_PORT), Resource { attributes: attributes(source) });
        Ok(Self { host, port, tls: tls.map(Arc::new), source, channel: None })
    }

    /// A collector that is away loses its spans, and holds nothing up.
    pub async fn run(mut self, mut queue: mpsc::Receiver<spans::Span>) {
        let (mut batch, mut is_failing) = (Vec::new(), false);
        while queue.recv_many(&mut batch, SPANS_AT_ONCE).await > 0 {
            let spans: Vec<Span> = batch.drain(..).map(Span::from).collect();
            let count = spans.len() as u64;
            let sent = timeout(SENT_WITHIN, self.send(spans)).await.context("it did not answer").flatten();
            if let Err(error) = &sent {
                METRICS.spans_dropped.inc_by(count);
                if !is_failing {
                    tracing::warn!(collector = self.host, error = %error.root_cause(), "cannot export spans");
                }
            }
            is_failing = sent.is_err();
        }
    }

    async fn send(&mut self, spans: Vec<Span>) -> Result<()> {
        let channel = match &self.channel {
            Some(channel) => channel,
            None => self.channel.insert(ursa_net::dial(&self.host, self.port, self.tls.clone()).await?),
        };
        let mut client = Grpc::new(channel.clone());
        let all = ResourceSpans { resource: Some(self.source.clone()), scope_spans: vec![ScopeSpans { spans }] };
        let request = Request::new(ExportRequest { resource_spans: vec![all] });
        client.ready().await?;
        client.unary::<_, (), _>(request, PathAndQuery::from_static(METHOD), ProstCodec::default()).await?;
        Ok(())
    }
}

impl From<spans::Span> for Span {
    fn from(span: spans::Span) -> Self {
        let nanos =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        Self {
            trace_id: span.trace.into_bytes().into(),
            span_id: span.id.into(),
            parent_span_id: span.parent.map(Vec::from).unwrap_or_default(),
            name: span.name.into(),
            kind: KIND_INTERNAL,
            start_time_unix_nano: nanos(span.start),
            end_time_unix_nano: nanos(span.end),
            attributes: attributes(span.attributes),
            status: span.failure.map(|message| Status { message, code: STATUS_ERROR }),
        }
    }
}

fn attributes(pairs: Vec<(&'static str, String)>) -> Vec<KeyValue> {
    let pair =
        |(key, text): (&str, _)| KeyValue { key: key.into(), value: Some(AnyValue { string_value: Some(text) }) };
    pairs.into_iter().map(pair).collect()
}

#[derive(Message)]
struct ExportRequest {
    #[prost(message, repeated, tag = 1)]
    resource_spans: Vec<ResourceSpans>,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, optional, tag = 1)]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = 2)]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Clone, Message)]
struct Resource {
    #[prost(message, repeated, tag = 1)]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, repeated, tag = 2)]
    spans: Vec<Span>,
}

#[derive(Message)]
struct Span {
    #[prost(bytes, tag = 1)]
    trace_id: Vec<u8>,
    #[prost(bytes, tag = 2)]
    span_id: Vec<u8>,
    #[prost(bytes, tag = 4)]
    parent_span_id: Vec<u8>,
    #[prost(string, tag = 5)]
    name: String,
    #[prost(int32, tag = 6)]
    kind: i32,
    #[prost(fixed64, tag = 7)]
    start_time_unix_nano: u64,
    #[prost(fixed64, tag = 8)]
    end_time_unix_nano: u64,
    #[prost(message, repeated, tag = 9)]
    attributes: Vec<KeyValue>,
    #[prost(message, optional, tag = 15)]
    status: Option<Status>,
}

#[derive(Message)]
struct Status {
    #[prost(string, tag = 2)]
    message: String,
    #[prost(int32, tag = 3)]
    code: i32,
}

#[derive(Clone, Message)]
struct KeyValue {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(message, optional, tag = 2)]
    value: Option<AnyValue>,
}

#[derive(Clone, Message)]
struct AnyValue {
    #[prost(string, optional, tag = 1)]
    string_value: Option<String>,
}

#[test]
fn an_endpoint_is_a_host_with_or_without_a_scheme_and_a_port() {
    let read = |endpoint| Exporter::new(endpoint, None, vec![]).ok().map(|it| format!("{}:{}", it.host, it.port));
    for (endpoint, expected) in [
        ("collector:80", Some("collector:80")),
        ("http://collector/", Some("collector:4317")),
        ("[::1]:9", Some("[::1]:9")),
        ("http://collector:4318/v1/traces", None),
        ("ftp://collector", None),
        ("collector:port", None),
    ] {
        assert_eq!(read(endpoint).as_deref(), expected, "{endpoint}");
    }
}
