//! MeshIdentity, MeshTrust, and the zone proxies that belong to a mesh.

use expect_test::expect;
use ursa_envoy::ResourceType;
use ursa_model::{MeshIdentity, Timestamp};
use ursa_translate::mtls::Subject;

use crate::fixture::{Zone, pick};

const MESH: &str = "
{type: Mesh, name: demo, meshServices: {mode: Exclusive}}
---
{type: Secret, mesh: demo, name: id-root-ca, data: YQ==}
---
{type: Secret, mesh: demo, name: id-private-key, data: YQ==}
---
type: Dataplane
mesh: demo
name: web
labels: {kuma.io/workload: web}
networking:
  address: 127.0.0.1
  inbound: [{port: 80, tags: {kuma.io/service: web}}]
  outbound:
    - {port: 1, backendRef: {kind: MeshMultiZoneService, name: api, port: 80}}
    - {port: 2, backendRef: {kind: MeshExternalService, name: pay, port: 443}}
---
type: Dataplane
mesh: demo
name: gate
labels: {kuma.io/workload: gate}
networking:
  address: 127.0.0.2
  listeners: [{type: ZoneEgress, address: 127.0.0.2, port: 1, name: out}, {type: ZoneIngress, address: 127.0.0.2, port: 2, name: in}]
---
{type: MeshExternalService, mesh: demo, name: pay, spec: {match: {port: 443}, endpoints: [{address: 127.0.0.9, port: 443}]}}
---
{type: MeshMultiZoneService, mesh: demo, name: api, spec: {ports: [{port: 80}], selector: {meshService: {matchLabels: {app: api}}}}}
---
{type: MeshService, mesh: demo, name: api-w, labels: {app: api, kuma.io/origin: global, kuma.io/zone: west}, spec: {ports: [{port: 80}]}}
---
{type: MeshService, mesh: demo, name: api-n, labels: {app: api, kuma.io/origin: global, kuma.io/zone: north}, spec: {ports: [{port: 80}]}}
---
{type: MeshZoneAddress, mesh: demo, name: north, labels: {kuma.io/zone: north}, spec: {address: 127.0.0.3, port: 1}}
";
pub(super) const BUNDLED: &str = "{type: Bundled, bundled: {autogenerate: {enabled: true}}}";
const INBOUND: &str = "inbound:127.0.0.1:80";

pub(super) fn zone(provider: &str, ready: &str) -> Zone {
    let spec = format!("{{selector: {{dataplane: {{}}}}, provider: {provider}}}");
    Zone::empty()
        .with(MESH)
        .policy("MeshIdentity", "id", &spec)
        .status::<MeshIdentity>("id", &format!("conditions: [{{type: Ready, {ready}}}]"))
}

fn trust(zone: Zone, name: &str, pem: &str) -> Zone {
    zone.policy(
        "MeshTrust",
        name,
        &format!("{{trustDomain: {name}.test, caBundles: [{{type: Pem, pem: {{value: {pem:?}}}}}]}}"),
    )
}

#[test]
fn an_identity_acts_once_it_is_ready_and_goes_on_when_it_fails() {
    for (ready, secured) in [
        ("status: 'True'", true),
        ("status: 'False', reason: Failure", false),
        ("status: 'False', reason: Degraded", true),
    ] {
        let web = zone(BUNDLED, ready).proxy("web");
        assert_eq!(!pick(&web.listener(INBOUND), "requireClientCertificate").is_empty(), secured, "{ready}");
        let subjects: Vec<_> = web.0.certificates.iter().map(|request| request.subject.clone()).collect();
        assert_eq!(
            subjects,
            Vec::from_iter(secured.then(|| Subject::Identity("spiffe://demo.east.mesh.local/workload/web".into())))
        );
    }
}

