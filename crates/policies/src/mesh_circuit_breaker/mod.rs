mod apply;
mod validate;

use ursa_model::{
    Check, Descriptor, Duration, Flow, IntOrString, Key, Labels, NoStatus, PolicyShape, Spec, TargetRef,
    policy::{From, Rule, To},
    records,
};

records! {
    /// Caps the load on a destination, and takes endpoints that fail out of rotation.
    pub struct MeshCircuitBreaker {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        pub to: Vec<To<Conf>>,
        /// The older form of `rules`.
        pub from: Vec<From<Conf>>,
        pub rules: Vec<Rule<Conf>>,
    }

    pub struct Conf {
        pub connection_limits: Option<ConnectionLimits>,
        pub outlier_detection: Option<OutlierDetection>,
    }

    /// What one proxy may have open to one destination at a time. Anything more fails at once.
    pub struct ConnectionLimits {
        pub max_connections: Option<u32>,
        pub max_connection_pools: Option<u32>,
        /// Requests that wait for a connection.
        pub max_pending_requests: Option<u32>,
        pub max_retries: Option<u32>,
        pub max_requests: Option<u32>,
    }

    /// Ejects endpoints by how they answer real traffic.
    pub struct OutlierDetection {
        /// Turns off detection that another policy turned on.
        pub disabled: Option<bool>,
        /// The time between sweeps that eject and restore endpoints.
        pub interval: Option<Duration>,
        /// How long an endpoint stays out, times the number of its ejections.
        pub base_ejection_time: Option<Duration>,
        /// The largest share of endpoints that may be out. 10 by default.
        pub max_ejection_percent: Option<u32>,
        /// Counts failures to reach an endpoint apart from the errors that it returns.
        pub split_external_and_local_errors: Option<bool>,
        pub detectors: Option<Detectors>,
        /// Below this percentage of healthy endpoints, all of them get traffic. 50 by default; 0 turns that off.
        pub healthy_panic_threshold: Option<IntOrString>,
    }

    pub struct Detectors {
        /// Any 5xx answer, and failures to connect unless errors are split.
        pub total_failures: Option<ConsecutiveFailures>,
        /// 502, 503 and 504 answers.
        pub gateway_failures: Option<ConsecutiveFailures>,
        /// Timeouts, resets and failures to connect. Needs `splitExternalAndLocalErrors`.
        pub local_origin_failures: Option<ConsecutiveFailures>,
        pub success_rate: Option<SuccessRate>,
        pub failure_percentage: Option<FailurePercentage>,
    }

    pub struct ConsecutiveFailures {
        /// How many in a row eject an endpoint.
        pub consecutive: Option<u32>,
    }

    /// Ejects an endpoint that succeeds much less often than the others.
    pub struct SuccessRate {
        /// The fewest endpoints, each with enough requests, to compare.
        pub minimum_hosts: Option<u32>,
        /// The fewest requests in an interval for an endpoint to be judged.
        pub request_volume: Option<u32>,
        /// How many standard deviations below the mean eject it. Quote a fraction: "1.9".
        pub standard_deviation_factor: Option<IntOrString>,
    }

    /// Ejects an endpoint that fails a fixed share of its requests.
    pub struct FailurePercentage {
        /// The fewest endpoints that the destination must have.
        pub minimum_hosts: Option<u32>,
        /// The fewest requests in an interval for an endpoint to be judged.
        pub request_volume: Option<u32>,
        /// The percentage of failures that ejects it.
        pub threshold: Option<u32>,
    }
}

impl Spec for MeshCircuitBreaker {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: true, rules: true, from_as_rules: true }),
        ..Descriptor::of::<Self>("MeshCircuitBreaker", "meshcircuitbreakers", "mcb")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
