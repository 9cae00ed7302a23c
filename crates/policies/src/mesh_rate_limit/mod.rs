mod apply;
#[cfg(test)]
mod tests;
mod validate;

use ursa_model::{
    Check, Descriptor, Duration, Flow, Key, Labels, NoStatus, PolicyShape, Spec, TargetRef,
    policy::{From, Rule, To},
    records,
};
use ursa_translate::envoy::types::StatusCode;

use crate::headers::HeaderChanges;

records! {
    /// Limits how many requests or connections each selected proxy takes.
    pub struct MeshRateLimit {
        /// The proxies that it protects. It must leave out gateways, as `kind: Dataplane` does.
        pub target_ref: Option<TargetRef>,
        /// The older form of `rules`.
        pub from: Vec<From<Conf>>,
        /// Has no effect: it is for a builtin gateway.
        pub to: Vec<To<Conf>>,
        /// The callers that a rule matches share an allowance of their own.
        pub rules: Vec<Rule<Conf>>,
    }

    pub struct Conf {
        pub local: Option<Local>,
    }

    /// Limits that each proxy counts on its own.
    pub struct Local {
        pub http: Option<Http>,
        pub tcp: Option<Tcp>,
    }

    pub struct Http {
        /// Turns off a limit that another policy set.
        pub disabled: Option<bool>,
        pub request_rate: Option<Rate>,
        pub on_rate_limit: Option<Refusal>,
    }

    /// The answer to a request over the limit.
    pub struct Refusal {
        /// 429 by default.
        pub status: Option<u32>,
        pub headers: Option<HeaderChanges>,
    }

    /// A connection over the limit is closed.
    pub struct Tcp {
        /// Turns off a limit that another policy set.
        pub disabled: Option<bool>,
        pub connection_rate: Option<Rate>,
    }

    pub struct Rate {
        /// How many are allowed in each interval.
        #[required]
        pub num: u32,
        /// Longer than 50ms.
        #[required]
        pub interval: Duration,
    }
}

impl Refusal {
    /// The status, if it is one that Envoy can refuse with.
    fn code(&self) -> Option<StatusCode> {
        StatusCode::try_from(i32::try_from(self.status.filter(|status| *status >= 400)?).ok()?).ok()
    }
}

impl Spec for MeshRateLimit {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: true, rules: true, from_as_rules: true }),
        ..Descriptor::of::<Self>("MeshRateLimit", "meshratelimits", "mrl")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
