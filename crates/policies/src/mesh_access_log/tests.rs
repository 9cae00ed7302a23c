use expect_test::expect;
use ursa_translate::feature;

use crate::fixture::{Zone, pick};

#[test]
fn each_caller_is_named_in_a_shared_listener() {
    let spec = "to: [{targetRef: {kind: Mesh}, default: {backends: [{type: Tcp, tcp: {address: '127.0.0.1:5000',
      format: {type: Plain, plain: '%KUMA_SOURCE_SERVICE% to %KUMA_DESTINATION_SERVICE%, 100% %DURATION%'}}}]}}]";
    let mut zone = Zone::demo().policy("MeshAccessLog", "calls", spec);
    zone.node.work_dir = "/run".into();
    expect![[r#"
        [{name:envoy.access_loggers.file,typedConfig:{@type:type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog,logFormat:{jsonFormat:{address:127.0.0.1:5000,message:web to db, 100%% %DURATION%\n}},path:/run/kuma-al-web-demo.sock}}]
    "#]].assert_eq(&pick(&zone.proxy("web").listener("outbound:127.0.0.1:1002"), "accessLog"));
}

#[test]
fn a_route_with_a_log_of_its_own_is_left_out_of_the_other() {
    let file = |path| format!("default: {{backends: [{{type: File, file: {{path: {path}}}}}]}}");
    let route = "to: [{targetRef: {kind: MeshService, name: api}, rules: [{matches: [{method: PUT}], default: {}}]}]";
    let spec = format!(
        "to: [{{targetRef: {{kind: Mesh}}, {}}}, {{targetRef: {{kind: MeshHTTPRoute, name: writes}}, {}}}]",
        file("/all"),
        file("/writes")
    );
    let mut zone = Zone::demo().policy("MeshHTTPRoute", "writes", route).policy("MeshAccessLog", "calls", &spec);
    let listener = zone.proxy("web").listener("outbound:127.0.0.1:1001");
    expect![[r#"
        {matchIfKeyNotFound:true,matcher:{filter:kuma.routes,path:[{key:route_kri}],value:{nullMatch:{}}}}
        {matchIfKeyNotFound:false,matcher:{filter:kuma.routes,path:[{key:route_kri}],value:{stringMatch:{exact:JGTcZSZxyBNU0XZQ6XV1SceU/H/4h0nnhjkqdT1MUys=}}}}
        JGTcZSZxyBNU0XZQ6XV1SceU/H/4h0nnhjkqdT1MUys=
    "#]].assert_eq(&["metadataFilter", "route_kri"].map(|field| pick(&listener, field)).concat());
}

#[test]
fn a_collector_is_reached_through_the_relay_once_it_exists() {
    let spec = "rules: [{default: {backends: [{type: OpenTelemetry, openTelemetry: {body: '%KUMA_MESH%',
      backendRef: {kind: MeshOpenTelemetryBackend, labels: {kuma.io/display-name: main}}}}]}}]";
    let mut zone = Zone::demo().policy("MeshAccessLog", "served", spec);
    zone.node.features.insert(feature::TELEMETRY_RELAY.into());
    assert_eq!(pick(&zone.proxy("api").listener("inbound:127.0.0.2:80"), "accessLog"), "");

    let api = zone.policy("MeshOpenTelemetryBackend", "main", "protocol: http").proxy("api");
    let shown = [
        pick(&api.listener("inbound:127.0.0.2:80"), "accessLog"),
        pick(&api.cluster("meshaccesslog:opentelemetry:0"), "pipe"),
        pick(&api.listener("_kuma:dynamicconfig"), "inlineString").replace('\\', ""),
    ];
    expect![[r#"
        [{name:envoy.access_loggers.open_telemetry,typedConfig:{@type:type.googleapis.com/envoy.extensions.access_loggers.open_telemetry.v3.OpenTelemetryAccessLogConfig,attributes:{},body:{stringValue:demo},commonConfig:{grpcService:{envoyGrpc:{authority:meshaccesslog-opentelemetry-0,clusterName:meshaccesslog:opentelemetry:0}},logName:MeshAccessLog,transportApiVersion:V3},resourceAttributes:{values:[{key:kuma.mesh,value:{stringValue:demo}},{key:kuma.zone,value:{stringValue:east}}]}}}]
        {path:kuma-otel-main.sock}
        {backends:[{name:main,socketPath:kuma-otel-main.sock,endpoint::4317,useHTTP:true,useHTTPS:false,path:,envPolicy:{mode:Optional,precedence:EnvFirst,allowSignalOverrides:true},traces:null,logs:{enabled:true,blockedReasons:[],refreshInterval:null},metrics:null}]}
    "#]].assert_eq(&shown.concat());
}

#[test]
fn a_command_that_envoy_would_refuse_is_refused_when_written() {
    let spec = "rules: [{default: {backends: [{type: File, file: {path: /log,
      format: {type: Plain, plain: '%RESPONSE_COED% %REQ% %KUMA_MESH%'}}}]}}]";
    expect![[r#"
        %RESPONSE_COED% is not a command of Envoy's; did you mean RESPONSE_CODE?
        %REQ% must be written with (HEADER) or (FIRST?SECOND)
    "#]]
    .assert_eq(&crate::fixture::refusal("MeshAccessLog", spec));
}

#[test]
fn a_recent_envoy_is_not_sent_the_form_that_it_deprecates() {
    let spec = "rules: [{default: {backends: [{type: OpenTelemetry, openTelemetry: {endpoint: '127.0.0.1:4317'}}]}}]";
    let mut zone = Zone::demo().policy("MeshAccessLog", "served", spec);
    zone.node.features.insert(feature::ENVOY_1_38.into());
    let listener = zone.proxy("api").listener("inbound:127.0.0.2:80");
    let fields = ["commonConfig", "logName", "clusterName"].map(|field| pick(&listener, field));
    assert_eq!(fields, ["", "MeshAccessLog\n", "meshaccesslog:opentelemetry:0\n"]);
}
