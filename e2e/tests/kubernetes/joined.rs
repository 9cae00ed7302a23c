//! A zone as the chart installs it, with its settings, Secrets and permissions. Its pods are only objects.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use ursa_e2e::{Cluster, ControlPlane, Process, Protocol, envoy, eventually, free_port};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm/ursa");
const SYSTEM: &str = "--namespace=mesh-system";
const SHOP: &str = "--namespace=shop";
const CALLERS_TOKEN: &[&str] = &["caller", "--bound-object-kind=Pod", "--bound-object-name=caller"];

const MESH: &str = "
type: Mesh
name: demo
meshServices: {mode: Exclusive}
---
type: MeshLoadBalancingStrategy
mesh: demo
name: nearby
spec: {to: [{targetRef: {kind: Mesh}, default: {localityAwareness: {localZone: {topology: {mode: Priority}}}}}]}
";

/// Stands in for the Gateway API's own definition.
const HTTP_ROUTES: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httproutes.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: gateway.networking.k8s.io
  names: {kind: HTTPRoute, plural: httproutes}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

struct Joined {
    cluster: Cluster,
    global: ControlPlane,
    zone: ControlPlane,
}

impl Joined {
    /// The webhooks are registered and lead nowhere, so the zone's own writes must do without them.
    async fn start() -> Result<Self> {
        let (cluster, mut global) = (Cluster::start().await?, ControlPlane::global()?);
        global.start().await?;
        global.apply(MESH)?;
        let values = format!(
            "--set=controlPlane.zone=east,controlPlane.kdsGlobalAddress=grpcs://localhost:{},\
             controlPlane.kdsToken.secretName=global,controlPlane.tls.kdsZoneClient.secretName=global,\
             controlPlane.tls.general.names={{localhost}}",
            global.kds_port
        );
        cluster.run("helm", &["install", "mesh", CHART, SYSTEM, &values], "")?;
        let mut joined = Self { cluster, global, zone: ControlPlane::lone_zone("east")? };

        joined.give_token_of("west").await?;
        let home = joined.zone.process.home().to_owned();
        let settings = joined.get(SYSTEM, "configmap/ursa-control-plane")?["data"]["settings.yaml"].take();
        let settings =
            settings.as_str().context("no settings")?.replace("/etc/ursa", &format!("{}/etc/ursa", home.display()));
        fs::write(home.join("settings.yaml"), settings)?;
        joined.cluster.host_as(&mut joined.zone, "ursa-control-plane")?;
        joined.zone.process.start(&["run", "--config-file=settings.yaml"])?;
        let refused = async || {
            ensure!(
                joined.zone.process.log().contains("the token must be for zone east"),
                "the token is not refused yet"
            );
            Ok(())
        };
        eventually(refused).await?;
        assert!(joined.zone.probe("/ready").await.is_err(), "another zone's token must not do");

        joined.give_token_of("east").await?;
        eventually(async || joined.zone.probe("/ready").await).await?;
        Ok(joined)
    }

    async fn add_replica(&self) -> Result<ControlPlane> {
        let mut replica = self.zone.replica()?;
        self.cluster.host_as(&mut replica, "ursa-control-plane")?;
        replica
            .process
            .start(&["run", &format!("--config-file={}/settings.yaml", self.zone.process.home().display())])?;
        eventually(async || replica.probe("/ready").await).await?;
        Ok(replica)
    }

    /// Points the chart's webhooks at the zone, in place of its Service.
    fn connect_webhooks(&self) -> Result<()> {
        let port = &self.zone.process.env["URSA_RUNTIME_KUBERNETES_ADMISSION_SERVER_PORT"];
        for configuration in
            items(&self.get(SYSTEM, "mutatingwebhookconfigurations,validatingwebhookconfigurations")?["items"])
        {
            let mut configuration = configuration.clone();
            for hook in configuration["webhooks"].as_array_mut().into_iter().flatten() {
                let service = hook["clientConfig"]["service"].take();
                let path = service["path"].as_str().context("no path")?;
                hook["clientConfig"]["url"] = format!("https://localhost:{port}{path}").into();
            }
            self.cluster.kubectl(&["replace", "--filename=-"], &configuration.to_string())?;
        }
        Ok(())
    }

