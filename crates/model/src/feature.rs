//! What a proxy announces to its zone.

pub const BIND_OUTBOUNDS: &str = "feature-bind-outbounds";
/// Added to a zone proxy's bootstrap. One that Kuma started has no matcher, and getting one would drain its connections.
pub const CHAIN_MATCHER: &str = "feature-filter-chain-matcher";
pub const EMBEDDED_DNS: &str = "feature-embedded-dns";
/// The proxy runs Envoy 1.38 or later.
pub const ENVOY_1_38: &str = "feature-envoy-1.38";
/// The program that runs Envoy gets its own settings from the zone, and not through Envoy.
pub const LAUNCHER_STREAM: &str = "feature-launcher-stream";
/// The proxy is a gRPC client, not an Envoy.
pub const PROXYLESS: &str = "feature-proxyless-grpc";
pub const READINESS_SOCKET: &str = "feature-readiness-unix-socket";
pub const REUSE_PORT: &str = "feature-reuse-port";
pub const SPIRE: &str = "feature-spire";
pub const STRICT_INBOUND_PORTS: &str = "feature-strict-inbound-ports";
pub const TELEMETRY_RELAY: &str = "feature-otel-via-kuma-dp";
pub const UNIFIED_NAMES: &str = "feature-unified-resource-naming";

/// A proxy's own choice of xDS variant. With neither, the zone's settings decide.
pub const DELTA: &str = "feature-delta-grpc";
pub const SOTW: &str = "feature-sotw-grpc";

/// A proxy's choice of a transport other than ADS.
pub const XDS_REST: &str = "feature-xds-rest";
pub const XDS_SEPARATE: &str = "feature-xds-separate";
