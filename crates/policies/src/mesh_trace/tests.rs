use expect_test::expect;

use crate::fixture::{Zone, pick};

#[test]
fn spans_name_their_proxy_and_direction() {
    let spec = "default: {backends: [{type: Datadog, datadog: {url: 'http://127.0.0.1:8126', splitService: true}}],
      sampling: {random: '0.5'}, tags: [{name: kuma.zone, header: {name: x-zone}}]}";
    let web = Zone::demo().policy("MeshTrace", "spans", spec).proxy("web");
    expect![[r#"
        {customTags:[{requestHeader:{name:x-zone},tag:kuma.zone},{literal:{value:demo},tag:kuma.mesh}],provider:{name:envoy.tracers.datadog,typedConfig:{@type:type.googleapis.com/envoy.config.trace.v3.DatadogConfig,collectorCluster:meshtrace:datadog,serviceName:web_OUTBOUND_api}},randomSampling:{value:0.5},spawnUpstreamSpan:false}
    "#]].assert_eq(&pick(&web.listener("outbound:127.0.0.1:1001"), "tracing"));
    assert_eq!(pick(&web.listener("inbound:127.0.0.1:80"), "serviceName"), "web_INBOUND\n");
    assert_eq!(pick(&web.cluster("meshtrace:datadog"), "portValue"), "8126\n");
}

#[test]
fn a_listener_waits_for_its_collector_s_cluster() {
    let spec = "default: {backends: [{type: Zipkin, zipkin: {url: 'https://zipkin.test/spans'}}]}";
    let mut zone = Zone::demo().policy("MeshTrace", "spans", spec);
    let web = zone.show(ursa_model::Key::of::<ursa_model::Dataplane>("demo", "web"), ursa_translate::Purpose::Serve);
    assert_eq!(web.0.config.listeners.get("outbound:127.0.0.1:1001").unwrap().clusters(), ["meshtrace:zipkin"]);
    let cluster = web.cluster("meshtrace:zipkin");
    assert_eq!(pick(&cluster, "portValue") + &pick(&cluster, "sni"), "443\nzipkin.test\n");
}

#[test]
fn without_the_relay_envoy_posts_to_an_http_collector_itself() {
    let spec = "default: {backends: [{type: OpenTelemetry,
      openTelemetry: {backendRef: {kind: MeshOpenTelemetryBackend, labels: {kuma.io/display-name: main}}}}]}";
    let backend = "{protocol: http, endpoint: {address: otel.test, port: 4318, path: /otlp/}}";
    let web = Zone::demo()
        .policy("MeshTrace", "spans", spec)
        .policy("MeshOpenTelemetryBackend", "main", backend)
        .proxy("web");
    assert_eq!(
        pick(&web.listener("inbound:127.0.0.1:80"), "httpUri"),
        "{cluster:meshtrace:opentelemetry,timeout:10s,uri:http://otel.test:4318/otlp/v1/traces}\n"
    );
}

#[test]
fn unified_names_come_from_the_collector() {
    let spec = "default: {backends: [{type: Zipkin, zipkin: {url: 'http://zipkin.test:9411/spans'}}]}";
    let mut zone = Zone::demo().with("{type: Mesh, name: demo, meshServices: {mode: Exclusive}}").policy(
        "MeshTrace",
        "spans",
        spec,
    );
    zone.node.features.insert(ursa_translate::feature::UNIFIED_NAMES.into());
    let (api, name) = (zone.proxy("api"), "system_meshtrace_zipkin_http---zipkin-test-9411-spans");
    assert_eq!(pick(&api.listener("self_inbound_dp_main"), "collectorCluster"), format!("{name}\n"));
    assert_eq!(pick(&api.cluster(name), "portValue"), "9411\n");
}
