//! How one call goes.

use expect_test::expect;
use ursa_model::{
    Dataplane, Key, Labels,
    preview::{CallRequest, Explanation, Reception, Setting, Verdict},
};
use ursa_translate::{
    Node,
    explain::{Departure, arrive, depart},
};

use super::{identity, zones::with_west};
use crate::fixture::Zone;

const ALLOW_ALL: &str = "from: [{targetRef: {kind: Mesh}, default: {action: Allow}}]";

fn to(service: &str) -> CallRequest {
    CallRequest { to: service.into(), method: "GET".into(), path: "/".into(), ..CallRequest::default() }
}

fn departure(zone: &mut Zone, request: &CallRequest) -> Departure {
    zone.world
        .engine
        .inspect(|view| depart(view, Key::of::<Dataplane>("demo", "web"), Node::default(), request))
        .unwrap()
}

fn explain(zone: &mut Zone, request: &CallRequest) -> Explanation {
    departure(zone, request).complete(Vec::new())
}

fn verdict(mut zone: Zone, service: &str) -> String {
    let explanation = explain(&mut zone, &to(service));
    format!("{}: {}", explanation.verdict, explanation.reason)
}

fn permit(zone: Zone, name: &str, spec: &str) -> Zone {
    zone.policy("MeshTrafficPermission", name, spec)
}

