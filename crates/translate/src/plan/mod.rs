//! Envoy resources while policies work on them. What Envoy nests in an `Any` stays typed here, and is packed once,
//! when the plan is lowered.

mod cluster;
mod endpoints;
mod listener;
pub mod matchers;
pub mod predicate;
mod rds;

pub use cluster::ClusterPlan;
pub use endpoints::{Endpoint, EndpointsPlan, Locality, lb_metadata};
pub use listener::{ChainPlan, HttpPlan, ListenerPlan, RoutePlan, Terminal, http_filter, network_filter, rewrite_host};
pub(crate) use rds::{clusters_of, lift_routes};

/// The part of a proxy that a resource belongs to. Patches select by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Admin,
    DirectAccess,
    Egress,
    Inbound,
    Ingress,
    Outbound,
    Probe,
    Transparent,
    /// Added by a policy, under the name given.
    Policy(&'static str),
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::DirectAccess => "direct-access",
            Self::Egress => "egress",
            Self::Inbound => "inbound",
            Self::Ingress => "ingress",
            Self::Outbound => "outbound",
            Self::Probe => "probe",
            Self::Transparent => "transparent",
            Self::Policy(name) => name,
        }
    }
}

/// A name as it may appear in statistics, where a dot or a colon would split it.
pub fn stat_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
