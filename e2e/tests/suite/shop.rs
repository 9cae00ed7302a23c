//! A mesh that several tests share the shape of: two versions of a backend, and routes between them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinHandle};
use ursa_e2e::{ControlPlane, Protocol, Service, Variant, Workload};

/// There are no retries to hide a failure.
pub fn mesh(certificate_lifetime: &str) -> String {
    format!(
        "
type: Mesh
name: shop
skipCreatingInitialPolicies: [MeshRetry]
routing: {{localityAwareLoadBalancing: true}}
mtls:
  enabledBackend: ca
  backends: [{{name: ca, type: builtin, dpCert: {{rotation: {{expiration: {certificate_lifetime}}}}}}}]
---
type: MeshTrafficPermission
mesh: shop
name: everyone
spec: {{from: [{{targetRef: {{kind: Mesh}}, default: {{action: Allow}}}}]}}
"
    )
}

pub async fn lone_zone() -> ControlPlane {
    let mut zone = ControlPlane::lone_zone("east").unwrap();
    zone.process.set("URSA_DP_SERVER_HDS_INTERVAL", "200ms");
    zone.start().await.unwrap();
    zone.apply(&mesh("1h")).unwrap();
    zone
}

/// It answers with `backend.<colour> in <zone>`.
pub async fn backend(zone: &ControlPlane, colour: &str, protocol: Protocol, variant: Variant) -> Workload {
    let (name, tags) = (&format!("backend.{colour}").to_lowercase(), &[("colour", colour)]);
    let service = Service { mesh: "shop", name, protocols: &[protocol], tags, calls: &[] };
    Workload::start(zone, service, variant).await.unwrap()
}

pub async fn client(zone: &ControlPlane, variant: Variant) -> Workload {
    let service =
        Service { mesh: "shop", name: "client", protocols: &[Protocol::Http], tags: &[], calls: &["backend"] };
    Workload::start(zone, service, variant).await.unwrap()
}

/// Each rule is a path prefix, and the weight of each colour.
pub fn route(service: &str, rules: &[(&str, &[(&str, u32)])]) -> String {
    let backend = |(colour, weight): &(&str, u32)| json!({"kind": "MeshServiceSubset", "name": service, "tags": {"colour": colour}, "weight": weight});
    let rules = rules.iter().map(|(prefix, backends)| {
        let backends: Value = backends.iter().map(backend).collect();
        json!({"matches": [{"path": {"type": "PathPrefix", "value": prefix}}], "default": {"backendRefs": backends}})
    });
    let to = json!({"targetRef": {"kind": "MeshService", "name": service}, "rules": rules.collect::<Value>()});
    json!({"type": "MeshHTTPRoute", "mesh": "shop", "name": "colours", "spec": {"to": [to]}}).to_string()
}

/// Calls the backend without a pause, on a connection that is kept alive.
pub struct Load(watch::Sender<bool>, JoinHandle<Result<u32>>);

impl Load {
    pub fn from(client: &Workload) -> Self {
        let url = format!("http://{}", client.outbound("backend", Protocol::Http).unwrap());
        let (stop, stopped) = watch::channel(false);
        let calling = async move {
            let (kept_alive, mut calls) = (reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, 0);
            while !*stopped.borrow() {
                kept_alive.get(&url).send().await?.error_for_status()?.bytes().await?;
                calls += 1;
            }
            Ok(calls)
        };
        Self(stop, tokio::spawn(calling))
    }

    /// Fails if any call did.
    pub async fn stop(self) -> Result<()> {
        self.0.send_replace(true);
        ensure!(self.1.await?? > 0, "no call was made");
        Ok(())
    }
}
