//! A real gRPC client, configured by xDS, calls sidecars over mTLS.

use std::{collections::BTreeSet, fs};

use anyhow::ensure;
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, GrpcClient, Protocol, Proxy, Proxyless, Service, Variant, Workload, eventually};

use crate::shop;

const BACKEND: &str = "backend-grpc";
const TIMEOUT_AND_RETRY: &str = "
type: MeshTimeout
mesh: shop
name: impatient
spec: {to: [{targetRef: {kind: MeshService, name: backend-grpc}, default: {http: {requestTimeout: 2s}}}]}
---
type: MeshRetry
mesh: shop
name: again
spec: {to: [{targetRef: {kind: Mesh}, default: {grpc: {numRetries: 2, retryOn: [Unavailable]}}}]}
";
const IDENTIFIED: &str = "
{type: Mesh, name: shop, meshServices: {mode: Exclusive}}
---
type: MeshIdentity
mesh: shop
name: workloads
spec:
  selector: {dataplane: {matchLabels: {}}}
  provider: {type: Bundled, bundled: {autogenerate: {enabled: true}, insecureAllowSelfSigned: true}}
---
type: MeshTrafficPermission
mesh: shop
name: caller
spec: {rules: [{default: {allow: [{spiffeID: {type: Exact, value: spiffe://shop.east.mesh.local/workload/caller}}]}}]}
";

async fn answered_by(client: &mut GrpcClient, wanted: &[&str]) {
    let spread = async || {
        let mut answers = BTreeSet::new();
        for _ in 0..30 {
            answers.insert(client.call(BACKEND, "Name").await?);
        }
        ensure!(answers.iter().eq(wanted), "{answers:?}");
        Ok(())
    };
    eventually(spread).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stock_client_follows_routes_timeouts_and_retries_and_checks_its_servers() {
    let zone = shop::lone_zone().await;
    let backend = |colour| shop::backend(&zone, colour, Protocol::Grpc, Variant::Delta);
    let (blue, _green) = tokio::join!(backend("blue"), backend("green"));
    let launcher = Proxyless::start(&zone, "shop", "caller", &[BACKEND, "impostor"]).await.unwrap();
    let client = &mut launcher.client(&[]).unwrap();
    answered_by(client, &["backend.blue in east", "backend.green in east"]).await;

    // No call fails on the way from one backend to the other.
    for colour in ["green", "blue", "green"] {
        zone.apply(&shop::route(BACKEND, &[("/", &[(colour, 1)])])).unwrap();
        let switched = async || {
            for _ in 0..12 {
                let answer = client.call(BACKEND, "Name").await?;
                assert!(answer.starts_with("backend."), "{answer}");
                ensure!(answer.contains(colour), "{answer}");
            }
            Ok(())
        };
        eventually(switched).await.unwrap();
    }
    zone.apply(&shop::route(BACKEND, &[("/", &[("blue", 1), ("green", 1)])])).unwrap();
    answered_by(client, &["backend.blue in east", "backend.green in east"]).await;

    client.expect(BACKEND, "Flaky", "UNAVAILABLE").await.unwrap();
    client.expect(BACKEND, "Slow", "backend.").await.unwrap();
    zone.apply(TIMEOUT_AND_RETRY).unwrap();
    eventually(async || client.expect(BACKEND, "Flaky", "backend.").await).await.unwrap();
    client.expect(BACKEND, "Slow", "DEADLINE_EXCEEDED").await.unwrap();

    // This record leads to a sidecar with another service's certificate.
    let mut impostor = zone.get(&blue.proxy.path).await.unwrap();
    impostor["networking"]["inbound"][0]["tags"]["kuma.io/service"] = "impostor".into();
    let impostor =
        json!({"type": "Dataplane", "mesh": "shop", "name": "impostor", "networking": impostor["networking"]});
    zone.apply(&impostor.to_string()).unwrap();
    eventually(async || client.expect("impostor", "Name", "did not match").await).await.unwrap();

    zone.ctl(&["delete", "meshtrafficpermission", "everyone", "--mesh=shop"], "").unwrap();
    eventually(async || client.expect(BACKEND, "Name", "PERMISSION_DENIED").await).await.unwrap();
    let insight = zone.get("/meshes/shop/dataplanes/caller/_overview").await.unwrap();
    assert!(!insight.to_string().contains("responsesRejected") && !zone.process.log().contains("rejected"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_fails_over_to_another_zone_with_a_renewed_certificate() {
    let mut global = ControlPlane::global().unwrap();
    global.start().await.unwrap();
    global.apply(&shop::mesh("10s")).unwrap();
    let (mut east, mut west) = (global.zone("east").await.unwrap(), global.zone("west").await.unwrap());
    // The dead instance stays listed, so only the client can notice.
    east.process.set("URSA_XDS_DATAPLANE_DEREGISTRATION_DELAY", "1h");
    tokio::try_join!(east.start(), west.start()).unwrap();
    let backend = |zone| shop::backend(zone, "blue", Protocol::Grpc, Variant::Delta);
    let (mut near, _far, ingress) =
        tokio::join!(backend(&east), backend(&west), Proxy::ingress(&global, &west, Variant::Delta));
    ingress.as_ref().unwrap().wait_until_ready().await.unwrap();
    let launcher = Proxyless::start(&east, "shop", "caller", &[BACKEND]).await.unwrap();
    let client = &mut launcher.client(&["GRPC_EXPERIMENTAL_XDS_SNI"]).unwrap();
    answered_by(client, &["backend.blue in east"]).await;

    // Two renewals outlast the certificate that the client started with.
    let mut certificates = BTreeSet::new();
    let renewed = async || {
        certificates.insert(fs::read(launcher.process.home().join("identity.pem"))?);
        ensure!(certificates.len() > 2);
        Ok(())
    };
    eventually(renewed).await.unwrap();
    answered_by(client, &["backend.blue in east"]).await;
    near.proxy.process.kill();
    answered_by(client, &["backend.blue in west"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_with_a_mesh_identity_calls_a_mesh_service() {
    let mut zone = ControlPlane::lone_zone("east").unwrap();
    zone.process.set("URSA_DP_SERVER_AUTHN_DP_PROXY_TYPE", "none");
    zone.start().await.unwrap();
    zone.apply(IDENTIFIED).unwrap();
    let service = Service { mesh: "shop", name: "backend", protocols: &[Protocol::Grpc], ..Service::default() };
    let mut target = String::new();
    let name_workload = |dataplane: &mut Value| {
        dataplane["labels"] = json!({"kuma.io/workload": "backend"});
        target = format!("{BACKEND}:{}", dataplane["networking"]["inbound"][0]["port"]);
    };
    let backend = Workload::start_with(&zone, service, Variant::Delta, name_workload).await.unwrap();
    eventually(async || zone.get(&format!("/meshes/shop/meshservices/{BACKEND}")).await).await.unwrap();
    let launcher = Proxyless::start(&zone, "shop", "caller", &[&target]).await.unwrap();
    let client = &mut launcher.client(&[]).unwrap();
    let secure = async || {
        client.expect(&target, "Name", "backend in east").await?;
        ensure!(backend.proxy.count(&zone, "", "rbac.allowed").await? > 0, "no permission was checked");
        Ok(())
    };
    eventually(secure).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_needs_no_certificate_in_a_mesh_without_tls() {
    let mut zone = ControlPlane::lone_zone("east").unwrap();
    zone.start().await.unwrap();
    zone.apply("{type: Mesh, name: shop}").unwrap();
    let _backend = shop::backend(&zone, "blue", Protocol::Grpc, Variant::Delta).await;
    let launcher = Proxyless::start(&zone, "shop", "caller", &[BACKEND]).await.unwrap();
    answered_by(&mut launcher.client(&[]).unwrap(), &["backend.blue in east"]).await;
}
