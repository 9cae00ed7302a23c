mod apply;
mod validate;

use ursa_model::{
    Check, Descriptor, Duration, Flow, Key, Labels, NoStatus, PolicyShape, Spec, TargetRef,
    policy::{From, Rule, To},
    records,
};

records! {
    /// Limits how long connections and requests may take.
    pub struct MeshTimeout {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        pub to: Vec<To<Conf>>,
        /// The older form of `rules`.
        pub from: Vec<From<Conf>>,
        pub rules: Vec<Rule<Conf>>,
    }

    /// Zero turns a limit off, except for `connectionTimeout`.
    pub struct Conf {
        /// How long opening a connection may take. 5s by default.
        pub connection_timeout: Option<Duration>,
        /// How long a connection may stay unused. 1h by default.
        pub idle_timeout: Option<Duration>,
        pub http: Option<Http>,
    }

    /// Limits for HTTP, HTTP/2 and gRPC.
    pub struct Http {
        /// From the end of the request to the end of the response, retries included. 15s by default.
        pub request_timeout: Option<Duration>,
        /// How long a request may see no activity. 30m by default.
        pub stream_idle_timeout: Option<Duration>,
        /// How long a request may last in all.
        pub max_stream_duration: Option<Duration>,
        /// The age at which a connection is drained.
        pub max_connection_duration: Option<Duration>,
        /// How long a request's headers may take to arrive.
        pub request_headers_timeout: Option<Duration>,
    }
}

impl Spec for MeshTimeout {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: true, rules: true, from_as_rules: true }),
        ..Descriptor::of::<Self>("MeshTimeout", "meshtimeouts", "mt")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
