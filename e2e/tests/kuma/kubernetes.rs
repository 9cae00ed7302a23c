//! A zone on Kubernetes goes from Kuma to Ursa and back, over the same objects.

use std::{collections::BTreeMap, fs, process::Command};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use ursa_e2e::{Cluster, Make, Proxy, Variant, eventually, kuma_program};

use crate::fleet::{self, Calls, MESH, STAMPED, app, sees_stamp, stamp, started, swap};

/// A pod that Kuma has injected, and its Service. Nothing runs it.
const POD: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kuma.io/sidecar-injection: enabled, kuma.io/mesh: shop}}}
---
{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {selector: {app: cart}, ports: [{port: 80}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: cart-1
  namespace: shop
  labels: {app: cart, kuma.io/mesh: shop}
  annotations:
    kuma.io/sidecar-injected: 'true'
    kuma.io/transparent-proxying: enabled
    kuma.io/transparent-proxying-inbound-port: '15006'
    kuma.io/transparent-proxying-outbound-port: '15001'
spec: {containers: [{name: app, image: cart, ports: [{containerPort: 80}]}, {name: kuma-sidecar, image: kuma-dp}]}
---
apiVersion: kuma.io/v1alpha1
kind: MeshTimeout
metadata: {name: own, namespace: shop, labels: {kuma.io/mesh: shop, kuma.io/origin: zone}}
spec: {to: [{targetRef: {kind: Mesh}, default: {idleTimeout: 77s}}]}
";

/// Kuma's API cannot create these objects, but it can fill them in.
const PROXIES: &str = "
apiVersion: kuma.io/v1alpha1
kind: Dataplane
mesh: shop
metadata: {name: web, namespace: shop, labels: {kuma.io/mesh: shop, kuma.io/origin: zone, kuma.io/zone: east}}
spec: {networking: {address: 127.8.0.2, inbound: [{port: 80, tags: {kuma.io/service: web-http}}]}}
---
apiVersion: kuma.io/v1alpha1
kind: ZoneIngress
metadata: {name: ingress, namespace: mesh-system, labels: {kuma.io/origin: zone, kuma.io/zone: east}}
spec: {networking: {address: 127.8.0.3, port: 80}}
";

/// Each object's UID and virtual addresses, by its kind and name.
fn objects(cluster: &Cluster) -> Result<BTreeMap<String, (Value, Value)>> {
    let kinds =
        "meshes,dataplanes,zoneingresses,meshservices,meshtimeouts,meshtrafficpermissions,hostnamegenerators,secrets";
    let list: Value =
        serde_json::from_str(&cluster.kubectl(&["get", kinds, "--all-namespaces", "--output=json"], "")?)?;
    let entry = |it: &Value| {
        let name = format!("{} {}", it["kind"], it["metadata"]["name"]).replace('"', "");
        (name, (it["metadata"]["uid"].clone(), it["status"]["vips"].clone()))
    };
    Ok(list["items"].as_array().into_iter().flatten().map(entry).collect())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_takes_over_kumas_custom_resources_in_place_and_gives_them_back() -> Result<()> {
    let cluster = Cluster::start().await?;
    let definitions = Command::new(kuma_program("kumactl")?)
        .args(["--no-config", "install", "crds"])
        .env("KUBECONFIG", cluster.kubeconfig("admin"))
        .output()?;
    ensure!(definitions.status.success(), "{}", String::from_utf8_lossy(&definitions.stderr));
    cluster.kubectl(&["create", "--filename=-"], &String::from_utf8(definitions.stdout)?)?;
    cluster.kubectl(&["wait", "--for=condition=Established", "--timeout=60s", "crd", "--all"], "")?;

    let global = started(fleet::global(Make::Kuma)?).await?;
    let west = started(fleet::zone(Make::Kuma, "west", &global)?).await?;
    let mut east = fleet::zone(Make::Kuma, "east", &global)?;
    cluster.host(&mut east)?;
    let (home, certificate) = (east.process.home().to_owned(), east.certificate());
    fs::copy(&certificate, home.join("tls.crt"))?;
    fs::copy(home.join("server.key"), home.join("tls.key"))?;
    (east.process.set("URSA_RUNTIME_KUBERNETES_ADMISSION_SERVER_CERT_DIR", home.display()))
        .set("KUMA_RUNTIME_KUBERNETES_INJECTOR_CA_CERT_FILE", certificate)
        .set("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .set("KUBERNETES_SERVICE_PORT", 443)
        .set("URSA_DP_SERVER_AUTHN_DP_PROXY_TYPE", "dpToken")
        .set("URSA_DP_SERVER_AUTHN_ZONE_PROXY_TYPE", "zoneToken");
    let mut east = started(east).await?;
    global.apply(&MESH.replace("name: shop", "name: shop\nmeshServices: {mode: Everywhere}"))?;
    cluster.apply(POD)?;
    cluster.apply(PROXIES)?;
    let ready = json!({"status": {"podIP": "127.8.0.1", "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    cluster.kubectl(
        &["patch", "pod", "cart-1", "--namespace=shop", "--subresource=status", "--patch", &ready.to_string()],
        "",
    )?;

    let (web, api, _one, _other) = tokio::try_join!(
        app(&east, "web.shop", &["api"]),
        app(&west, "api", &["web"]),
        Proxy::ingress_named("ingress.mesh-system", &global, &east, Variant::StateOfTheWorld),
        Proxy::ingress(&global, &west, Variant::StateOfTheWorld)
    )?;
    let calls = Calls::start(&[(&web, "api"), (&api, "web")]).await?;
    let before = eventually(async || {
        let found = objects(&cluster)?;
        let has_address = |start| found.iter().any(|(name, (_, vips))| name.starts_with(start) && vips.is_array());
        ensure!(
            found.contains_key("Dataplane cart-1")
                && has_address("MeshService api-http")
                && has_address("MeshService cart"),
            "{found:#?}"
        );
        Ok(found)
    })
    .await?;

    east.says("migrate check", "", 0, "0 refusals")?;
    east.run_migrate(&["up"])?;
    for (make, value) in [(Make::Ursa, "ursa"), (Make::Kuma, "back")] {
        swap(&mut east, make).await?;
        global.apply(&stamp("api", value))?;
        sees_stamp(&web, "api", STAMPED, value).await?;
        calls.none_failed(value).await?;
        let after = objects(&cluster)?;
        let lost: Vec<_> = before.iter().filter(|(name, held)| after.get(*name) != Some(held)).collect();
        let added: Vec<_> = after.keys().filter(|name| !before.contains_key(*name)).collect();
        ensure!(
            lost.is_empty() && added.is_empty(),
            "under {make:?}, {lost:#?} are not as they were, and {added:#?} are new"
        );
        ensure!(eventually(async || east.get_text(&format!("{}/xds", web.proxy.path)).await).await?.contains("77s"));
    }
    Ok(())
}
