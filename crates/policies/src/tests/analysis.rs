//! What is legal and yet amiss.

use std::time::Duration;

use expect_test::expect;
use ursa_model::{Resource, Secret, Timestamp};
use ursa_translate::analysis::{Survey, analyze};

use crate::fixture::Zone;

const DAY: Duration = Duration::from_secs(24 * 3600);

fn findings_at(mut zone: Zone, now: Timestamp, federated: bool) -> String {
    let survey = Survey { now, horizon: now + 30 * DAY, federated };
    let findings = zone.world.engine.inspect(|view| analyze(view, &"demo".into(), &survey));
    findings.iter().map(|it| format!("{} {}: {}\n", it.code, it.resource.name, it.message)).collect()
}

fn findings(zone: Zone) -> String {
    findings_at(zone, Timestamp::now(), false)
}

fn from(target: &str, callers: &str, action: &str) -> String {
    format!("targetRef: {target}\nfrom: [{{targetRef: {callers}, default: {{action: {action}}}}}]")
}

fn open() -> Zone {
    Zone::demo().policy("MeshTrafficPermission", "open", &from(MESH, MESH, "Allow"))
}

fn timeout(target: &str, to: &str, conf: &str) -> String {
    format!("targetRef: {target}\nto: [{{targetRef: {to}, default: {conf}}}]")
}

const MESH: &str = "{kind: Mesh}";
const WEB: &str = "{kind: Dataplane, labels: {app: web}}";
const API: &str = "{kind: MeshService, name: api}";

#[test]
fn a_policy_must_select_a_proxy_and_a_destination() {
    let nobody = timeout("{kind: Dataplane, labels: {app: wed}}", MESH, "{idleTimeout: 1s}");
    let zone = open()
        .policy("MeshTimeout", "fine", &timeout(WEB, API, "{idleTimeout: 1s}"))
        .policy("MeshTimeout", "nobody", &nobody)
        .policy("MeshTimeout", "nowhere", &timeout(WEB, "{kind: MeshService, name: apy}", "{idleTimeout: 1s}"));
    expect![[r#"
        selects-nothing nobody: it selects no proxy
        selects-nothing nowhere: it names no service or route that exists
    "#]]
    .assert_eq(&findings(zone));

    let copy = crate::fixture::document("MeshTimeout", "copy", &nobody) + "\nlabels: {kuma.io/origin: global}";
    assert_eq!(findings_at(open().with(&copy), Timestamp::now(), true), "");
}

#[test]
fn a_policy_is_overridden_only_if_no_field_of_it_counts_anywhere() {
    let route = |backend: &str| {
        format!(
            "to: [{{targetRef: {API}, rules: [{{matches: [{{method: GET}}], default: {{backendRefs: [{backend}]}}}}]}}]"
        )
    };
    let zone = open()
        .policy("MeshTimeout", "a-wins", &timeout(MESH, MESH, "{idleTimeout: 1s}"))
        .policy("MeshTimeout", "b-loses", &timeout(MESH, API, "{idleTimeout: 2s}"))
        .policy("MeshTimeout", "c-keeps-a-field", &timeout(MESH, MESH, "{idleTimeout: 3s, connectionTimeout: 3s}"))
        .policy("MeshTimeout", "d-loses-only-on-web", &timeout(MESH, MESH, "{http: {requestTimeout: 4s}}"))
        .policy("MeshTimeout", "e-on-web", &timeout(WEB, MESH, "{http: {requestTimeout: 5s}}"))
        .policy("MeshTimeout", "in-1", "rules: [{default: {idleTimeout: 1s}}]")
        .policy("MeshTimeout", "in-2", "rules: [{default: {idleTimeout: 2s}}]")
        .policy("MeshHTTPRoute", "route-1", &route(API))
        .policy("MeshHTTPRoute", "route-2", &route("{kind: MeshService, name: web}"))
        .policy("MeshTrafficPermission", "z-ban", &from(MESH, "{kind: MeshSubset, tags: {rack: a}}", "Deny"))
        .policy("MeshTrafficPermission", "a-ban", &from(MESH, "{kind: MeshSubset, tags: {rack: b}}", "Deny"));
    expect![[r#"
        overridden route-2: wherever it applies, it gives way to MeshHTTPRoute route-1
        overridden b-loses: wherever it applies, it gives way to MeshTimeout a-wins, MeshTimeout e-on-web
        overridden in-2: wherever it applies, it gives way to MeshTimeout in-1
        overridden z-ban: wherever it applies, it gives way to MeshTrafficPermission open
    "#]]
    .assert_eq(&findings(zone));
}

#[test]
fn a_route_must_lead_to_a_service_that_exists() {
    let backends = "[{kind: MeshService, name: db}, {kind: MeshService, name: dc}, {kind: MeshService, name: db, port: 1},
        {kind: MeshServiceSubset, name: api, tags: {version: v1}}, {kind: MeshServiceSubset, name: api, tags: {version: v9}}]";
    let spec = format!("to: [{{targetRef: {API}, rules: [{{default: {{backendRefs: {backends}}}}}]}}]");
    expect![[r#"
        missing-backend it: it routes to MeshService db port 1, which does not exist
        missing-backend it: it routes to MeshService dc, which does not exist
        missing-backend it: it routes to MeshServiceSubset api version=v9, which does not exist
    "#]]
    .assert_eq(&findings(open().policy("MeshTCPRoute", "it", &spec)));
}

#[test]
fn mtls_and_permissions_need_each_other() {
    let found = [
        findings(open()),
        findings(Zone::demo()),
        findings(Zone::demo().policy("MeshTrafficPermission", "web", &from(WEB, MESH, "Deny"))),
        findings(open().with("{type: Mesh, name: demo}")),
    ];
    expect![[r#"
        no-permission demo: mTLS is on and there is no MeshTrafficPermission, so every call over mTLS is denied
        no-permission demo: no permission applies to api, db, so every call there over mTLS is denied
        permission-without-mtls open: it has no effect, as the proxies that it selects lack mTLS
    "#]]
    .assert_eq(&found.concat());
}

#[test]
fn an_authority_is_reported_from_a_month_before_its_end() {
    let made = ursa_identity::self_signed_server(&["localhost"], Timestamp::now()).unwrap();
    let at = |now| {
        let mut zone = open();
        zone.put(Resource::new("demo", "demo.ca-builtin-cert-ca", Secret::new(&made.cert_pem)));
        zone.put(Resource::new("demo", "demo.ca-builtin-key-ca", Secret::new(&made.key_pem)));
        findings_at(zone, now, false)
    };
    let said = |verb| {
        format!("certificate-expiry demo: a certificate of its mTLS backend ca {verb} at {:.0}\n", made.not_after)
    };
    assert_eq!(at(made.not_after - 31 * DAY), "");
    assert_eq!(at(made.not_after - 29 * DAY), said("expires"));
    assert_eq!(at(made.not_after + DAY), said("expired"));
}