#[test]
fn the_verdict_names_the_entry_that_decides() {
    let open = || permit(Zone::demo(), "all", ALLOW_ALL);
    let by_rack = "targetRef: {kind: Dataplane, labels: {app: api}}
from: [{targetRef: {kind: Mesh}, default: {action: Allow}}, {targetRef: {kind: MeshSubset, tags: {rack: a}}, default: {action: Deny}}]";
    let by_id = "rules: [{default: {allow: [{spiffeID: {type: Prefix, value: 'spiffe://demo'}}], deny: [{spiffeID: {type: Exact, value: 'spiffe://demo/web'}}]}}]";
    let second = "{type: Dataplane, mesh: demo, name: api-2, networking: {address: 127.0.0.4,
        inbound: [{port: 80, tags: {kuma.io/service: api, kuma.io/protocol: http}}]}}";
    let verdicts = [
        verdict(Zone::demo(), "api"),
        verdict(open(), "db"),
        verdict(permit(open(), "racks", by_rack), "api"),
        verdict(permit(open(), "racks", by_rack).with(second), "api"),
        verdict(permit(open(), "ids", by_id), "api"),
        verdict(permit(Zone::demo(), "racks", by_rack).with("{type: Mesh, name: demo}"), "api"),
        verdict(open(), "apy"),
        verdict(open().with(&second.replace("api-2", "api").replace("port: 80", "state: NotReady, port: 80")), "api"),
    ];
    expect![[r#"
        denied: denied, as no permission matches the caller
        allowed: allowed by MeshTrafficPermission all, from[0]
        denied: denied by MeshTrafficPermission racks, from[1]
        mixed: allowed by MeshTrafficPermission all, from[0]; denied by MeshTrafficPermission racks, from[1]
        denied: denied by MeshTrafficPermission ids, rules[0].default.deny[0]
        allowed: allowed, as permissions do not apply to calls without mTLS
        unreachable: web has no outbound to a service named "apy"; did you mean api?
        unreachable: api has no ready endpoint"#]]
    .assert_eq(&verdicts.join("\n"));
}

#[test]
fn a_request_takes_the_first_route_that_it_fits() {
    let rules = "to: [{targetRef: {kind: MeshService, name: api}, rules: [
  {matches: [{path: {type: PathPrefix, value: /v1}, method: POST, headers: [{name: x-user, type: Prefix, value: a}]}],
   default: {backendRefs: [{kind: MeshServiceSubset, name: api, tags: {version: v1}, weight: 3}, {kind: MeshService, name: web}]}},
  {matches: [{queryParams: [{type: RegularExpression, name: page, value: '[0-9]+'}]}],
   default: {filters: [{type: RequestRedirect, requestRedirect: {hostname: elsewhere, statusCode: 301}}]}}]}]";
    let mut zone = permit(Zone::demo(), "all", ALLOW_ALL).policy("MeshHTTPRoute", "it", rules);
    let mut take = |method: &str, path: &str, user: &str| {
        let headers = vec![("x-user".into(), user.to_owned())];
        let it = explain(&mut zone, &CallRequest { method: method.into(), path: path.into(), headers, ..to("api") });
        let backends: Vec<_> =
            it.backends.iter().map(|it| format!("{}{:?}*{}", it.service, it.tags, it.weight)).collect();
        format!("{} {:?} {backends:?} {:?}", it.verdict, it.status, it.route.map(|route| route.matches.join(", ")))
    };
    let taken = [
        take("POST", "/v1/cart?page=1", "ada"),
        take("POST", "/v12", "ada"),
        take("POST", "/v1", "bob"),
        take("GET", "/v1?x&page=12", "ada"),
        take("GET", "/v1?page=12a", "ada"),
    ];
    expect![[r#"
        allowed None [api{version: v1}*3, web{}*1] Some(path starts with /v1/, method is POST, header x-user starts with a)
        allowed None [api{}*1] None
        allowed None [api{}*1] None
        answered Some(301) [] Some(path starts with /, parameter page matches [0-9]+)
        allowed None [api{}*1] None"#]].assert_eq(&taken.join("\n").replace(['"', '\\'], ""));
}

#[test]
fn each_setting_comes_from_the_policy_with_the_last_word_on_it() {
    let timeout = |target: &str, conf: &str| format!("to: [{{targetRef: {target}, default: {conf}}}]");
    let route = "to: [{targetRef: {kind: MeshService, name: api}, rules: [{matches: [{method: GET}], default: {}}]}]";
    let mut zone = Zone::demo()
        .policy("MeshHTTPRoute", "reads", route)
        .policy("MeshTimeout", "wide", &timeout("{kind: Mesh}", "{connectionTimeout: 1s, idleTimeout: 1m}"))
        .policy("MeshTimeout", "api", &timeout("{kind: MeshService, name: api}", "{connectionTimeout: 2s}"))
        .policy("MeshTimeout", "db", &timeout("{kind: MeshService, name: db}", "{idleTimeout: 9s}"))
        .policy(
            "MeshTimeout",
            "on-reads",
            &timeout("{kind: MeshHTTPRoute, name: reads}", "{http: {requestTimeout: 3s}}"),
        )
        .policy("MeshTimeout", "in", "rules: [{default: {idleTimeout: 4s}}]");
    let explanation = explain(&mut zone, &to("api"));
    let settings = explanation.settings.iter().chain(&explanation.backends[0].receptions[0].settings);
    let line = |Setting { side, field, value, policy }: &Setting| format!("{side} {field} {value} {}\n", policy.name);
    expect![[r#"
        route connectionTimeout "2s" api
        route http.requestTimeout "3s" on-reads
        route idleTimeout "1m0s" wide
        outbound connectionTimeout "2s" api
        outbound idleTimeout "1m0s" wide
        inbound idleTimeout "4s" in
    "#]]
    .assert_eq(&settings.map(line).collect::<String>());
}

#[test]
fn another_zone_has_its_own_say_unless_it_is_on_standby() {
    let failover =
        "to: [{targetRef: {kind: Mesh}, default: {localityAwareness: {crossZone: {failover: [{to: {type: Any}}]}}}}]";
    let east = || permit(with_west(), "all", ALLOW_ALL);
    let ask = |mut east: Zone, west: Option<Zone>| {
        let departure = departure(&mut east, &to("api"));
        assert_eq!(departure.onward.iter().map(|it| it.zone.as_str()).collect::<Vec<_>>(), ["west"]);
        let there = |mut west: Zone| -> Vec<Reception> {
            west.world.engine.inspect(|view| arrive(view, &departure.onward[0].arrival))
        };
        let answer = west.map(there).ok_or("it is offline".to_owned());
        departure.complete(vec![answer]).verdict
    };
    assert_eq!(ask(east(), Some(east())), Verdict::Allowed);
    assert_eq!(ask(east(), Some(Zone::demo())), Verdict::Mixed);
    assert_eq!(ask(east(), None), Verdict::Unknown);
    assert_eq!(ask(east().policy("MeshLoadBalancingStrategy", "near", failover), None), Verdict::Allowed);
}

#[test]
fn an_external_service_is_guarded_by_the_egress() {
    let zone = || identity::zone(identity::BUNDLED, "status: 'True'");
    let by_name = "rules: [{default: {allow: [{sni: {type: Exact, value: sni.extsvc.demo.pay.443}}]}}]";
    assert_eq!(verdict(zone(), "pay"), "denied: denied, as no permission matches the caller");
    let allowed = "allowed: allowed by MeshTrafficPermission pay, rules[0].default.allow[0]";
    assert_eq!(verdict(permit(zone(), "pay", by_name), "pay"), allowed);
}

#[test]
fn a_caller_is_known_by_the_names_that_its_certificate_gets() {
    let tags = Labels::from([("kuma.io/service", "web"), ("kuma.io/protocol", "http"), ("rack", "a")]);
    let issued = ursa_identity::workload_sans("demo", tags.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    let known = explain(&mut Zone::demo(), &to("api")).identities;
    assert_eq!(known.into_iter().map(|name| ursa_identity::San::Uri(name.into())).collect::<Vec<_>>(), issued);
}