#[test]
fn a_proxy_that_gets_no_id_stays_closed_and_is_named() {
    let nameless = "{type: Dataplane, mesh: demo, name: web, networking: {address: 127.0.0.1, inbound: [{port: 80, tags: {kuma.io/service: web}}]}}";
    let web = zone(BUNDLED, "status: 'True'").with(nameless).proxy("web");
    assert_eq!(
        (pick(&web.listener(INBOUND), "requireClientCertificate").as_str(), web.0.certificates.len()),
        ("true\n", 0)
    );
    expect!["MeshIdentity demo/id gives it no SPIFFE ID, so it gets no certificate: there is no value for .Workload"]
        .assert_eq(&web.0.faults[0].message);
}

#[test]
fn one_bad_trust_spoils_no_other() {
    let good = ursa_identity::self_signed_server(&["good.test"], Timestamp::UNIX_EPOCH).unwrap().cert_pem;
    let bad = "-----BEGIN CERTIFICATE-----\nYWJj\n-----END CERTIFICATE-----\n";
    let web = trust(trust(zone(BUNDLED, "status: 'True'"), "good", &good), "bad", bad).proxy("web");
    let domains = pick(&web.get(ResourceType::Secret, "system_trust_bundle"), "trustDomains");
    assert!(domains.contains("good.test") && !domains.contains("bad.test"), "{domains}");
    assert_eq!(web.0.faults.iter().map(|fault| fault.culprit.name.as_str()).collect::<Vec<_>>(), ["bad"]);
}

