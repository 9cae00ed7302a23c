//! The text of a log line: the default formats, and the commands that the control plane fills in.

use ursa_envoy::{Hole, stamped};
use ursa_translate::policy::Context;

use crate::format;

/// Log parsers rely on these two, so they are the lines that Kuma writes.
pub(super) const HTTP: &str = "[%START_TIME%] %KUMA_MESH% \
    \"%REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH)% %PROTOCOL%\" %RESPONSE_CODE% %RESPONSE_FLAGS% \
    %BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% \"%REQ(X-FORWARDED-FOR)%\" \
    \"%REQ(USER-AGENT)%\" \"%REQ(X-B3-TRACEID?X-DATADOG-TRACEID)%\" \"%REQ(X-REQUEST-ID)%\" \"%REQ(:AUTHORITY)%\" \
    \"%KUMA_SOURCE_SERVICE%\" \"%KUMA_DESTINATION_SERVICE%\" \"%KUMA_SOURCE_ADDRESS_WITHOUT_PORT%\" \
    \"%UPSTREAM_HOST%\"";
pub(super) const TCP: &str = "[%START_TIME%] %RESPONSE_FLAGS% %KUMA_MESH% \
    %KUMA_SOURCE_ADDRESS_WITHOUT_PORT%(%KUMA_SOURCE_SERVICE%)->%UPSTREAM_HOST%(%KUMA_DESTINATION_SERVICE%) \
    took %DURATION%ms, sent %BYTES_SENT% bytes, received: %BYTES_RECEIVED% bytes";

pub(super) const OWN: [&str; 8] = [
    "KUMA_MESH",
    "KUMA_ZONE",
    "KUMA_WORKLOAD",
    "KUMA_TRAFFIC_DIRECTION",
    "KUMA_SOURCE_SERVICE",
    "KUMA_SOURCE_ADDRESS",
    "KUMA_SOURCE_ADDRESS_WITHOUT_PORT",
    "KUMA_DESTINATION_SERVICE",
];

/// The traffic that a line is about.
#[derive(Clone, Copy)]
pub(super) enum Traffic<'a> {
    To(&'a str),
    /// For a service, or with `None` for whichever the proxy stands for.
    Received(Option<&'a str>),
    /// Passing through a zone proxy.
    Relayed,
}

pub(super) fn fill(cx: &Context<'_>, traffic: Traffic<'_>, text: &str) -> String {
    const UNKNOWN: &str = "unknown";
    let itself = || stamped(Hole::Service);
    let (direction, source, destination) = match traffic {
        Traffic::To(service) => ("OUTBOUND", itself(), service.into()),
        Traffic::Received(service) => ("INBOUND", UNKNOWN.into(), service.map_or_else(itself, Into::into)),
        Traffic::Relayed => ("UNSPECIFIED", UNKNOWN.into(), UNKNOWN.into()),
    };
    // In the order of `OWN`.
    let values = [
        cx.scope.mesh.name.to_string(),
        cx.installation.zone.to_string(),
        if cx.scope.traits.has_workload { stamped(Hole::Workload) } else { String::new() },
        direction.into(),
        source,
        stamped(format_args!("{}:0", Hole::Address)),
        stamped(Hole::Address),
        destination,
    ];
    format::lower(text, |name| OWN.iter().zip(&values).find(|(own, _)| **own == name).map(|(_, value)| value.clone()))
}
