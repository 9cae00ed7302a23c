use expect_test::expect;

use crate::fixture::{Zone, pick};

#[test]
fn a_caller_gets_the_faults_of_the_last_entry_that_matches_it() {
    let spec = "targetRef: {kind: Dataplane, name: api}
from:
  - {targetRef: {kind: Mesh}, default: {http: [{abort: {httpStatus: 500, percentage: '2.5'}}]}}
  - {targetRef: {kind: MeshService, name: web}, default: {http: [{responseBandwidth: {limit: 2 Mbps, percentage: 5}}]}}";
    let mut zone = Zone::demo().policy("MeshFaultInjection", "faults", spec);
    let listener = zone.proxy("api").listener("inbound:127.0.0.2:80");
    expect![[r#"
        [{name:x-kuma-tags,stringMatch:{safeRegex:{regex:.*&kuma\\.io/service=([^&]*,)?web[,&].*}}}]
        [{invertMatch:true,name:x-kuma-tags,stringMatch:{safeRegex:{regex:.*&kuma\\.io/service=([^&]*,)?web[,&].*}},treatMissingHeaderAsEmpty:true}]
        {fixedLimit:{limitKbps:2000},percentage:{numerator:5}}
        {httpStatus:500,percentage:{denominator:TEN_THOUSAND,numerator:250}}
    "#]].assert_eq(&["headers", "responseRateLimit", "abort"].map(|field| pick(&listener, field)).concat());
    expect![[r#"
        [{header:{key:x-kuma-tags,value:&kuma.io/protocol=http&&kuma.io/service=web&&rack=a&}}]
    "#]]
    .assert_eq(&pick(&zone.proxy("web").listener("outbound:127.0.0.1:1001"), "requestHeadersToAdd"));
}

#[test]
fn callers_send_no_tags_in_a_mesh_without_faults() {
    assert_eq!(pick(&Zone::demo().proxy("web").listener("outbound:127.0.0.1:1001"), "requestHeadersToAdd"), "");
}

#[test]
fn a_rule_skips_the_callers_that_it_does_not_match() {
    let spec = "rules: [{matches: [{sni: {type: Exact, value: api.test}}], default: {http: [{delay: {value: 1s, percentage: 9}}]}}]";
    let listener =
        Zone::demo().policy("MeshFaultInjection", "slow", spec).proxy("api").listener("inbound:127.0.0.2:80");
    assert!(pick(&listener, "notMatcher").contains("valueMatch:{exact:api.test}"));
    assert_eq!(pick(&listener, "fixedDelay"), "1s\n");
    assert!(pick(&listener, "listenerFilters").contains("tls_inspector"));
}