#[test]
fn spire_serves_the_secrets_itself() {
    let web = zone("{type: Spire, spire: {agent: {timeout: 3s}}}", "status: 'True'").proxy("web");
    assert!(web.0.certificates.is_empty());
    assert_eq!(web.cluster("system_identity_sds-spire-agent")["connectTimeout"], "3s");
    expect![[r#"
        [{name:spiffe://demo.east.mesh.local/workload/web,sdsConfig:{apiConfigSource:{apiType:GRPC,grpcServices:[{envoyGrpc:{clusterName:system_identity_sds-spire-agent}}],transportApiVersion:V3},resourceApiVersion:V3}}]
    "#]].assert_eq(&pick(&web.listener(INBOUND), "tlsCertificateSdsSecretConfigs"));
}

#[test]
fn each_zone_is_asked_by_the_server_name_that_its_ingress_knows() {
    let cluster = zone(BUNDLED, "status: 'True'").proxy("web").cluster("demo_api___mzsvc_80");
    assert_eq!(pick(&cluster["transportSocketMatches"], "match"), "{kuma.io/zone:west}\n");
    expect![[r#"
        sni.mzsvc.demo.api.80
        a0c794ccfb4ea2fd0.api.80.demo.mzms
    "#]]
    .assert_eq(&pick(&cluster, "sni"));
}

#[test]
fn a_meshs_own_proxies_take_what_its_callers_send() {
    let mut zone = zone(BUNDLED, "status: 'True'");
    let (web, gate) = (zone.proxy("web"), zone.proxy("gate"));
    let (cluster, egress) = (web.cluster("demo_pay___extsvc_443"), gate.listener("self_zoneegress_dp_out"));
    assert_eq!(pick(&cluster, "sni"), "sni.extsvc.demo.pay.443\n");
    assert_eq!(pick(&egress, "serverNames"), "[sni.extsvc.demo.pay.443]\n");
    assert_eq!(pick(&cluster, "exact"), "spiffe://demo.east.mesh.local/workload/gate\n");
    assert_eq!(pick(&web.endpoints("demo_pay___extsvc_443"), "socketAddress"), "{address:127.0.0.2,portValue:1}\n");
    assert!(pick(&egress, "onNoMatch").contains("DENY"), "closed until a permission opens it");
    assert_eq!(pick(&gate.listener("self_zoneingress_dp_in"), "serverNames"), "[sni.mzsvc.demo.api.80]\n");
}

#[test]
fn tls_versions_bind_the_way_to_a_meshs_egress_which_stays_strict() {
    let service = "{match: {port: 443}, endpoints: [{address: 127.0.0.9, port: 443}], tls: {enabled: true, verification: {mode: SkipAll}}}";
    let mut zone = zone(BUNDLED, "status: 'True'").policy("MeshExternalService", "pay", service).policy(
        "MeshTLS",
        "modern",
        "rules: [{default: {mode: Permissive, tlsVersion: {min: TLS13}}}]",
    );
    let (web, gate) = (zone.proxy("web"), zone.proxy("gate"));
    let egress = gate.listener("self_zoneegress_dp_out");
    assert_eq!(egress["filterChains"].as_array().unwrap().len(), 1);
    let hops = [web.cluster("demo_pay___extsvc_443"), egress, gate.cluster("kri_extsvc_demo___pay_443")];
    assert_eq!(hops.map(|hop| pick(&hop, "tlsMinimumProtocolVersion")), ["TLSv1_3\n", "TLSv1_3\n", ""]);
}

#[test]
fn an_external_service_with_tls_material_that_envoy_would_refuse_is_left_out() {
    let good = ursa_identity::self_signed_server(&["good.test"], Timestamp::UNIX_EPOCH).unwrap();
    for spoilt in [None, Some(0), Some(1), Some(2)] {
        let mut parts = [good.cert_pem.as_str(), &good.cert_pem, &good.key_pem];
        spoilt.into_iter().for_each(|index: usize| parts[index] = "junk");
        let [ca, cert, key] = parts.map(|part| format!("{{inlineString: {part:?}}}"));
        let tls = format!("{{enabled: true, verification: {{caCert: {ca}, clientCert: {cert}, clientKey: {key}}}}}");
        let service = format!("{{match: {{port: 443}}, endpoints: [{{address: 127.0.0.9, port: 443}}], tls: {tls}}}");
        let gate = zone(BUNDLED, "status: 'True'").policy("MeshExternalService", "pay", &service).proxy("gate");
        let served = gate.names(ResourceType::Cluster).iter().any(|name| name.contains("pay"));
        assert_eq!(served, spoilt.is_none(), "{spoilt:?}");
    }
}

#[test]
fn an_external_service_s_cluster_is_withheld_while_its_client_key_does_not_fit() {
    let [own, other] = [(); 2].map(|()| ursa_identity::self_signed_server(&["a.test"], Timestamp::UNIX_EPOCH).unwrap());
    let given = format!(
        "mode: SkipCA, clientCert: {{inlineString: {:?}}}, clientKey: {{inlineString: {:?}}}",
        own.cert_pem, other.key_pem
    );
    let tls = format!("{{enabled: true, verification: {{{given}}}}}");
    let service = format!("{{match: {{port: 443}}, endpoints: [{{address: 127.0.0.9, port: 443}}], tls: {tls}}}");
    let gate = zone(BUNDLED, "status: 'True'").policy("MeshExternalService", "pay", &service).proxy("gate");
    let cluster = "kri_extsvc_demo___pay_443";
    assert_eq!(gate.0.config.withheld, [(ResourceType::Cluster, cluster.into())]);
    assert!(!gate.names(ResourceType::Cluster).contains(&cluster.into()));
    assert_eq!(pick(&gate.listener("self_zoneegress_dp_out"), "cluster").trim(), cluster);
    assert_eq!(gate.0.faults[0].culprit.name, "pay");
}

#[test]
fn a_narrow_deny_comes_before_a_wide_allow_whatever_their_names() {
    let rule = |list, how, id| {
        format!("rules: [{{default: {{{list}: [{{spiffeID: {{type: {how}, value: 'spiffe://demo.test/{id}'}}}}]}}}}]")
    };
    for [allowing, denying] in [["a", "b"], ["b", "a"]] {
        let mut zone = zone(BUNDLED, "status: 'True'")
            .policy("MeshTrafficPermission", allowing, &rule("allow", "Prefix", "ns"))
            .policy("MeshTrafficPermission", denying, &rule("deny", "Exact", "ns/one"));
        let matchers = pick(&zone.proxy("web").listener(INBOUND), "onMatch");
        assert_eq!(Vec::from_iter(matchers.lines().map(|line| line.contains("DENY"))), [true, false], "{matchers}");
    }
}
