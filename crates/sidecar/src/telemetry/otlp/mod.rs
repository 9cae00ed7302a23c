//! OpenTelemetry's protocol, over gRPC and over HTTP. Envoy's logs and spans pass through without being decoded.

mod destination;
mod exporter;
mod metrics;

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, HeaderValue, Uri, header::CONTENT_TYPE},
    response::IntoResponse,
};
pub use destination::{Destination, Variables};
pub use exporter::Exporter;
use http_body_util::{BodyExt, Full};
pub use metrics::metrics_requests;
use tokio::net::UnixListener;

const GRPC: &str = "application/grpc";
/// A flag for compression, and the length.
const FRAME_HEADER_BYTES: usize = 5;
const LARGEST_REQUEST_BYTES: usize = 16 << 20;
const UNAVAILABLE: u16 = 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Logs,
    Metrics,
    Traces,
}

impl Signal {
    fn name(self) -> &'static str {
        match self {
            Self::Logs => "logs",
            Self::Metrics => "metrics",
            Self::Traces => "traces",
        }
    }

    fn grpc_method(self) -> &'static str {
        match self {
            Self::Logs => "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
            Self::Metrics => "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
            Self::Traces => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        }
    }
}

/// Takes Envoy's gRPC calls for one backend, and passes each to the exporter for its signal.
pub async fn relay(socket: UnixListener, exporters: Vec<Exporter>) {
    let router = Router::new().fallback(export).layer(DefaultBodyLimit::max(LARGEST_REQUEST_BYTES));
    // Envoy keeps its connection, and would otherwise go on reaching these exporters after the relay has stopped.
    let stop = tokio_util::sync::CancellationToken::new();
    let _closes_connections = stop.clone().drop_guard();
    let server =
        axum::serve(socket, router.with_state(Arc::new(exporters))).with_graceful_shutdown(stop.cancelled_owned());
    _ = tokio::spawn(server.into_future()).await;
}

async fn export(State(exporters): State<Arc<Vec<Exporter>>>, uri: Uri, frame: Bytes) -> impl IntoResponse {
    let exporter = exporters.iter().find(|exporter| exporter.signal.grpc_method() == uri.path());
    let sent = match exporter.zip(frame.get(FRAME_HEADER_BYTES..)) {
        Some((exporter, request)) => exporter.send(request).await,
        None => false,
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(if sent { 0 } else { UNAVAILABLE }));
    let empty_reply = Full::new(Bytes::from_static(&[0; FRAME_HEADER_BYTES]));
    ([(CONTENT_TYPE, GRPC)], Body::new(empty_reply.with_trailers(async { Some(Ok(trailers)) })))
}