    /// Writes the Secret, and then mounts what the Deployment asks for, as a kubelet would.
    async fn give_token_of(&self, zone: &str) -> Result<()> {
        let token = self.global.token("zone", json!({"zone": zone, "scope": ["cp"]})).await?;
        let data = json!({"token": token, "ca.crt": fs::read_to_string(self.global.certificate())?});
        self.put(
            SYSTEM,
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "global"}, "stringData": data}),
        )?;

        let pod = self.get(SYSTEM, "deployment/ursa-control-plane")?["spec"]["template"]["spec"].take();
        for mount in items(&pod["containers"][0]["volumeMounts"]) {
            let volume = items(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]).context("no volume")?;
            let Some(name) = volume["secret"]["secretName"].as_str() else { continue };
            let folder = self.zone.process.home().join(&mount["mountPath"].as_str().context("no path")?[1..]);
            fs::create_dir_all(&folder)?;
            for (key, value) in self.get(SYSTEM, &format!("secret/{name}"))?["data"].as_object().context("no data")? {
                fs::write(folder.join(key), &*serde_json::from_value::<ursa_model::Blob>(value.clone())?)?;
            }
        }
        Ok(())
    }

    fn get(&self, namespace: &str, object: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.cluster.kubectl(&["get", object, namespace, "--output=json"], "")?)?)
    }

    fn put(&self, namespace: &str, object: Value) -> Result<()> {
        self.cluster.kubectl(&["apply", namespace, "--filename=-"], &object.to_string()).map(drop)
    }

    /// A pod as the injector and a kubelet would leave it. It has no label that says where it is.
    fn add_pod(&self, name: &str, app: &str, node: &str, ip: Ipv4Addr, admin_port: &str) -> Result<()> {
        let annotations = json!({"kuma.io/sidecar-injected": "true", "kuma.io/envoy-admin-port": admin_port});
        let metadata = json!({"name": name, "labels": {"app": app}, "annotations": annotations});
        let spec =
            json!({"nodeName": node, "serviceAccountName": app, "containers": [{"name": "app", "image": "none"}]});
        self.put(SHOP, json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))?;
        self.set_status(name, json!({"podIP": ip, "podIPs": [{"ip": ip}], "phase": "Running"}))
    }

    fn set_status(&self, pod: &str, status: Value) -> Result<()> {
        let patch = format!("--patch={}", json!({"status": status}));
        self.cluster.kubectl(&["patch", "pod", pod, SHOP, "--subresource=status", "--type=merge", &patch], "").map(drop)
    }

    fn set_ready(&self, pod: &str, status: &str) -> Result<()> {
        self.set_status(pod, json!({"conditions": [{"type": "Ready", "status": status}]}))
    }

    /// Returns its cluster IP and port, which are on loopback here.
    fn add_service(&self, name: &str, target_port: u16) -> Result<SocketAddr> {
        let port = free_port()?;
        let spec = json!({"selector": {"app": name}, "ports": [{"port": port, "targetPort": target_port, "appProtocol": "http"}]});
        let metadata = json!({"name": name, "labels": {"kuma.io/mesh": "demo"}});
        self.put(SHOP, json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}))?;
        let ip: Ipv4Addr =
            serde_json::from_value(self.get(SHOP, &format!("service/{name}"))?["spec"]["clusterIP"].take())?;
        Ok((ip, port).into())
    }

    /// Runs the pod `caller`'s proxy with a token that `kubectl create token` makes of `token`.
    fn sidecar(&self, zone: &ControlPlane, token: &[&str]) -> Result<Process> {
        let mut process = Process::new("caller", "ursa-dp")?;
        fs::write(
            process.home().join("token"),
            self.cluster.kubectl(&[&["create", "token", SHOP], token].concat(), "")?,
        )?;
        let authority = self.get(SYSTEM, "secret/ursa-tls")?["data"]["ca.crt"].take();
        fs::write(process.home().join("ca.crt"), &*serde_json::from_value::<ursa_model::Blob>(authority)?)?;
        let flags = format!(
            "run --name=caller.shop --mesh=demo --cp-address=https://localhost:{} --ca-cert-file=ca.crt --bind-outbounds \
             --dataplane-token-file=token --work-dir=. --concurrency=1",
            zone.xds_port
        );
        process.set("URSA_READINESS_PORT", 0).set("URSA_DATAPLANE_RUNTIME_BINARY_PATH", envoy()?);
        process.start(&flags.split_whitespace().collect::<Vec<_>>())?;
        Ok(process)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Waits until many calls in a row are all answered by one pod.
async fn only_reaches(service: SocketAddr, pod: &str) -> Result<()> {
    eventually(async || {
        for _ in 0..12 {
            let answer = Protocol::Http.ask(service).await?;
            ensure!(answer == pod, "{answer} answers, and not {pod}");
        }
        Ok(())
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_joins_by_the_token_in_a_secret_and_routes_by_its_nodes_zones() -> Result<()> {
    let mut east = Joined::start().await?;
    east.cluster.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {kuma.io/mesh: demo}}")?;
    for rack in ["a", "b"] {
        let labels =
            json!({"topology.kubernetes.io/zone": format!("rack-{rack}"), "topology.kubernetes.io/region": "eu"});
        east.put(SHOP, json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": rack, "labels": labels}}))?;
    }
    for account in ["caller", "web"] {
        east.cluster.kubectl(&["create", "serviceaccount", account, SHOP], "")?;
    }
    let port = free_port()?;
    for (last, (name, app, node)) in (1..).zip([("near", "web", "a"), ("far", "web", "b"), ("next", "canary", "b")]) {
        let ip = Ipv4Addr::new(127, 8, 0, last);
        tokio::spawn(Protocol::Http2.serve(TcpListener::bind((ip, port)).await?, name.into()));
        east.add_pod(name, app, node, ip, "9901")?;
    }
    east.add_pod("caller", "caller", "a", Ipv4Addr::new(127, 8, 0, 9), &free_port()?.to_string())?;
    let (web, _) = (east.add_service("web", port)?, east.add_service("caller", free_port()?)?);

    let dataplane = eventually(async || east.get(SHOP, "dataplane/caller")).await?;
    assert_eq!(dataplane["metadata"]["ownerReferences"][0]["uid"], east.get(SHOP, "pod/caller")?["metadata"]["uid"]);
    only_the_pods_own_token_will_do(&east).await?;
    let caller = east.sidecar(&east.zone, CALLERS_TOKEN)?;

    only_reaches(web, "near").await?;
    let dump = east.zone.get_text("/meshes/demo/dataplanes/caller.shop/xds?include_eds=true").await?;
    let dump: String = dump.split_whitespace().collect();
    assert!(["rack-a", "rack-b"].iter().all(|rack| dump.contains(&format!(r#""sub_zone":"{rack}""#))), "{dump}");
    east.set_ready("near", "False")?;
    only_reaches(web, "far").await?;

    east.cluster.api_server.kill();
    east.cluster.compact()?;
    only_reaches(web, "far").await?;
    east.zone.probe("/ready").await?;
    east.cluster.start_api_server().await?;
    east.set_ready("near", "True")?;
    only_reaches(web, "near").await?;
    east.cluster.kubectl(&["delete", "pod", "near", SHOP, "--wait=false"], "")?;
    only_reaches(web, "far").await?;

    routes_work_once_the_gateway_api_is_installed(&east, web, port).await?;
    faults_become_events(&east).await?;
    global_sees_the_proxy(&east).await?;

    drop(caller);
    let follower = east.add_replica().await?;
    let caller = east.sidecar(&follower, CALLERS_TOKEN)?;
    only_reaches(web, "far").await?;
    a_wait_covers_the_proxies_of_another_replica(&east, &caller, web).await?;
    a_rejection_becomes_a_condition(&east, &follower).await
}

async fn a_wait_covers_the_proxies_of_another_replica(east: &Joined, caller: &Process, web: SocketAddr) -> Result<()> {
    let timeout = |duration: &str| {
        let spec = json!({"to": [{"targetRef": {"kind": "Mesh"}, "default": {"connectionTimeout": duration}}]});
        json!({"type": "MeshTimeout", "mesh": "demo", "name": "awaited", "spec": spec}).to_string()
    };
    let has = async |duration: &str| {
        let dump = east.zone.get_text("/meshes/demo/dataplanes/caller.shop/xds").await?;
        ensure!(dump.contains(&format!("\"{duration}\"")), "the caller lacks {duration}");
        anyhow::Ok(())
    };
    east.global.says("apply -f - --wait", &timeout("71s"), 0, "east: live")?;
    has("71s").await?;

    caller.signal_all(Signal::STOP)?;
    east.global.says("apply -f - --wait --timeout 1s", &timeout("72s"), 4, "east: pending")?;
    eventually(async || east.global.says("status", "", 4, "caller.shop has not answered")).await?;
    let for_others = json!({"targetRef": {"kind": "Dataplane", "labels": {"app": "web"}}, "rules": [{"default": {"idleTimeout": "9s"}}]});
    let for_others = json!({"type": "MeshTimeout", "mesh": "demo", "name": "for-others", "spec": for_others});
    east.global.says("apply -f - --wait", &for_others.to_string(), 0, "east: live")?;
    caller.signal_all(Signal::CONT)?;
    east.global.says("status --wait", "", 0, "east: live")?;
    has("72s").await?;
    only_reaches(web, "far").await
}

async fn a_rejection_becomes_a_condition(east: &Joined, follower: &ControlPlane) -> Result<()> {
    const REASON: &str = "terminal filter";
    let patch = |operation: &str| {
        let filter =
            "{name: cors, typedConfig: {'@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}}";
        let router = json!({"operation": operation, "match": {"name": "envoy.filters.http.router"}, "value": filter});
        let spec = json!({"default": {"appendModifications": [{"httpFilter": router}]}});
        json!({"apiVersion": "kuma.io/v1alpha1", "kind": "MeshProxyPatch", "metadata": {"name": "cors"}, "spec": spec})
    };
    let condition = || anyhow::Ok(east.get(SHOP, "meshproxypatch/cors")?["status"]["conditions"][0].clone());
    east.connect_webhooks()?;
    eventually(async || east.put(SHOP, patch("AddAfter"))).await?;
    eventually(async || {
        let condition = condition()?;
        let is_refusal = condition["status"] == "False" && condition["reason"] == "RefusedByEnvoy";
        ensure!(is_refusal && condition["message"].to_string().contains(REASON), "{condition}");
        Ok(())
    })
    .await?;
    assert!(east.cluster.kubectl(&["get", "meshproxypatches", SHOP], "")?.contains("RefusedByEnvoy"));
    for plane in [&east.global, &east.zone, follower] {
        eventually(async || plane.says("status", "", 3, "MeshProxyPatch demo/cors.shop is refused by Envoy")).await?;
        eventually(async || plane.says("get meshproxypatches -m demo -o wide", "", 0, REASON)).await?;
    }

    east.put(SHOP, patch("AddBefore"))?;
    eventually(async || {
        ensure!(condition()?.is_null(), "the condition is still there");
        Ok(())
    })
    .await?;
    follower.says("status --wait", "", 0, "east: live").map(drop)
}

async fn global_sees_the_proxy(east: &Joined) -> Result<()> {
    assert_eq!(east.get(SHOP, "dataplaneinsight/caller")?["metadata"]["ownerReferences"][0]["kind"], "Dataplane");
    eventually(async || {
        let proxies = east.global.get("/meshes/demo/dataplanes/_overview").await?;
        let caller = items(&proxies["items"]).find(|it| it["labels"]["kuma.io/display-name"] == "caller");
        ensure!(caller.is_some_and(|it| it["dataplaneInsight"]["subscriptions"][0].is_object()), "{proxies}");
        let workloads = east.global.get("/meshes/demo/workloads").await?;
        let caller = items(&workloads["items"]).find(|it| it["labels"]["kuma.io/display-name"] == "caller");
        ensure!(caller.is_some_and(|it| it["status"]["dataplaneProxies"]["connected"] == 1), "{workloads}");
        Ok(())
    })
    .await
}

async fn only_the_pods_own_token_will_do(east: &Joined) -> Result<()> {
    for (token, reason) in [
        (&["web"][..], "the token is for service account"),
        (&["web", "--bound-object-kind=Pod", "--bound-object-name=far"], "the token is for pod"),
        (&["caller", "--audience=another"], "not a valid one of a service account"),
    ] {
        let _impostor = east.sidecar(&east.zone, token)?;
        eventually(async || {
            ensure!(east.zone.process.log().contains(reason), "nothing says {reason:?}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn routes_work_once_the_gateway_api_is_installed(east: &Joined, web: SocketAddr, port: u16) -> Result<()> {
    let canary = east.add_service("canary", port)?;
    east.cluster.apply(HTTP_ROUTES)?;
    let spec = json!({
        "parentRefs": [{"group": "", "kind": "Service", "name": "web"}],
        "rules": [{"backendRefs": [{"name": "canary", "port": canary.port()}]}],
    });
    let route = json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": "canary"}, "spec": spec});
    eventually(async || east.put(SHOP, route.clone())).await?;
    only_reaches(web, "next").await?;
    eventually(async || {
        let status = east.get(SHOP, "httproute/canary")?["status"].take();
        ensure!(
            items(&status["parents"][0]["conditions"]).filter(|it| it["status"] == "True").count() == 2,
            "{status}"
        );
        Ok(())
    })
    .await?;
    east.cluster.kubectl(&["delete", "service", "canary", SHOP], "")?;
    eventually(async || {
        let answer = Protocol::Http.ask(web).await;
        ensure!(answer.as_ref().is_err_and(|error| error.to_string().contains("500 Internal")), "{answer:?}");
        Ok(())
    })
    .await?;
    east.cluster.kubectl(&["delete", "crd", "httproutes.gateway.networking.k8s.io", "--wait=false"], "")?;
    only_reaches(web, "far").await
}

async fn faults_become_events(east: &Joined) -> Result<()> {
    east.add_pod("broken", "web", "a", Ipv4Addr::new(127, 8, 0, 8), "high")?;
    eventually(async || {
        let events = east.get(SHOP, "events")?;
        let tells = |event: &Value| {
            event["involvedObject"]["name"] == "broken" && event["message"].to_string().contains("envoy-admin-port")
        };
        ensure!(items(&events["items"]).any(tells), "{events}");
        Ok(())
    })
    .await
}
