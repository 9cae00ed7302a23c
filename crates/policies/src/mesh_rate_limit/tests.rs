use expect_test::expect;

use crate::fixture::{Zone, pick};

#[test]
fn a_caller_with_a_rule_has_a_bucket_of_its_own_or_none() {
    let spec = "targetRef: {kind: Dataplane}
rules:
  - default: {local: {tcp: {connectionRate: {num: 9, interval: 1s}},
      http: {requestRate: {num: 1, interval: 1m}, onRateLimit: {status: 423}}}}
  - matches: [{spiffeID: {type: Exact, value: 'spiffe://demo/web'}}]
    default: {local: {http: {requestRate: {num: 5, interval: 1m}}}}
  - matches: [{spiffeID: {type: Exact, value: 'spiffe://demo/db'}}]
    default: {local: {http: {disabled: true}}}";
    let listener = Zone::demo().policy("MeshRateLimit", "limits", spec).proxy("api").listener("inbound:127.0.0.2:80");
    expect![[r#"
        [{key:kuma.mesh_rate_limit.match.spiffe_id,stringMatch:{safeRegex:{regex:(.*,)?spiffe://demo/web(,.*)?}}}]
        [{key:kuma.mesh_rate_limit.match.spiffe_id,stringMatch:{safeRegex:{regex:(.*,)?spiffe://demo/db(,.*)?}}}]
        {fillInterval:1s,maxTokens:9,tokensPerFill:9}
        {fillInterval:60s,maxTokens:5,tokensPerFill:5}
        {fillInterval:60s,maxTokens:1,tokensPerFill:1}
        {code:Locked}
        {code:Locked}
    "#]]
    .assert_eq(&["filterState", "tokenBucket", "status"].map(|field| pick(&listener, field)).concat());
}

#[test]
fn a_refusal_has_nothing_that_envoy_would_refuse() {
    let spec = "targetRef: {kind: Dataplane}
rules: [{default: {local: {http: {requestRate: {num: 1, interval: 1s},
  onRateLimit: {status: 420, headers: {set: [{name: used, value: '100%, %PROTOCOL%'}]}}}}}}]";
    let listener = Zone::demo().policy("MeshRateLimit", "limits", spec).proxy("api").listener("inbound:127.0.0.2:80");
    assert_eq!(pick(&listener, "status") + &pick(&listener, "header"), "{key:used,value:100%%, %PROTOCOL%}\n");
}
