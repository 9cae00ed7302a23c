use expect_test::expect;

use crate::fixture::{Zone, pick};

#[test]
fn each_destination_gets_the_probe_for_its_protocol() {
    let spec = "to: [{targetRef: {kind: Mesh}, default: {interval: 3s, tcp: {send: hi, receive: ['', ok]},
      http: {path: /up, expectedStatuses: [204], requestHeadersToAdd: {set: [{name: host, value: api.test}]}}}}]";
    let mut zone = Zone::demo().policy("MeshHealthCheck", "probes", spec);
    let web = zone.proxy("web");
    expect![[r#"
        [{healthyThreshold:1,httpHealthCheck:{expectedStatuses:[{end:205,start:204}],host:api.test,path:/up,requestHeadersToAdd:[{header:{key:x-kuma-tags,value:&kuma.io/protocol=http&&kuma.io/service=web&&rack=a&}}]},interval:3s,timeout:15s,unhealthyThreshold:5}]
        [{healthyThreshold:1,interval:3s,tcpHealthCheck:{receive:[{text:6f6b}],send:{text:6869}},timeout:15s,unhealthyThreshold:5}]
    "#]].assert_eq(&["api", "db"].map(|name| pick(&web.cluster(name), "healthChecks")).concat());

    let narrower = "to: [{targetRef: {kind: MeshService, name: api}, default: {http: {disabled: true}}}]";
    let cluster = zone.policy("MeshHealthCheck", "no-http", narrower).proxy("web").cluster("api");
    assert_eq!(pick(&cluster, "tcpHealthCheck"), pick(&web.cluster("db"), "tcpHealthCheck"));
}
