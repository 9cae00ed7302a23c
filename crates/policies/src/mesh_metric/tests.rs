use expect_test::expect;
use ursa_envoy::ResourceType;

use crate::fixture::{Zone, pick};

#[test]
fn the_sidecar_s_program_is_told_what_to_collect() {
    let spec = "default: {applications: [{port: 9000}], sidecar: {includeUnused: true}, backends: [
      {type: Prometheus, prometheus: {}}, {type: OpenTelemetry, openTelemetry: {endpoint: 'otel.test:4317'}}]}";
    let db = Zone::demo().policy("MeshMetric", "all", spec).proxy("db");
    expect![[r#"
        {observability:{metrics:{applications:[{path:/metrics,port:9000,address:127.0.0.3}],backends:[{type:Prometheus,name:null},{type:OpenTelemetry,name:otel.test-4317,openTelemetry:{endpoint:kuma-otel-otel.test-4317.sock,refreshInterval:1m0s}}],sidecar:{includeUnused:true},extraLabels:{dataplane:db,kuma.proxy_role:sidecar,kuma_io_service:db,kuma_io_services:,db,,mesh:demo,service:db}}}}
    "#]].assert_eq(&pick(&db.listener("_kuma:dynamicconfig"), "inlineString").replace('\\', ""));
    expect![[r#"
        [
            "_kuma:dynamicconfig",
            "_kuma:metrics:opentelemetry:otel.test-4317",
            "_kuma:metrics:prometheus:default-backend",
            "inbound:127.0.0.3:5432",
        ]
    "#]]
    .assert_debug_eq(&db.names(ResourceType::Listener));
}

#[test]
fn a_page_takes_the_tls_that_it_asks_for_and_no_port_that_is_in_use() {
    let spec = "default: {backends: [{type: Prometheus, prometheus: {clientId: taken, port: 5432}},
      {type: Prometheus, prometheus: {clientId: own, port: 1, tls: {mode: ProvidedTLS}}},
      {type: Prometheus, prometheus: {clientId: mesh, port: 2, tls: {mode: ActiveMTLSBackend}}}]}";
    let mut zone = Zone::demo().policy("MeshMetric", "all", spec);
    (zone.node.metrics_cert_path, zone.node.metrics_key_path) = ("/cert".into(), "/key".into());
    let db = zone.proxy("db");
    assert_eq!(pick(&db.listener("_kuma:metrics:prometheus:own"), "filename"), "/cert\n/key\n");
    assert_eq!(pick(&db.listener("_kuma:metrics:prometheus:mesh"), "requireClientCertificate"), "true\n");
    assert!(!db.names(ResourceType::Listener).contains(&"_kuma:metrics:prometheus:taken".into()));
}

#[test]
fn a_page_that_asks_for_tls_is_not_served_without_a_certificate() {
    for (mode, served) in [("Disabled", true), ("ProvidedTLS", false), ("ActiveMTLSBackend", false)] {
        let spec = format!("default: {{backends: [{{type: Prometheus, prometheus: {{tls: {{mode: {mode}}}}}}}]}}");
        let db = Zone::demo().with("{type: Mesh, name: demo}").policy("MeshMetric", "all", &spec).proxy("db");
        assert_eq!(db.names(ResourceType::Listener).iter().any(|name| name.contains("prometheus")), served, "{mode}");
    }
}
