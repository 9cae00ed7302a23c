//! What the API and Envoy each say of the same thing, without starting either.

use std::{process::Command, sync::LazyLock};

use serde_json::{Value, json};
use ursa_model::{Registry, read::Decoder};

static DECODER: LazyLock<Decoder> = LazyLock::new(|| Decoder::new(Registry::new(ursa_policies::kinds())));

pub fn api_accepts(kind: &str, spec: Value) -> bool {
    DECODER.decode(super::resource(kind, "judged", spec)).is_ok()
}

pub fn envoy_loads(resources: Value) -> Result<(), String> {
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, json!({"staticResources": resources}).to_string()).unwrap();
    let mut envoy = Command::new(ursa_e2e::envoy().unwrap());
    let output = envoy.args(["--mode", "validate", "-l", "critical", "-c"]).arg(file.path()).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// `name` follows `envoy.extensions.`.
pub fn extension(name: &str, mut config: Value) -> Value {
    config["@type"] = format!("type.googleapis.com/envoy.extensions.{name}").into();
    json!({"name": name, "typedConfig": config})
}

/// Resources with one HTTP listener, which has `filters` before its router.
pub fn listening(mut filters: Vec<Value>, logs: Vec<Value>, headers: Vec<Value>) -> Value {
    filters.push(extension("filters.http.router.v3.Router", json!({})));
    let routes = json!({"virtualHosts": [{"name": "all", "domains": ["*"], "requestHeadersToAdd": headers}]});
    let manager = json!({"statPrefix": "a", "httpFilters": filters, "accessLog": logs, "routeConfig": routes});
    let manager = extension("filters.network.http_connection_manager.v3.HttpConnectionManager", manager);
    let address = json!({"socketAddress": {"address": "127.0.0.1", "portValue": 0}});
    json!({"listeners": [{"name": "a", "address": address, "filterChains": [{"filters": [manager]}]}]})
}
