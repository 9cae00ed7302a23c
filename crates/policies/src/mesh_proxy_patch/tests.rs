use expect_test::expect;
use ursa_envoy::ResourceType;

use crate::fixture::{Shown, Zone, pick, refusal};

fn spec(changes: &str) -> String {
    format!("default: {{appendModifications: [{changes}]}}")
}

fn patched(changes: &str) -> Shown {
    Zone::demo().policy("MeshProxyPatch", "patch", &spec(changes)).proxy("web")
}

#[test]
fn a_value_merges_in_and_may_set_zero() {
    let web = patched(
        r#"{networkFilter: {operation: Patch, match: {name: envoy.filters.network.http_connection_manager, origin: inbound},
          value: '{typedConfig: {"@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager,
            stream_idle_timeout: 0s, drainTimeout: 1m30s, routeConfig: {requestHeadersToRemove: [more]}}}'}}"#,
    );
    let listener = web.listener("inbound:127.0.0.1:80");
    let fields = ["streamIdleTimeout", "drainTimeout", "requestHeadersToRemove"].map(|field| pick(&listener, field));
    assert_eq!(fields.concat(), "0s\n90s\n[x-kuma-tags,more]\n");
}

#[test]
fn what_is_added_is_changed_only_by_later_steps() {
    let web = patched(
        "{cluster: {operation: Patch, value: 'altStatName: early'}}, {cluster: {operation: Add, value: 'name: new'}},
         {cluster: {operation: Patch, match: {name: new}, jsonPatches: [{op: add, path: /connectTimeout, value: 2m}]}},
         {cluster: {operation: Remove, match: {origin: outbound}}}",
    );
    assert_eq!(web.cluster("new").to_string(), r#"{"connectTimeout":"120s","name":"new"}"#);
    assert_eq!(web.names(ResourceType::Cluster), ["localhost:80", "new"]);
}

#[test]
fn a_step_that_does_not_fit_withholds_only_its_resource_and_names_its_policy() {
    let web = patched(
        "{cluster: {operation: Patch, match: {name: db}, jsonPatches: [{op: replace, path: /lbPolicy, value: RANDOM}]}}",
    );
    assert_eq!(web.0.config.withheld, [(ResourceType::Cluster, "db".into())]);
    assert_eq!(web.0.faults[0].culprit.name, "patch");
    expect![
        "spec.default.appendModifications[0] does not fit a Cluster: cannot replace /lbPolicy: there is no such place"
    ]
    .assert_eq(&web.0.faults[0].message);
}

#[test]
fn a_value_is_checked_against_envoy_s_schema_when_written() {
    let values = [
        "{name: a, conectTimeout: 1s}",
        "{name: a, connectTimeout: soon}",
        "{name: a, healthChecks: [{reuseConnection: 3}]}",
        "{name: a, lbPolicy: FASTEST}",
        r#"{name: a, transportSocket: {typedConfig: {"@type": type.googleapis.com/no.Such}}}"#,
        "{type: STATIC}",
        "{name: a, connectTimeout: 0s, outlierDetection: {maxEjectionPercent: 101}}",
        "{name: a, healthChecks: [{timeout: 1s, interval: 1s, healthyThreshold: 1}]}",
        "[",
    ];
    let refused =
        |value| refusal("MeshProxyPatch", &spec(&format!("{{cluster: {{operation: Add, value: '{value}'}}}}")));
    expect![[r#"
        Envoy's Cluster has no field conectTimeout; did you mean connectTimeout?
        connectTimeout: failed to parse duration
        healthChecks[0].reuseConnection: invalid type: integer `3`, expected a boolean
        lbPolicy: unrecognized enum value 'FASTEST'
        transportSocket.typedConfig: no.Such is not a known Envoy type
        name: is required
        connectTimeout: must be above 0s
        outlierDetection.maxEjectionPercent: must be at most 100
        healthChecks[0].httpHealthCheck or tcpHealthCheck or grpcHealthCheck or customHealthCheck: one of these is required
        healthChecks[0].unhealthyThreshold: is required
        not YAML: unclosed bracket '[' at line 1, column 1
    "#]]
    .assert_eq(&values.map(refused).concat());
}
