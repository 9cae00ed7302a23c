//! What logs, traces and metrics share: the way to an OpenTelemetry collector.

mod collector;
mod relay;

pub use collector::{Collector, Signal, remote_cluster};
use ursa_envoy::{Hole, stamped};
use ursa_model::{Check, Labels, choices, common::Condition, records};
use ursa_translate::policy::Context;

use crate::checks;

records! {
    /// Picks a MeshOpenTelemetryBackend in the same mesh.
    pub struct BackendRef {
        #[required]
        pub kind: BackendKind,
        /// Labels that it must have, such as `kuma.io/display-name`. Of several, the oldest is taken.
        pub labels: Labels,
    }

    pub struct Status {
        pub conditions: Vec<Condition>,
    }
}

choices! {
    pub enum BackendKind {
        MeshOpenTelemetryBackend,
    }
}

pub fn validate_collector(endpoint: &str, backend: Option<&BackendRef>, check: &mut Check<'_>) {
    check.require(endpoint.is_empty() == backend.is_some(), "needs either backendRef or endpoint");
    check.optional("backendRef.labels", backend, |backend, check| {
        check.require(!backend.labels.is_empty(), "is required");
    });
    if !endpoint.is_empty() {
        let mut check = check.field("endpoint");
        check.require(checks::host_and_port(endpoint).is_some(), "must be HOST:PORT, not a URL");
        check.warn("is deprecated; use backendRef and a MeshOpenTelemetryBackend");
    }
}

/// Says where a span or a log record comes from.
pub fn attributes(cx: &Context<'_>) -> impl Iterator<Item = (&'static str, String)> {
    let workload = if cx.scope.traits.has_workload { stamped(Hole::Workload) } else { String::new() };
    let all = [
        ("kuma.mesh", cx.scope.mesh.name.to_string()),
        ("kuma.zone", cx.installation.zone.to_string()),
        ("kuma.workload", workload),
    ];
    all.into_iter().filter(|(_, value)| !value.is_empty())
}

/// The unified name of a resource that the control plane adds for a collector's sake.
pub fn system_name(prefix: &str, collector: &str) -> String {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    format!("system_{prefix}_{}", collector.replace(|c| !fits(c), "-"))
}
