//! The policies, one folder each: the spec, its validation, and its effect on a proxy.

mod callers;
mod checks;
#[cfg(test)]
mod fixture;
mod format;
mod headers;
mod lower;
pub mod mesh_access_log;
pub mod mesh_circuit_breaker;
pub mod mesh_fault_injection;
pub mod mesh_health_check;
pub mod mesh_http_route;
pub mod mesh_load_balancing_strategy;
pub mod mesh_metric;
pub mod mesh_passthrough;
pub mod mesh_proxy_patch;
pub mod mesh_rate_limit;
pub mod mesh_retry;
pub mod mesh_tcp_route;
pub mod mesh_timeout;
pub mod mesh_tls;
pub mod mesh_trace;
pub mod mesh_traffic_permission;
pub mod telemetry;
#[cfg(test)]
mod tests;

use ursa_model::Kind;
use ursa_translate::policy::PolicyKind;

pub fn all() -> Vec<PolicyKind> {
    vec![
        PolicyKind::of::<mesh_access_log::MeshAccessLog>(),
        PolicyKind::of::<mesh_circuit_breaker::MeshCircuitBreaker>(),
        PolicyKind::of::<mesh_fault_injection::MeshFaultInjection>(),
        PolicyKind::of::<mesh_health_check::MeshHealthCheck>(),
        PolicyKind::of::<mesh_http_route::MeshHttpRoute>(),
        PolicyKind::of::<mesh_load_balancing_strategy::MeshLoadBalancingStrategy>(),
        PolicyKind::of::<mesh_metric::MeshMetric>(),
        PolicyKind::of::<mesh_passthrough::MeshPassthrough>(),
        PolicyKind::of::<mesh_proxy_patch::MeshProxyPatch>(),
        PolicyKind::of::<mesh_rate_limit::MeshRateLimit>(),
        PolicyKind::of::<mesh_retry::MeshRetry>(),
        PolicyKind::of::<mesh_tcp_route::MeshTcpRoute>(),
        PolicyKind::of::<mesh_timeout::MeshTimeout>(),
        PolicyKind::of::<mesh_tls::MeshTls>(),
        PolicyKind::of::<mesh_trace::MeshTrace>(),
        PolicyKind::of::<mesh_traffic_permission::MeshTrafficPermission>(),
    ]
}

pub fn kinds() -> Vec<Kind> {
    all().iter().map(|policy| policy.kind).collect()
}
