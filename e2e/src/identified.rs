//! A mesh under a MeshIdentity, in which the zones east and west each have their own authority and call each other.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{ControlPlane, Protocol, Service, Variant, Workload, eventually, free_port};

pub const MESH: &str = "
type: Mesh
name: shop
skipCreatingInitialPolicies: [MeshRetry]
meshServices: {mode: Exclusive}
---
type: MeshIdentity
mesh: shop
name: all
spec:
  selector: {dataplane: {matchLabels: {}}}
  provider: {type: Bundled, bundled: {autogenerate: {enabled: true}, insecureAllowSelfSigned: true}}
";

pub fn allow(zones: &[&str]) -> String {
    let ids = zones
        .iter()
        .map(|it| json!({"spiffeID": {"type": "Prefix", "value": format!("spiffe://shop.{it}.mesh.local")}}));
    let spec = json!({"rules": [{"default": {"allow": ids.collect::<Value>()}}]});
    json!({"type": "MeshTrafficPermission", "mesh": "shop", "name": "zones", "spec": spec}).to_string()
}

/// An app that is named after its zone and calls that of `other`, and the mesh's own ingress.
pub async fn site(zone: &ControlPlane, other: &str, port: u16) -> Result<(Workload, Workload)> {
    let name = zone.process.name.as_str();
    let service = Service { mesh: "shop", name, protocols: &[Protocol::Http], tags: &[], calls: &[other] };
    let app = Workload::start_with(zone, service, Variant::StateOfTheWorld, |dataplane| {
        dataplane["labels"] = json!({"kuma.io/workload": name});
        let networking = &mut dataplane["networking"];
        networking["inbound"][0]["port"] = port.into();
        let is_http = |it: &&Value| it["tags"]["kuma.io/service"] == format!("{other}-http");
        let local = networking["outbound"].as_array().into_iter().flatten().find(is_http).map(|it| it["port"].clone());
        let labels = json!({"kuma.io/display-name": format!("{other}-http"), "kuma.io/zone": other});
        networking["outbound"] =
            json!([{"port": local, "backendRef": {"kind": "MeshService", "labels": labels, "port": port}}]);
    });
    let (app, way_in) = (app.await?, free_port()?);
    let service = Service { mesh: "shop", name: "gate", ..Service::default() };
    let ingress = Workload::start_with(zone, service, Variant::StateOfTheWorld, |dataplane| {
        dataplane["labels"] = json!({"kuma.io/workload": "gate"});
        let listener = json!({"type": "ZoneIngress", "name": "in", "address": "127.0.0.1", "port": way_in});
        dataplane["networking"]["listeners"] = json!([listener]);
    });
    let ingress = ingress.await?;
    let (labels, spec) = (json!({"kuma.io/origin": "zone"}), json!({"address": "127.0.0.1", "port": way_in}));
    zone.apply(
        &json!({"type": "MeshZoneAddress", "mesh": "shop", "name": "gate", "labels": labels, "spec": spec}).to_string(),
    )?;
    Ok((app, ingress))
}

/// Writes each zone's MeshTrust to global, under the zone's name.
pub async fn share_trusts(global: &ControlPlane) -> Result<()> {
    for zone in ["east", "west"] {
        let path = format!("/meshes/shop/meshtrusts?filter[labels.kuma.io/zone]={zone}");
        let trust =
            eventually(async || global.get(&path).await?["items"].get(0).cloned().context("no MeshTrust")).await?;
        let spec = json!({"trustDomain": trust["spec"]["trustDomain"], "caBundles": trust["spec"]["caBundles"]});
        global.apply(&json!({"type": "MeshTrust", "mesh": "shop", "name": zone, "spec": spec}).to_string())?;
    }
    Ok(())
}
