//! What a new mesh starts with.

use serde_json::{Value, json};
use ursa_identity::{SigningKey, secret_names};
use ursa_model::{Key, Mesh, Registry, Resource, Secret};

use super::{
    Error,
    plan::{Future, Keys},
};

/// The key for dataplane tokens, unless the request brings one.
pub(super) fn signing_key(mesh: &str, future: &Future<'_>, keys: &mut Keys) -> Result<Vec<Resource>, Error> {
    let prefix = secret_names::dataplane_signing_key_prefix(mesh);
    if future.requested.keys().any(|key| key.kind.is::<Secret>() && key.mesh == mesh && key.name.starts_with(&prefix)) {
        return Ok(Vec::new());
    }
    let name = format!("{prefix}1");
    keys.get_or_make(Key::of::<Secret>(mesh, &name), || {
        Ok(vec![Resource::new(mesh, name, Secret::new(SigningKey::generate_pem()?))])
    })
}

/// There is no permission among them, so turning on mTLS denies everything.
pub(super) fn policies(name: &str, mesh: &Mesh, registry: &Registry) -> Vec<Resource> {
    let skipped = |kind: &str| mesh.skip_creating_initial_policies.iter().any(|each| each == "*" || each == kind);
    let build = |(kind, prefix, spec): (&str, &str, Value)| {
        let kind = registry.by_name(kind).filter(|_| !skipped(kind))?;
        let spec = (kind.codec.spec_from_json)(&spec.to_string()).ok()?;
        Some(Resource::from_body(Key::new(kind, name, policy_name(prefix, name)), spec))
    };
    specs().into_iter().filter_map(build).collect()
}

pub(crate) fn is_default_policy(kind: &str, mesh: &str, name: &str) -> bool {
    specs().iter().any(|(own_kind, prefix, _)| *own_kind == kind && policy_name(prefix, mesh) == name)
}

fn policy_name(prefix: &str, mesh: &str) -> String {
    format!("{prefix}-all-{mesh}")
}

/// Each default policy's type, the start of its name, and its spec. They are JSON as this crate knows no policy.
fn specs() -> [(&'static str, &'static str, Value); 4] {
    let all = |conf: Value| json!([{"targetRef": {"kind": "Mesh"}, "default": conf}]);
    let retries =
        json!({"numRetries": 5, "perTryTimeout": "16s", "backOff": {"baseInterval": "25ms", "maxInterval": "250ms"}});
    let sidecar_timeouts = json!({
        "targetRef": {"kind": "Mesh", "proxyTypes": ["Sidecar"]},
        "to": all(json!({
            "connectionTimeout": "5s",
            "idleTimeout": "1h",
            "http": {"requestTimeout": "15s", "streamIdleTimeout": "30m"},
        })),
        "from": all(json!({
            "connectionTimeout": "10s",
            "idleTimeout": "2h",
            "http": {"requestTimeout": "0s", "streamIdleTimeout": "1h", "maxStreamDuration": "0s"},
        })),
    });
    let gateway_timeouts = json!({
        "targetRef": {"kind": "Mesh", "proxyTypes": ["Gateway"]},
        "to": all(json!({"idleTimeout": "1h", "http": {"streamIdleTimeout": "5s"}})),
        "from": all(json!({"idleTimeout": "5m", "http": {"streamIdleTimeout": "5s", "requestHeadersTimeout": "500ms"}})),
    });
    let outbound = |conf| json!({"targetRef": {"kind": "Mesh"}, "to": all(conf)});
    let limits = json!({"maxConnections": 1024, "maxPendingRequests": 1024, "maxRequests": 1024, "maxRetries": 3});
    [
        ("MeshTimeout", "mesh-timeout", sidecar_timeouts),
        ("MeshTimeout", "mesh-gateways-timeout", gateway_timeouts),
        (
            "MeshRetry",
            "mesh-retry",
            outbound(json!({"tcp": {"maxConnectAttempt": 5}, "http": retries, "grpc": retries})),
        ),
        ("MeshCircuitBreaker", "mesh-circuit-breaker", outbound(json!({"connectionLimits": limits}))),
    ]
}
