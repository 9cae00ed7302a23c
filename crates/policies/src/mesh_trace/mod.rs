mod apply;
#[cfg(test)]
mod tests;
mod validate;

use ursa_model::{
    Check, Descriptor, Flow, IntOrString, Key, Labels, PolicyShape, Spec, Str, TargetRef, choices, records,
};

use crate::telemetry::{BackendRef, Status};

records! {
    /// Makes proxies report a span for each HTTP request. Applications must pass the trace headers on.
    pub struct MeshTrace {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[always]
        pub default: Conf,
    }

    pub struct Conf {
        /// Where the spans go. An empty list turns tracing off.
        #[schemars(length(max = 1))]
        pub backends: Option<Vec<Backend>>,
        pub sampling: Option<Sampling>,
        /// Tags for each span.
        pub tags: Option<Vec<Tag>>,
    }

    /// Give the field that `type` names.
    pub struct Backend {
        #[required]
        pub r#type: BackendType,
        pub zipkin: Option<Zipkin>,
        pub datadog: Option<Datadog>,
        pub open_telemetry: Option<OpenTelemetry>,
    }

    pub struct Zipkin {
        /// Where spans are posted. Over https, the server's certificate is not checked.
        #[required]
        pub url: Str,
        /// Makes trace IDs 128 bits long instead of 64.
        #[always]
        #[serde(rename = "traceId128bit")]
        pub long_trace_ids: bool,
        #[always]
        pub api_version: ZipkinApi,
        /// Gives the client's span and the server's one ID.
        #[default("yes")]
        pub shared_span_context: bool,
    }

    pub struct Datadog {
        /// The agent, as `http://HOST:PORT`.
        #[required]
        pub url: Str,
        /// Reports each direction and destination as a service of its own.
        #[always]
        pub split_service: bool,
    }

    pub struct OpenTelemetry {
        /// The older form of `backendRef`: a gRPC collector's `HOST:PORT`.
        #[always]
        pub endpoint: Str,
        pub backend_ref: Option<BackendRef>,
    }

    /// Percentages, each 100 by default. Quote a fraction: "0.1".
    pub struct Sampling {
        /// The share that is kept after all other sampling.
        pub overall: Option<IntOrString>,
        /// The share of requests with an `x-client-trace-id` header that is traced.
        pub client: Option<IntOrString>,
        /// The share of other requests that is traced.
        pub random: Option<IntOrString>,
    }

    /// Give `literal` or `header`.
    pub struct Tag {
        #[required]
        pub name: Str,
        /// A fixed value.
        pub literal: Option<Str>,
        pub header: Option<HeaderTag>,
    }

    /// Takes the value from the request.
    pub struct HeaderTag {
        /// The header's name.
        #[required]
        pub name: Str,
        /// The value when the header is missing.
        pub default: Option<Str>,
    }
}

choices! {
    pub enum BackendType {
        Zipkin,
        Datadog,
        OpenTelemetry,
    }

    pub enum ZipkinApi {
        Json = "httpJson",
        Proto = "httpProto",
    }
}

fn yes() -> bool {
    true
}

/// An http or https URL, with its host as an address or a name, and its port.
fn parse_url(text: &str) -> Option<(url::Url, String, u32)> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let (host, _) = crate::checks::host_and_port(url.host_str()?)?;
    let (host, port) = (host.to_owned(), url.port_or_known_default().filter(|port| *port > 0)?);
    Some((url, host, port.into()))
}

impl Spec for MeshTrace {
    type Status = Status;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: false, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshTrace", "meshtraces", "mtr")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
