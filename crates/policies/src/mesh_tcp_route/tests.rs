use expect_test::expect;

use crate::fixture::{Zone, pick};

const SPLIT: &str = "to: [{targetRef: {kind: MeshService, name: api}, rules: [{default: {backendRefs: [
  {kind: MeshServiceSubset, name: api, tags: {version: v1}, weight: 3}, {kind: MeshService, name: db},
  {kind: MeshService, name: web, weight: 0}]}}]}]";

#[test]
fn connections_are_split_by_weight_until_an_http_route_takes_over() {
    let mut zone = Zone::demo().policy("MeshTCPRoute", "split", SPLIT);
    expect![[r#"
        {clusters:[{name:api-53acc141abde8366,weight:3},{name:db,weight:1}]}
    "#]]
    .assert_eq(&pick(&zone.proxy("web").listener("outbound:127.0.0.1:1001"), "weightedClusters"));

    let route = "to: [{targetRef: {kind: MeshService, name: api}, rules: [{matches: [{method: GET}], default: {}}]}]";
    let listener = zone.policy("MeshHTTPRoute", "reads", route).proxy("web").listener("outbound:127.0.0.1:1001");
    assert_eq!(pick(&listener, "cluster"), "api\napi\n");
}
