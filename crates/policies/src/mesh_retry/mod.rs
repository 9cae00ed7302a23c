mod apply;
mod validate;

use ursa_model::{
    Check, Descriptor, Duration, Flow, Key, Labels, NoStatus, PolicyShape, Spec, Str, TargetRef, choices,
    policy::{HeaderMatch, To},
    records,
};

records! {
    /// Tries failed connections and requests again.
    pub struct MeshRetry {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[always]
        pub to: Vec<To<Conf>>,
    }

    /// The destination's protocol decides which section counts.
    pub struct Conf {
        pub tcp: Option<Tcp>,
        pub http: Option<Http>,
        pub grpc: Option<Grpc>,
    }

    pub struct Tcp {
        /// How many times to try to connect.
        pub max_connect_attempt: Option<u32>,
    }

    pub struct Http {
        /// How many times to try again. 1 by default; 0 turns retries off.
        pub num_retries: Option<u32>,
        /// How long each try may take.
        pub per_try_timeout: Option<Duration>,
        pub back_off: Option<BackOff>,
        pub rate_limited_back_off: Option<RateLimitedBackOff>,
        /// What to retry: a status code such as "503"; 5xx, GatewayError, Reset, Retriable4xx, ConnectFailure,
        /// EnvoyRatelimited, RefusedStream or Http3PostConnectFailure; or only one method, such as HttpMethodGet.
        pub retry_on: Option<Vec<Str>>,
        /// Retries a response that has one of these headers.
        pub retriable_response_headers: Option<Vec<HeaderMatch>>,
        /// Retries only a request that has one of these headers.
        pub retriable_request_headers: Option<Vec<HeaderMatch>>,
        /// Endpoints that a retry avoids.
        pub host_selection: Option<Vec<HostSelection>>,
        /// How many times to pick again when the pick is one to avoid.
        pub host_selection_max_attempts: Option<i64>,
    }

    pub struct Grpc {
        /// How many times to try again. 1 by default; 0 turns retries off.
        pub num_retries: Option<u32>,
        /// How long each try may take.
        pub per_try_timeout: Option<Duration>,
        pub back_off: Option<BackOff>,
        pub rate_limited_back_off: Option<RateLimitedBackOff>,
        /// The statuses to retry.
        pub retry_on: Option<Vec<GrpcRetryOn>>,
    }

    /// The wait between tries, which grows exponentially.
    pub struct BackOff {
        /// The first wait. 25ms by default.
        pub base_interval: Option<Duration>,
        /// The longest wait. Ten times the first by default.
        pub max_interval: Option<Duration>,
    }

    /// Waits as long as the server asks.
    pub struct RateLimitedBackOff {
        /// Response headers that say when to try again; the first that is present counts.
        pub reset_headers: Option<Vec<ResetHeader>>,
        /// The longest wait that a header may ask for. 300s by default.
        pub max_interval: Option<Duration>,
    }

    pub struct ResetHeader {
        /// The header's name, in lower case.
        #[required]
        #[schemars(extend("format" = "header-name"))]
        pub name: Str,
        #[required]
        pub format: ResetFormat,
    }

    pub struct HostSelection {
        #[required]
        pub predicate: Predicate,
        /// For OmitHostsWithTags: the tags to avoid.
        pub tags: Option<Labels>,
        /// For OmitPreviousPriorities: how many tries each priority gets.
        #[default("two")]
        pub update_frequency: i32,
    }
}

choices! {
    pub enum GrpcRetryOn {
        Canceled,
        DeadlineExceeded,
        Internal,
        ResourceExhausted,
        Unavailable,
    }

    pub enum ResetFormat {
        Seconds,
        UnixTimestamp,
    }

    pub enum Predicate {
        OmitPreviousHosts,
        OmitHostsWithTags,
        OmitPreviousPriorities,
    }
}

/// The meaning of one entry of an HTTP `retryOn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HttpRetryOn {
    /// Envoy's name for a kind of failure.
    Condition(&'static str),
    /// An HTTP method, in upper case.
    Method(&'static str),
    Status(u32),
}

impl HttpRetryOn {
    const CONDITIONS: [(&str, &str); 8] = [
        ("5xx", "5xx"),
        ("GatewayError", "gateway-error"),
        ("Reset", "reset"),
        ("Retriable4xx", "retriable-4xx"),
        ("ConnectFailure", "connect-failure"),
        ("EnvoyRatelimited", "envoy-ratelimited"),
        ("RefusedStream", "refused-stream"),
        ("Http3PostConnectFailure", "http3-post-connect-failure"),
    ];

    pub fn parse(text: &str) -> Option<Self> {
        if let Some(name) = text.strip_prefix("HttpMethod") {
            let mut methods = crate::mesh_http_route::Method::ALL.iter().map(|method| method.as_str());
            return methods.find(|method| method.eq_ignore_ascii_case(name)).map(Self::Method);
        }
        if let Ok(status) = text.parse() {
            return (100..600).contains(&status).then_some(Self::Status(status));
        }
        let (_, condition) = Self::CONDITIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text))?;
        Some(Self::Condition(condition))
    }
}

fn two() -> i32 {
    2
}

impl Spec for MeshRetry {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshRetry", "meshretries", "mr")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
