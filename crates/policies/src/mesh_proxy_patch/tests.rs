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

fn buffer(operation: &str, settings: &str) -> String {
    let config =
        format!(r#"{{"@type": type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer, {settings}}}"#);
    let only = if operation == "Patch" { "name: buffer" } else { "" };
    format!(
        "{{httpFilter: {{operation: {operation}, match: {{{only}}}, value: '{{name: buffer, typedConfig: {config}}}'}}}}"
    )
}

#[test]
fn a_breach_in_a_typed_config_is_refused_unless_a_later_step_supplies_what_is_missing() {
    let (lacking, completing) = (buffer("AddFirst", ""), buffer("Patch", "maxRequestBytes: 9"));
    let web = patched(&format!("{lacking}, {completing}"));
    assert_eq!(pick(&web.listener("inbound:127.0.0.1:80"), "maxRequestBytes"), "9\n");

    let refused = [
        lacking.clone(),
        format!("{completing}, {lacking}"),
        format!("{lacking}, {}", buffer("Patch", "")),
        format!("{lacking}, {}", completing.replace("{name: buffer}", "{name: other}")),
        format!("{}, {completing}", buffer("AddFirst", "maxRequestBytes: 0")),
        buffer("Patch", "maxRequestBytes: 0"),
        "{virtualHost: {operation: Patch, match: {}, value: 'routes: [{directResponse: {status: 200}}]'}}".into(),
    ];
    expect![[r#"
        typedConfig.maxRequestBytes: is required
        typedConfig.maxRequestBytes: is required
        typedConfig.maxRequestBytes: is required
        typedConfig.maxRequestBytes: is required
        typedConfig.maxRequestBytes: must be above 0
        typedConfig.maxRequestBytes: must be above 0
        routes[0].match: is required
    "#]]
    .assert_eq(&refused.map(|changes| refusal("MeshProxyPatch", &spec(&changes))).concat());
}

#[test]
fn a_result_that_breaks_the_schema_is_withheld_and_blamed_on_the_step_that_broke_it() {
    let timeout = |value| {
        let step = format!("{{op: add, path: /connectTimeout, value: {value}}}");
        format!("{{cluster: {{operation: Patch, match: {{name: db}}, jsonPatches: [{step}]}}}}")
    };
    let (breaking, mending) = (timeout("0s"), timeout("1s"));
    assert_eq!(patched(&format!("{breaking}, {mending}")).0.faults, []);

    let harmless = "{cluster: {operation: Patch, value: 'altStatName: a'}}";
    let web = patched(&format!("{breaking}, {mending}, {breaking}, {harmless}"));
    assert_eq!(web.0.config.withheld, [(ResourceType::Cluster, "db".into())]);
    expect![
        "spec.default.appendModifications[2] makes a Cluster that Envoy would refuse: connectTimeout: must be above 0s"
    ]
    .assert_eq(&web.0.faults[0].message);
}

#[test]
fn an_omission_that_kuma_s_examples_make_is_accepted_and_never_sent() {
    let web = patched(
        r#"{networkFilter: {operation: AddFirst, match: {origin: inbound}, value: '{name: tcp, typedConfig:
          {"@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, cluster: db}}'}}"#,
    );
    assert!(web.0.config.withheld.contains(&(ResourceType::Listener, "inbound:127.0.0.1:80".into())));
    expect!["spec.default.appendModifications[0] makes a Listener that Envoy would refuse: filterChains[0].filters[0].typedConfig.statPrefix: is required"].assert_eq(&web.0.faults[0].message);
}

#[test]
fn a_header_that_is_filled_in_for_each_proxy_is_no_breach_and_hides_none() {
    for (value, is_sound) in [("a", true), (r"a\nb", false)] {
        let step =
            format!(r#"{{op: add, path: /requestHeadersToAdd/-, value: {{header: {{key: x, value: "{value}"}}}}}}"#);
        let web = patched(&format!(
            "{{virtualHost: {{operation: Patch, match: {{origin: outbound}}, jsonPatches: [{step}]}}}}"
        ));
        assert_eq!(web.0.faults.is_empty(), is_sound, "{:?}", web.0.faults);
    }
}

#[test]
fn an_extension_can_come_as_a_typed_struct_whose_bytes_are_stable() {
    for package in ["xds.type.v3", "udpa.type.v1"] {
        let change = format!(
            r#"{{httpFilter: {{operation: AddFirst, value: '{{name: own, typedConfig: {{"@type": type.googleapis.com/{package}.TypedStruct,
              type_url: type.googleapis.com/acme.Filter, value: {{a: 1, b: 2, c: 3, d: 4, e: 5, f: 6}}}}}}'}}}}"#
        );
        let (one, other) = (patched(&change), patched(&change));
        assert_eq!(pick(&one.listener("inbound:127.0.0.1:80"), "typeUrl"), "type.googleapis.com/acme.Filter\n");
        assert_eq!(one.0.config.listeners, other.0.config.listeners);
    }
}
