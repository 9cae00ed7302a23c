//! The API holds what a MeshProxyPatch adds to the limits that Envoy does.

use serde_json::{Value, json};

use super::verdict::{api_accepts, envoy_loads, extension, listening};

fn is_accepted(kind: &str, operation: &str, value: &Value) -> bool {
    let change = json!({kind: {"operation": operation, "value": value.to_string()}});
    api_accepts("MeshProxyPatch", json!({"default": {"appendModifications": [change]}}))
}

/// Fills the `?` in some YAML with a sound value, and then with a faulty one.
fn variants(yaml: &str, sound: &str, faulty: &str) -> [(Value, bool); 2] {
    [(sound, true), (faulty, false)]
        .map(|(part, fits)| (serde_saphyr::from_str(&yaml.replace('?', part)).unwrap(), fits))
}

#[test]
fn both_judge_a_filter_s_settings_alike() {
    let rbac = "rules: {policies: {a: {permissions: [?], principals: [{any: true}]}}}";
    let mutation = "mutations: {requestMutations: [{append: {header: ?}}]}";
    for (name, yaml, sound, faulty) in [
        ("buffer.v3.Buffer", "maxRequestBytes: ?", "1", "0"),
        ("buffer.v3.Buffer", "{?}", "maxRequestBytes: 1", ""),
        ("rbac.v3.RBAC", rbac, "{any: true}", "{any: false}"),
        ("rbac.v3.RBAC", rbac, "{urlPath: {path: {exact: /}}}", "{urlPath: {path: {}}}"),
        ("rbac.v3.RBAC", rbac, "{destinationPort: 1}", ""),
        ("rbac.v3.RBAC", "rules: {action: ?}", "1", "9"),
        ("header_mutation.v3.HeaderMutation", mutation, "{key: a, value: b}", r#"{key: a, value: "b\n"}"#),
        ("header_mutation.v3.HeaderMutation", mutation, "{key: a}", &format!("{{key: {}}}", "a".repeat(16_385))),
        ("fault.v3.HTTPFault", "delay: {fixedDelay: ?}", "1s", "0s"),
    ] {
        for (config, is_sound) in variants(yaml, sound, faulty) {
            let filter = extension(&format!("filters.http.{name}"), config);
            let envoy = envoy_loads(listening(vec![filter.clone()], vec![], vec![]));
            assert_eq!(
                [is_accepted("httpFilter", "AddFirst", &filter), envoy.is_ok()],
                [is_sound; 2],
                "{filter}: {envoy:?}"
            );
        }
    }
}

#[test]
fn both_judge_a_cluster_alike() {
    let options = "typedExtensionProtocolOptions: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        {'@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions,
         explicitHttpConfig: {http2ProtocolOptions: {maxConcurrentStreams: ?}}}}";
    let check = "healthChecks: [{timeout: 1s, interval: 1s, healthyThreshold: 1, unhealthyThreshold: 1,
        httpHealthCheck: {path: /, ?}}]";
    for (yaml, sound, faulty) in [
        (options, "1", "0"),
        (check, "method: GET", "method: CONNECT"),
        (check, "requestHeadersToRemove: [a]", r#"requestHeadersToRemove: ["a\n"]"#),
        (check, "host: a", r#"host: "a\u0001""#),
        ("cleanupInterval: ?", "1s", "-1s"),
        ("commonLbConfig: {updateMergeWindow: ?}", "0s", "-1s"),
    ] {
        for (cluster, is_sound) in variants(&format!("{{name: a, {yaml}}}"), sound, faulty) {
            let envoy = envoy_loads(json!({"clusters": [cluster]}));
            assert_eq!([is_accepted("cluster", "Add", &cluster), envoy.is_ok()], [is_sound; 2], "{cluster}: {envoy:?}");
        }
    }
}
