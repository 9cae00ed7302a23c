//! The values that fields are drawn from: mostly those at the edges of what validation might let through.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::generate::Place;

pub struct Surroundings {
    pub sink_port: u16,
    pub folder: PathBuf,
}

fn list(values: Value) -> Vec<Value> {
    values.as_array().unwrap().clone()
}

/// For a scalar that has no particular meaning.
pub fn awkward(schema: &Value, kind: &str) -> Vec<Value> {
    list(match (kind, schema["format"].as_str().unwrap_or_default()) {
        _ if schema["x-kubernetes-int-or-string"] == true => json!([0, 1, 100, 101, "0.0001", "12.5", "1e2", "1e30"]),
        ("boolean", _) => json!([true, false]),
        ("integer", _) => json!([0, 1, 2, 7, 100, 200, 420, 599, 65_535, i32::MAX, u32::MAX, -1]),
        (_, "go-duration") => json!(["0s", "1ns", "51ms", "1s", "1m30s", "2562047h", "-1s"]),
        (_, "header-name") => json!(["x-one", "x-two", "host", "content-length", "a%b"]),
        (_, "hostname") => json!(["a.test"]),
        _ => json!([
            "",
            "word",
            "/",
            "/a/b",
            "/a?b#c",
            "100%",
            "%REQ(x)%",
            "%NO_SUCH%",
            "%CEL(size(request.path) % 2)%",
            "%CEL(a +)%",
            "%%",
            "a,b",
            "é \"q\" \\",
            "a\nb",
            "^a.*$",
            "(",
            "*",
            ":path",
            "Host",
            "version",
        ]),
    })
}

impl Surroundings {
    /// For a field whose value must mean something, or must stay on this machine.
    pub fn choices(&self, place: &Place) -> Option<Vec<Value>> {
        let sink = format!("127.0.0.1:{}", self.sink_port);
        let is = |ends: &[&str]| ends.iter().any(|end| place.0.ends_with(end));
        let service = |name| json!({"kind": "MeshService", "name": name});
        let subset = json!({"kind": "MeshServiceSubset", "name": "app-http", "tags": {"version": "v1"}, "weight": 7});
        let collector = |name| json!({"kind": "MeshOpenTelemetryBackend", "labels": {"kuma.io/display-name": name}});
        Some(list(match () {
            _ if is(&[".to.targetRef"]) => json!([
                {"kind": "Mesh"}, {"kind": "Mesh"}, service("app-http"), service("app-grpc"), service("app-tcp"),
                {"kind": "MeshHTTPRoute", "name": "a"},
            ]),
            _ if is(&[".from.targetRef"]) => {
                json!([{"kind": "Mesh"}, service("app-http"), {"kind": "MeshSubset", "tags": {"version": "v1"}}])
            }
            _ if is(&[".targetRef"]) => {
                json!([{"kind": "Mesh"}, {"kind": "Mesh", "proxyTypes": ["Sidecar"]}, {"kind": "Dataplane"}])
            }
            _ if is(&[".openTelemetry.backendRef"]) => json!([collector("grpc"), collector("http"), collector("none")]),
            _ if is(&[".backendRef", ".backendRefs"]) => json!([
                subset, service("app-grpc"), service("app-tcp"), service("missing"),
                {"kind": "MeshService", "name": "app-http", "weight": 0},
            ]),
            _ if is(&[".tcp.address", ".endpoint"]) => json!([sink]),
            _ if is(&[".url"]) => json!([format!("http://{sink}"), format!("https://{sink}/spans?a=%20")]),
            _ if is(&[".applications.address"]) => json!(["127.0.0.1"]),
            _ if is(&[".applications.port"]) => json!([self.sink_port]),
            _ if is(&[".prometheus.port"]) => json!([5670, 5671]),
            _ if is(&[".file.path", ".eventLogPath"]) => json!([self.folder.join("log")]),
            // A cluster is not ready until its first health check has ended.
            _ if is(&[".initialJitter", "MeshHealthCheck.to.default.timeout"]) => json!(["1ns", "20ms"]),
            _ if is(&[".spiffeID.value"]) => json!(["spiffe://any", "spiffe://any/app-http"]),
            _ if is(&[".sni.value"]) => json!(["a.test"]),
            _ if is(&[".limit"]) => json!(["1kbps", "4294967295 Gbps", "0Mbps"]),
            _ if is(&[".http.retryOn"]) => {
                json!(["5xx", "Reset", "Http3PostConnectFailure", "100", "503", "HttpMethodGet"])
            }
            _ if is(&[".appendMatch.port"]) => json!([80, 443, 65_535]),
            _ if is(&[".appendMatch.value"]) => json!([
                "a.test",
                "A.test",
                "a.test.",
                "*.a.test",
                "*",
                "127.0.0.9",
                "127.0.0.9/32",
                "127.0.0.9/8",
                "0.0.0.0/0",
                "::1",
            ]),
            // Envoy allocates these for each cluster.
            _ if is(&["RingSize", ".tableSize"]) => json!([1, 2, 100, 1024, 2000]),
            _ if is(&[".format.plain", ".json.value", ".attributes.value"]) => json!([
                "100%",
                "%KUMA_SOURCE_ADDRESS% %KUMA_WORKLOAD%%KUMA_ZONE%",
                "%%KUMA_MESH%",
                "%START_TIME(%s)%",
                "%REQ(a?b):3%",
                "%REQ(a?b?c)%",
                "%DURATION(x)%",
                "%FILTER_STATE(a:PLAIN):3%",
                "%DYNAMIC_METADATA(a:b)%",
                "%GRPC_STATUS(NUMBER)%",
                "%GRPC_STATUS(x)%",
                "%FILTER_STATE(a:b)%",
                "%PATH(NQ:ORIG)%",
                "%METADATA(x)%",
            ]),
            _ if is(&[".body"]) => json!([
                "%KUMA_MESH%", 5, {"intValue": 5}, {"other": "100%"}, {"arrayValue": {"values": []}},
                {"kvlistValue": {"values": [{"key": "a", "value": {"boolValue": true}}]}},
            ]),
            // A patch can build anything, so these are ones that mean what they say.
            _ if is(&[".appendModifications"]) => json!([
                {"cluster": {"operation": "Add", "value": "{name: extra, connectTimeout: 1m}"}},
                {"cluster": {"operation": "Patch", "match": {"origin": "outbound"}, "value": "connectTimeout: 250ms"}},
                {"networkFilter": {"operation": "Patch", "match": {"name": "envoy.filters.network.tcp_proxy"},
                    "jsonPatches": [{"op": "add", "path": "/idleTimeout", "value": "3h"}]}},
                {"httpFilter": {"operation": "AddFirst", "match": {"origin": "outbound"}, "value":
                    "{name: cors, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}}"}},
                {"virtualHost": {"operation": "Patch", "match": {}, "value": "responseHeadersToRemove: [server]"}},
            ]),
            _ => return None,
        }))
    }
}
