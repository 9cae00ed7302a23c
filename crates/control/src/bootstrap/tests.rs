use ursa_envoy::pb::envoy::config::bootstrap::v3 as pb;
use ursa_model::{Registry, Timestamp, core_kinds};

use super::*;

const WEB: &str = "{type: Dataplane, mesh: demo, name: web-1,
  networking: {address: 10.0.0.1, admin: {port: 1234}, inbound: [{port: 80, tags: {kuma.io/service: web}}]}}";

async fn bootstrap(adjust: impl FnOnce(&mut Settings)) -> Bootstrap {
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    store.put(Resource::new("", "demo", Mesh::default())).await.unwrap();
    let own = ursa_identity::self_signed_server(&["*.zone.test", "::1"], Timestamp::now()).unwrap();
    let mut settings = Settings {
        authentication: Authentication { dataplanes: true, zone_proxies: true, services: false },
        delta_by_default: false,
        probes: true,
        certificate: ServerCertificate::fixed(ursa_net::tls::Identity::new(own.cert_pem, own.key_pem)).unwrap().into(),
        xds_host: String::new(),
        xds_port: 5678,
        xds_connect_timeout: Duration::from_millis(1500),
        reloadable_tokens: false,
        admin_address: "127.0.0.1".into(),
        admin_port: 9901,
        admin_unix_socket: true,
    };
    adjust(&mut settings);
    Bootstrap::new(store, settings).unwrap()
}

fn ask(bootstrap: &Bootstrap, host: &str, overrides: Value) -> Result<Value, Error> {
    let mut request = json!({
        "mesh": "demo", "name": "web-1", "dataplaneToken": "token", "dataplaneResource": WEB, "workdir": "/run/web",
        "features": null, "version": {"envoy": {"version": "1.40"}},
    });
    request.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    let written = serde_saphyr::from_str(&bootstrap.answer(host, request.to_string().as_bytes())?.yaml).unwrap();
    ursa_envoy::json::from_value::<pb::Bootstrap>(&written).unwrap();
    Ok(written)
}

#[tokio::test]
async fn the_node_carries_what_the_launcher_said() {
    let written = ask(&bootstrap(|_| ()).await, "a.zone.test", json!({})).unwrap();
    assert_eq!((&written["node"]["id"], &written["node"]["cluster"]), (&json!("demo.web-1"), &json!("web")));
    let metadata = &written["node"]["metadata"];
    assert_eq!((&metadata["dataplane.resource"], &metadata["dataplane.admin.port"]), (&json!(WEB), &json!("1234")));
    assert_eq!(metadata["version"]["envoy"]["version"], "1.40");
    assert_eq!(written["admin"]["address"]["pipe"]["path"], "/run/web/kuma-envoy-admin.sock");
}

#[tokio::test]
async fn a_proxys_own_choice_of_variant_wins_in_both_directions() {
    for (default, unset) in [(false, "GRPC"), (true, "DELTA_GRPC")] {
        let bootstrap = bootstrap(|settings| settings.delta_by_default = default).await;
        for (features, expected) in
            [(json!([]), unset), (json!([feature::DELTA]), "DELTA_GRPC"), (json!([feature::SOTW]), "GRPC")]
        {
            let written = ask(&bootstrap, "[::1]", json!({"features": features})).unwrap();
            assert_eq!(written["dynamicResources"]["adsConfig"]["apiType"], expected);
        }
    }
}

#[tokio::test]
async fn a_reloadable_token_is_read_from_its_file() {
    let bootstrap = bootstrap(|settings| settings.reloadable_tokens = true).await;
    let written = ask(&bootstrap, "[::1]", json!({"dataplaneTokenPath": "/run/token"})).unwrap();
    let service = &written["dynamicResources"]["adsConfig"]["grpcServices"][0];
    assert_eq!(
        (&service["googleGrpc"]["targetUri"], &service["initialMetadata"]),
        (&json!("[::1]:5678"), &Value::Null)
    );
}

#[tokio::test]
async fn each_refusal_says_why() {
    let bootstrap = bootstrap(|_| ()).await;
    let refusal = |overrides| ask(&bootstrap, "a.zone.test", overrides).unwrap_err();
    assert!(matches!(refusal(json!({"dataplaneToken": ""})), Error::NoToken));
    assert!(matches!(refusal(json!({"proxyType": "other"})), Error::Malformed(_)));
    assert!(matches!(refusal(json!({"dataplaneResource": ""})), Error::NotFound(_)));
    assert!(matches!(refusal(json!({"name": "someone-else"})), Error::InvalidResource(_)));
    assert!(matches!(refusal(json!({"caCert": "junk"})), Error::NotACa(_)));
    assert!(matches!(
        refusal(json!({"mesh": "new", "dataplaneResource": WEB.replace("demo", "new")})),
        Error::NoMesh(_)
    ));
    assert!(ask(&bootstrap, "a.b.zone.test", json!({})).unwrap_err().to_string().contains("*.zone.test, ::1"));
}
