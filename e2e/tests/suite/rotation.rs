//! Authorities, signing keys and serving certificates are replaced while everything runs.

use std::{collections::BTreeSet, fs, net::SocketAddr};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::sync::watch;
use ursa_e2e::{ControlPlane, Protocol, Proxy, Variant, eventually, free_port, identified};
use ursa_model::Blob;

use crate::shop;

/// It makes the egress hold the mesh's certificates too. Nothing calls it.
const OUTSIDE: &str = "
type: MeshExternalService
mesh: shop
name: outside
spec:
  match: {type: HostnameGenerator, port: 80, protocol: tcp}
  endpoints: [{address: 127.0.0.1, port: 9}]";

async fn secret(cp: &ControlPlane, part: &str) -> String {
    text(cp.get(&format!("/meshes/shop/secrets/shop.ca-builtin-{part}-ca")).await.unwrap())
}

fn text(secret: Value) -> String {
    String::from_utf8(Blob::from_base64(secret["data"].as_str().unwrap()).unwrap().to_vec()).unwrap()
}

/// The mesh's trust bundles that an Envoy holds.
async fn trusted(zone: &ControlPlane, proxy: &Proxy) -> BTreeSet<String> {
    let dump = zone.get(&format!("{}/xds", proxy.path)).await.unwrap();
    let secrets = dump["configs"].as_array().unwrap().iter().filter_map(|it| it["dynamic_active_secrets"].as_array());
    let of_mesh = secrets.flatten().filter(|secret| secret["name"].as_str().is_some_and(|name| name.contains("shop")));
    let bundles = of_mesh.filter_map(|it| it["secret"]["validation_context"]["trusted_ca"]["inline_bytes"].as_str());
    bundles.map(|text| String::from_utf8(Blob::from_base64(text).unwrap().to_vec()).unwrap()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_is_rotated_twice_with_a_zone_offline_and_no_connection_fails() {
    let mut global = ControlPlane::global().unwrap();
    global.start().await.unwrap();
    global.apply(&format!("{}---{OUTSIDE}", shop::mesh("1h"))).unwrap();
    let (mut east, mut west) = (global.zone("east").await.unwrap(), global.zone("west").await.unwrap());
    tokio::try_join!(east.start(), west.start()).unwrap();
    let (client, backend, egress, _ingress) = tokio::join!(
        shop::client(&east, Variant::Delta),
        shop::backend(&west, "blue", Protocol::Tcp, Variant::StateOfTheWorld),
        async { Proxy::egress(&global, &east, Variant::SeparateDelta).await.unwrap() },
        async { Proxy::ingress(&global, &west, Variant::Delta).await.unwrap() },
    );
    eventually(async || client.call("backend", Protocol::Tcp).await).await.unwrap();
    egress.wait_until_ready().await.unwrap();
    let (stop, calling) = handshakes(Protocol::Tcp, client.outbound("backend", Protocol::Tcp).unwrap());

    let rotate = |options: &[&str]| global.ctl(&[&["rotate", "ca", "--mesh=shop"], options].concat(), "").unwrap();
    let (first_root, first_key) = (secret(&global, "cert").await, secret(&global, "key").await);
    eventually(async || {
        let known = global.get_text("/meshes/shop/dataplanes/_overview").await?;
        ensure!(known.matches("\"authorities\"").count() == 2, "{known}");
        Ok(())
    })
    .await
    .unwrap();
    west.process.kill();
    rotate(&["--pause=500ms"]);
    eventually(async || {
        let status = rotate(&["--status"]);
        ensure!(status.contains("Stage 1") && status.contains("zone west, which is offline"), "{status}");
        ensure!(status.contains("Dataplane backend.blue") && !status.contains("east"), "{status}");
        ensure!(secret(&east, "cert").await != first_root);
        ensure!(trusted(&east, &client.proxy).await == [secret(&global, "cert").await].into());
        Ok(())
    })
    .await
    .unwrap();
    assert_eq!(secret(&global, "key").await, first_key, "a leaf was signed that west could not have trusted");

    west.start().await.unwrap();
    rotate(&["--status", "--wait=2m"]);
    let second_root = secret(&global, "cert").await;
    rotate(&["--key-type=ec", "--pause=500ms", "--wait=2m"]);
    let third_root = secret(&global, "cert").await;
    assert!(!second_root.contains(&first_root) && !third_root.contains(&second_root));
    assert!(first_key.contains("RSA") && !secret(&global, "key").await.contains("RSA PRIVATE"));
    for (zone, proxy) in [(&east, &client.proxy), (&east, &egress), (&west, &backend.proxy)] {
        let holds_only_the_last = async || {
            ensure!(trusted(zone, proxy).await == [third_root.clone()].into(), "{} trusts another root", proxy.path);
            Ok(())
        };
        eventually(holds_only_the_last).await.unwrap();
        proxy.has_no_complaint(zone).await.unwrap();
    }

    // Tokens from the old keys go on working, and those from the new ones work at once.
    global.ctl(&["rotate", "signing-key", "dataplane", "--mesh=shop"], "").unwrap();
    global.ctl(&["rotate", "signing-key", "zone"], "").unwrap();
    assert!(east.ctl(&["rotate", "signing-key", "zone"], "").is_err() && east.ctl(&["rotate", "ca"], "").is_err());
    eventually(async || east.get("/meshes/shop/secrets/dataplane-token-signing-key-shop-2").await).await.unwrap();
    east.start().await.unwrap();
    global.apply("{type: Mesh, name: later}").unwrap();
    eventually(async || east.get("/meshes/later").await).await.unwrap();
    client.call("backend", Protocol::Tcp).await.unwrap();
    stop.send_replace(true);
    calling.await.unwrap().unwrap();
}

/// Envoy would otherwise go on with the connections that it made under the old authority.
const NO_REUSE: &str = "
type: MeshProxyPatch
mesh: shop
name: no-reuse
spec:
  default:
    appendModifications:
      - cluster: {operation: Patch, match: {origin: outbound}, value: 'maxRequestsPerConnection: 1'}";

#[tokio::test(flavor = "multi_thread")]
async fn each_zones_own_authority_is_rotated_with_a_zone_offline_and_no_connection_fails() {
    let mut global = ControlPlane::global().unwrap();
    global.start().await.unwrap();
    let (mut east, mut west) = (global.zone("east").await.unwrap(), global.zone("west").await.unwrap());
    tokio::try_join!(east.start(), west.start()).unwrap();
    global.apply(&format!("{}---{NO_REUSE}\n---\n{}", identified::MESH, identified::allow(&["east", "west"]))).unwrap();
    let port = free_port().unwrap();
    let ((in_east, _one), (in_west, _other)) =
        tokio::try_join!(identified::site(&east, "west", port), identified::site(&west, "east", port)).unwrap();
    identified::share_trusts(&global).await.unwrap();
    let mut callers = Vec::new();
    eventually(async || global.says("status", "", 0, "live")).await.unwrap();
    for (app, other) in [(&in_east, "west"), (&in_west, "east")] {
        eventually(async || app.call(other, Protocol::Http).await).await.unwrap();
        callers.push(handshakes(Protocol::Http, app.outbound(other, Protocol::Http).unwrap()));
    }
    let shared = async |zone: &str| {
        global.get(&format!("/meshes/shop/meshtrusts/{zone}")).await.unwrap()["spec"]["caBundles"].clone()
    };
    let signer = async |zone: &ControlPlane| text(zone.get("/meshes/shop/secrets/all-root-ca").await.unwrap());
    let first = [signer(&east).await, signer(&west).await];
    let exported = east.ctl(&["export"], "").unwrap();
    assert!(exported.contains("shop") && !exported.contains("all-private-key"), "a generated key stays in its zone");

    let rotate = |options: &[&str]| {
        global.ctl(&[&["rotate", "ca", "--mesh=shop", "--identity=all"], options].concat(), "").unwrap()
    };
    west.process.kill();
    rotate(&["--pause=500ms"]);
    eventually(async || {
        ensure!(rotate(&["--status"]).contains("zone west, which is offline"));
        ensure!(shared("east").await[1].is_object(), "global does not list east's next authority");
        Ok(())
    })
    .await
    .unwrap();
    assert_eq!(signer(&east).await, first[0], "a leaf was signed that west could not have trusted");

    west.start().await.unwrap();
    rotate(&["--status", "--wait=2m"]);
    rotate(&["--key-type=ec", "--pause=500ms", "--wait=2m"]);
    eventually(async || global.says("status", "", 0, "live")).await.unwrap();
    for (zone, app, other) in [(&east, &in_east, "west"), (&west, &in_west, "east")] {
        let last = signer(zone).await;
        assert!(!first.contains(&last));
        assert_eq!(shared(&zone.process.name).await, json!([{"type": "Pem", "pem": {"value": last}}]));
        let dump = zone.get_text(&format!("{}/xds", app.proxy.path)).await.unwrap();
        let bundles =
            dump.lines().filter_map(|line| line.trim().strip_prefix("\"inline_bytes\": \"")?.split('"').next());
        let held = String::from_iter(bundles.map(|bundle| text(json!({"data": bundle}))));
        assert!(held.contains(&last) && !first.iter().any(|old| held.contains(old)));
        let before = app.proxy.count(zone, "cluster.", ".ssl.handshake").await.unwrap();
        app.call(other, Protocol::Http).await.unwrap();
        assert!(app.proxy.count(zone, "cluster.", ".ssl.handshake").await.unwrap() > before);
    }
    for (stop, calling) in callers {
        stop.send_replace(true);
        calling.await.unwrap().unwrap();
    }
}

/// Each call is a new connection, and so a new handshake.
fn handshakes(protocol: Protocol, address: SocketAddr) -> (watch::Sender<bool>, tokio::task::JoinHandle<Result<()>>) {
    let (stop, stopped) = watch::channel(false);
    let calling = async move {
        while !*stopped.borrow() {
            protocol.ask(address).await?;
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        Ok(())
    };
    (stop, tokio::spawn(calling))
}

#[tokio::test]
async fn a_zone_that_is_cut_off_admits_proxies_by_a_new_key_and_keeps_the_old_from_being_retired() {
    let mut global = ControlPlane::global().unwrap();
    global.start().await.unwrap();
    global.apply(&shop::mesh("1h")).unwrap();
    let mut west = global.zone("west").await.unwrap();
    west.process.set("URSA_STORE_TYPE", "sqlite");
    west.start().await.unwrap();
    eventually(async || west.get("/meshes/shop").await).await.unwrap();
    west.process.set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpcs://localhost:{}", free_port().unwrap()));
    west.start().await.unwrap();

    let rotate = |options: &[&str]| global.ctl(&[&["rotate", "signing-key", "zone"], options].concat(), "");
    rotate(&[]).unwrap();
    Proxy::ingress(&global, &west, Variant::Delta).await.unwrap().wait_until_ready().await.unwrap();
    eventually(async || global.says("inspect zones", "", 0, "Offline")).await.unwrap();
    assert!(format!("{:#}", rotate(&["--retire"]).unwrap_err()).contains("earlier key: west"));
    rotate(&["--retire", "--force"]).unwrap();
}

#[tokio::test]
async fn a_users_token_outlives_a_new_key_until_its_own_is_retired_and_the_admin_keeps_one() {
    let mut cp = ControlPlane::global().unwrap();
    cp.start().await.unwrap();
    let who = async |token: &str| Ok(serde_json::from_str::<Value>(&cp.send(token, "GET /who-am-i", "").await?)?);
    let old = cp.token("user", json!({"name": "ann"})).await.unwrap();
    assert!(cp.ctl(&["rotate", "signing-key", "user", "--retire"], "").is_err());
    cp.ctl(&["rotate", "signing-key", "user"], "").unwrap();
    let new = cp.token("user", json!({"name": "ann"})).await.unwrap();
    who(&old).await.unwrap();

    cp.ctl(&["rotate", "signing-key", "user", "--retire"], "").unwrap();
    let refusal: anyhow::Error = who(&old).await.unwrap_err();
    assert!(refusal.to_string().starts_with("401"), "{refusal}");
    assert_eq!(who(&new).await.unwrap()["name"], "ann");
    let admin = cp.get("/globalsecrets/admin-user-token").await.unwrap();
    let admin = Blob::from_base64(admin["data"].as_str().unwrap()).unwrap();
    assert_eq!(who(str::from_utf8(&admin).unwrap()).await.unwrap()["name"], "mesh-system:admin");
}

#[tokio::test]
async fn every_tls_port_takes_up_a_renewed_certificate_and_waits_out_a_mismatched_key() {
    let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".into()]).unwrap());
    let folder = tempfile::tempdir().unwrap();
    let (cert, key) = (folder.path().join("tls.crt"), folder.path().join("tls.key"));
    fs::write(&cert, old.cert.pem()).unwrap();
    fs::write(&key, old.signing_key.serialize_pem()).unwrap();
    let mut both = [ControlPlane::global().unwrap(), ControlPlane::lone_zone("solo").unwrap()];
    for cp in &mut both {
        cp.process.set("URSA_GENERAL_TLS_CERT_FILE", cert.display()).set("URSA_GENERAL_TLS_KEY_FILE", key.display());
        cp.start().await.unwrap();
    }
    let [global, zone] = &both;
    let ports = [global.process.env["URSA_API_SERVER_HTTPS_PORT"].parse().unwrap(), global.kds_port, zone.xds_port];
    let all_present = async |expected: &rcgen::Certificate| {
        let trusted = [reqwest::Certificate::from_der(expected.der())?];
        let client = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build()?;
        for port in ports {
            client.get(format!("https://localhost:{port}")).send().await?;
        }
        anyhow::Ok(())
    };

    fs::write(&cert, new.cert.pem()).unwrap();
    let noticed = async || {
        all_present(&old.cert).await.unwrap();
        ensure!(both.iter().all(|cp| cp.process.log().contains("cannot reload")));
        Ok(())
    };
    eventually(noticed).await.unwrap();
    fs::write(&key, new.signing_key.serialize_pem()).unwrap();
    eventually(async || all_present(&new.cert).await).await.unwrap();
}
