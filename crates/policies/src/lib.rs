//! The policies, one folder each: the spec, its validation, and its effect on a proxy.

#[cfg(test)]
mod fixture;
mod lower;
pub mod mesh_circuit_breaker;
pub mod mesh_http_route;
pub mod mesh_load_balancing_strategy;
pub mod mesh_retry;
pub mod mesh_timeout;
pub mod mesh_traffic_permission;
#[cfg(test)]
mod tests;

use ursa_model::Kind;
use ursa_translate::policy::PolicyKind;

pub fn all() -> Vec<PolicyKind> {
    vec![
        PolicyKind::of::<mesh_circuit_breaker::MeshCircuitBreaker>(),
        PolicyKind::of::<mesh_http_route::MeshHttpRoute>(),
        PolicyKind::of::<mesh_load_balancing_strategy::MeshLoadBalancingStrategy>(),
        PolicyKind::of::<mesh_retry::MeshRetry>(),
        PolicyKind::of::<mesh_timeout::MeshTimeout>(),
        PolicyKind::of::<mesh_traffic_permission::MeshTrafficPermission>(),
    ]
}

pub fn kinds() -> Vec<Kind> {
    all().iter().map(|policy| policy.kind).collect()
}
