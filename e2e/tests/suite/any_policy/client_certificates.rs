//! An egress loads every client key that the API takes, and is never sent one that does not fit its certificate.

use anyhow::ensure;
use rcgen::{CertificateParams, KeyPair};
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, Proxy, Variant, eventually};

use super::{MESH, resource};

fn certificate(key: &str) -> String {
    CertificateParams::default().self_signed(&KeyPair::from_pem(key).unwrap()).unwrap().pem()
}

fn service(name: &str, cert: Value, key: Value) -> String {
    let tls = json!({"enabled": true, "verification": {"mode": "SkipCA", "clientCert": cert, "clientKey": key}});
    let spec = json!({"match": {"port": 443}, "endpoints": [{"address": "127.0.0.1", "port": 443}], "tls": tls});
    resource("MeshExternalService", name, spec).to_string()
}

async fn egress() -> (ControlPlane, Proxy) {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    zone.apply(&format!("{MESH}\nrouting: {{zoneEgress: true}}")).unwrap();
    let egress = Proxy::egress(&zone, &zone, Variant::StateOfTheWorld).await.unwrap();
    (zone, egress)
}

#[tokio::test]
async fn envoy_loads_each_kind_of_key() {
    let (zone, egress) = egress().await;
    let pkcs1 = ursa_identity::SigningKey::generate_pem().unwrap();
    let curves = [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384, &rcgen::PKCS_ECDSA_P521_SHA512];
    let pkcs8 = curves.into_iter().chain([&rcgen::PKCS_RSA_SHA256]);
    let pkcs8 = pkcs8.map(|algorithm| KeyPair::generate_for(algorithm).unwrap().serialize_pem());
    for (index, key) in pkcs8.chain([pkcs1.replace("RSA PRIVATE", "PRIVATE"), pkcs1]).enumerate() {
        let [cert, key] = [certificate(&key), key].map(|pem| json!({"inlineString": pem}));
        zone.apply(&service(&format!("kind-{index}"), cert, key)).unwrap();
    }
    let all_loaded = async || {
        let clusters = zone.get_text(&format!("{}/clusters", egress.path)).await?;
        ensure!((0..6).all(|index| clusters.contains(&format!("kind-{index}"))), "only {clusters}");
        Ok(())
    };
    eventually(all_loaded).await.unwrap();
    assert_eq!(egress.count(&zone, "", ".update_rejected").await.unwrap(), 0);
}

#[tokio::test]
async fn two_secrets_are_replaced_in_turn() {
    let (zone, egress) = egress().await;
    let put = |name: &str, pem: &str| {
        let secret = json!({"type": "Secret", "mesh": "any", "name": name, "data": ursa_model::Blob::new(pem)});
        zone.apply(&secret.to_string()).unwrap();
    };
    let reaches = async |updates: u64, is_rejected: bool| {
        let shown = zone.get("/meshes/any/meshexternalservices/pay").await?.to_string();
        ensure!(shown.contains("does not belong") == is_rejected, "{shown}");
        ensure!(zone.get_text(&format!("{}/clusters", egress.path)).await?.contains("pay"), "no cluster");
        ensure!(egress.count(&zone, "cluster_manager", ".cluster_modified").await? == updates, "another cluster");
        Ok(())
    };
    let [old, new] = [(); 2].map(|()| KeyPair::generate().unwrap().serialize_pem());
    let pay = service("pay", json!({"secret": "cert"}), json!({"secret": "key"}));
    put("cert", &certificate(&old));
    put("key", &old);
    zone.apply(&pay).unwrap();
    eventually(async || reaches(0, false).await).await.unwrap();

    put("cert", &certificate(&new));
    eventually(async || reaches(0, true).await).await.unwrap();
    assert!(zone.apply(&pay).is_err_and(|refusal| refusal.to_string().contains("clientKey")));

    put("key", &new);
    eventually(async || reaches(1, false).await).await.unwrap();
    assert_eq!(egress.count(&zone, "", ".update_rejected").await.unwrap(), 0);
}
