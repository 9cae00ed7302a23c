mod apply;
#[cfg(test)]
mod tests;
mod validate;

use ursa_model::{
    Check, Descriptor, Duration, Flow, IntOrString, Key, Labels, NoStatus, PolicyShape, Spec, Str, TargetRef,
    policy::To, records,
};

use crate::headers::HeaderChanges;

records! {
    /// Makes callers probe a destination's endpoints, and send nothing to those that fail.
    pub struct MeshHealthCheck {
        /// The callers that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        pub to: Vec<To<Conf>>,
    }

    /// The probe for the destination's protocol is used. Where that one is disabled, `tcp` takes its place.
    pub struct Conf {
        /// The time between probes. 1m by default.
        pub interval: Option<Duration>,
        /// How long a probe may take. 15s by default.
        pub timeout: Option<Duration>,
        /// How many failures in a row make an endpoint unhealthy. 5 by default.
        pub unhealthy_threshold: Option<u32>,
        /// How many successes in a row make it healthy again. 1 by default.
        pub healthy_threshold: Option<u32>,
        /// The longest random wait before the first probe.
        pub initial_jitter: Option<Duration>,
        /// The longest random wait added to each interval.
        pub interval_jitter: Option<Duration>,
        /// The same, as a percentage of the interval.
        pub interval_jitter_percent: Option<u32>,
        /// The older place of MeshCircuitBreaker's `outlierDetection.healthyPanicThreshold`, which wins over it.
        pub healthy_panic_threshold: Option<IntOrString>,
        /// Below the panic threshold, fails all traffic instead of sending it to every endpoint.
        pub fail_traffic_on_panic: Option<bool>,
        /// A file on the proxy's machine, for changes of health.
        pub event_log_path: Option<Str>,
        /// Logs every failure, not only the first.
        pub always_log_health_check_failures: Option<bool>,
        /// The time between probes while the destination has had no traffic. 1m by default.
        pub no_traffic_interval: Option<Duration>,
        pub tcp: Option<Tcp>,
        pub http: Option<Http>,
        pub grpc: Option<Grpc>,
        /// Keeps the connection between probes. True by default.
        pub reuse_connection: Option<bool>,
    }

    /// With nothing to send or receive, connecting is enough.
    pub struct Tcp {
        pub disabled: Option<bool>,
        /// Text to send.
        pub send: Option<Str>,
        /// Texts that the answer must hold, in order.
        pub receive: Option<Vec<Str>>,
    }

    /// For HTTP and HTTP/2 destinations.
    pub struct Http {
        pub disabled: Option<bool>,
        /// `/` by default.
        pub path: Option<Str>,
        pub request_headers_to_add: Option<HeaderChanges>,
        /// The statuses that count as healthy. 200 by default.
        pub expected_statuses: Option<Vec<u32>>,
    }

    /// Calls the standard gRPC health service.
    pub struct Grpc {
        pub disabled: Option<bool>,
        /// The service to ask about.
        pub service_name: Option<Str>,
        /// The `:authority` header; by default the cluster's name.
        pub authority: Option<Str>,
    }
}

impl Spec for MeshHealthCheck {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshHealthCheck", "meshhealthchecks", "mhc")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
