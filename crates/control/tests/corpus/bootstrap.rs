//! Kuma's bootstraps, for the same requests and settings.

use std::time::Duration;

use serde_json::{Value, json};
use ursa_control::{
    bootstrap::{Bootstrap, Settings},
    proxies::Authentication,
};
use ursa_model::{Dataplane, Mesh, Registry, Resource, Timestamp, core_kinds};
use ursa_net::{ServerCertificate, tls::Identity};
use ursa_store::Store;

use super::*;
use crate::redaction::walk;

const KNOWN: &[Known] = &[
    Known {
        name: "The bootstrap's `listener` tag",
        cases: "",
        erase: |it| _ = it["statsConfig"]["statsTags"][5]["regex"].take(),
    },
    Known { name: "The admin interface's access log", cases: "", erase: |it| remove(it, "accessLog") },
    Known { name: "The address of xDS", cases: "", erase: address_of_xds },
    Known { name: "The largest xDS message", cases: "", erase: |it| remove(it, "grpc.max_receive_message_length") },
];

fn remove(bootstrap: &mut Value, field: &'static str) {
    walk(bootstrap, &mut |value| _ = value.as_object_mut().and_then(|fields| fields.remove(field)));
}

fn address_of_xds(bootstrap: &mut Value) {
    remove(bootstrap, "dnsLookupFamily");
    if bootstrap.to_string().contains("fd00:") {
        remove(bootstrap, "sni");
    }
}

async fn ours(shared: &Value, case: &Value) -> Value {
    let (mut request, params) = (case["request"].clone(), &case["params"]);
    request["version"] = shared["version"].clone();
    let (mesh, name) = (request["mesh"].as_str().unwrap(), request["name"].as_str().unwrap());
    let mut dataplane = shared["dataplane"].clone();
    dataplane["networking"]["admin"] = case["dataplaneAdminPort"].as_u64().map(|port| json!({"port": port})).into();
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    let exclusive: Mesh = serde_json::from_value(json!({"meshServices": {"mode": "Exclusive"}})).unwrap();
    store.put(Resource::new("", mesh, exclusive)).await.unwrap();
    store.put(Resource::new(mesh, name, serde_json::from_value::<Dataplane>(dataplane).unwrap())).await.unwrap();

    let host = params["xdsHost"].as_str().unwrap_or("localhost");
    let own = ursa_identity::self_signed_server(&[host], Timestamp::now()).unwrap();
    let timeout = params["xdsConnectTimeout"].as_str().map(|it| it.parse::<ursa_model::Duration>().unwrap().to_std());
    let settings = Settings {
        authentication: Authentication {
            dataplanes: case["tokenRequired"] == true,
            zone_proxies: true,
            services: false,
        },
        delta_by_default: false,
        probes: case["hds"] == true,
        certificate: ServerCertificate::fixed(Identity::new(own.cert_pem, own.key_pem)).unwrap().into(),
        xds_host: host.to_owned(),
        xds_port: params["xdsPort"].as_u64().unwrap_or(5678) as u16,
        xds_connect_timeout: timeout.unwrap_or(Duration::from_secs(1)),
        reloadable_tokens: case["reloadableTokens"] == true,
        admin_address: params["adminAddress"].as_str().unwrap_or("127.0.0.1").to_owned(),
        admin_port: params["adminPort"].as_u64().unwrap_or(0) as u32,
        admin_unix_socket: false,
    };
    let reply = Bootstrap::new(store, settings).unwrap().answer(host, request.to_string().as_bytes()).unwrap();
    serde_saphyr::from_str(&reply.yaml).unwrap()
}

/// Each side has a CA of its own, and protobuf does not tell a default from an absent field.
fn normalise(bootstrap: &mut Value) {
    walk(bootstrap, &mut |value| {
        if let Some(certificate) = value.get_mut("inlineBytes") {
            *certificate = "CA".into();
        }
    });
    let version = &mut bootstrap["node"]["metadata"]["version"];
    walk(version, &mut |value| {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|_, field| *field != json!(false));
        }
    });
    if let Some(clusters) = bootstrap["staticResources"]["clusters"].as_array_mut() {
        clusters.sort_by_key(|cluster| cluster["name"].to_string());
    }
}

#[tokio::test]
async fn launchers_get_kumas_bootstrap() {
    let folder = PathBuf::from(std::env::var("KUMA_CORPUS").expect("KUMA_CORPUS names the corpus folder"));
    let read = |name: &str| -> Value {
        serde_saphyr::from_str(&fs::read_to_string(folder.join("envoy/bootstrap").join(name)).unwrap()).unwrap()
    };
    let (shared, mut failures, mut needed) = (read("cases.yaml"), Vec::new(), BTreeSet::new());
    let cases = shared["cases"].as_array().unwrap();
    for case in cases {
        let name = case["expected"].as_str().unwrap();
        let both = [ours(&shared, case).await, read(name)];
        let differences_but = |skipped: &str| {
            let [ours, kumas] = both.clone().map(|mut bootstrap| {
                normalise(&mut bootstrap);
                KNOWN.iter().filter(|known| known.name != skipped).for_each(|known| (known.erase)(&mut bootstrap));
                bootstrap
            });
            let mut lines = Vec::new();
            describe(name, &ours, &kumas, &mut lines);
            lines
        };
        failures.extend(differences_but(""));
        needed.extend(KNOWN.iter().map(|known| known.name).filter(|name| !differences_but(name).is_empty()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(cases.len(), 14);
    for known in KNOWN {
        assert!(needed.contains(known.name), "{:?} is no longer a difference", known.name);
        assert!(
            include_str!("../../../../docs/envoy.md").contains(known.name),
            "{:?} is not in docs/envoy.md",
            known.name
        );
    }
}
