//! The policies, one folder each: the spec, its validation, and its effect on a proxy.

pub mod mesh_circuit_breaker;
pub mod mesh_http_route;
pub mod mesh_retry;
pub mod mesh_timeout;
pub mod mesh_traffic_permission;

use ursa_model::{Kind, Spec};

pub fn kinds() -> Vec<Kind> {
    vec![
        mesh_circuit_breaker::MeshCircuitBreaker::kind(),
        mesh_http_route::MeshHttpRoute::kind(),
        mesh_retry::MeshRetry::kind(),
        mesh_timeout::MeshTimeout::kind(),
        mesh_traffic_permission::MeshTrafficPermission::kind(),
    ]
}
