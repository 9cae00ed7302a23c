//! Brings the mesh up: `web` in zone east, and two versions of `api` in zone west.

use anyhow::Result;
use axum::Router;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{api::Server, machine::Machine, story};

const LOOPBACK: &str = "127.0.0.1";
const SOTW: &str = "GRPC";
const DELTA: &str = "DELTA_GRPC";

pub struct Mesh {
    pub global: Server,
    pub zones: [(&'static str, Server); 2],
    /// The port of web's sidecar that leads to api.
    pub web_to_api: Server,
}

struct ControlPlane {
    name: &'static str,
    api: Server,
    diagnostics: Server,
    /// KDS on global, and xDS in a zone.
    port: u16,
}

impl Mesh {
    pub async fn start(machine: &mut Machine) -> Result<Self> {
        println!("Starting a global control plane, zones east and west, and five Envoys.");
        let global = ControlPlane::start(machine, "global", &[("MODE", "global".into())])?;
        machine.unless_one_exits(global.diagnostics.wait_for("global", "/ready")).await?;
        let mtls = json!({"enabledBackend": "ca", "backends": [{"name": "ca", "type": "builtin"}]});
        let mesh = json!({"type": "Mesh", "name": "default", "mtls": mtls, "routing": {"zoneEgress": true}});
        global.api.put("/meshes/default", &mesh).await?;
        story::allow_all(&global.api).await?;

        let east = ControlPlane::join(machine, "east", &global).await?;
        let west = ControlPlane::join(machine, "west", &global).await?;
        for zone in [&east, &west] {
            machine.unless_one_exits(zone.diagnostics.wait_for(zone.name, "/ready")).await?;
        }

        let (outbound, ingress) = (machine.port()?, machine.port()?);
        let mut web = dataplane(machine, "web", json!({"kuma.io/service": "web"}))?;
        web["networking"]["outbound"] = json!([{"port": outbound, "tags": {"kuma.io/service": "api"}}]);
        let api = |version| json!({"kuma.io/service": "api", "version": version});
        let advertised = json!({"port": ingress, "advertisedAddress": LOOPBACK, "advertisedPort": ingress});
        let proxies = [
            (&east, SOTW, web),
            (&east, DELTA, json!({"type": "ZoneEgress", "name": "egress", "networking": {"port": machine.port()?}})),
            (&west, SOTW, json!({"type": "ZoneIngress", "name": "ingress", "networking": advertised})),
            (&west, DELTA, dataplane(machine, "api-v1", api("v1"))?),
            (&west, DELTA, dataplane(machine, "api-v2", api("v2"))?),
        ];
        let mut starting = Vec::new();
        for (zone, variant, resource) in proxies {
            starting.push(start_proxy(machine, &global.api, zone, variant, resource).await?);
        }
        for (name, readiness) in starting {
            machine.unless_one_exits(readiness.wait_for(&name, "/ready")).await?;
        }
        Ok(Self {
            global: global.api,
            zones: [east, west].map(|zone| (zone.name, zone.api)),
            web_to_api: Server::at(outbound)?,
        })
    }
}

impl ControlPlane {
    fn start(machine: &mut Machine, name: &'static str, role: &[(&str, String)]) -> Result<Self> {
        let (api, diagnostics, port) = (machine.port()?, machine.port()?, machine.port()?);
        let settings = [
            ("GENERAL_WORK_DIR", machine.directory().join(name).display().to_string()),
            ("STORE_TYPE", "sqlite".into()),
            ("API_SERVER_HTTP_INTERFACE", LOOPBACK.into()),
            ("API_SERVER_HTTP_PORT", api.to_string()),
            ("API_SERVER_HTTPS_ENABLED", "false".into()),
            ("DIAGNOSTICS_SERVER_PORT", diagnostics.to_string()),
            (if name == "global" { "MULTIZONE_GLOBAL_KDS_GRPC_PORT" } else { "DP_SERVER_PORT" }, port.to_string()),
        ];
        machine.start(name, "ursa-cp", &[&settings, role].concat())?;
        Ok(Self { name, api: Server::at(api)?, diagnostics: Server::at(diagnostics)?, port })
    }

    async fn join(machine: &mut Machine, name: &'static str, global: &Self) -> Result<Self> {
        let settings = [
            ("MULTIZONE_ZONE_NAME", name.into()),
            ("MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpcs://{LOOPBACK}:{}", global.port)),
            ("MULTIZONE_ZONE_KDS_ROOT_CA_FILE", global.certificate(machine)),
            ("MULTIZONE_ZONE_KDS_TOKEN", global.api.token("zone", json!({"zone": name, "scope": ["cp"]})).await?),
        ];
        Self::start(machine, name, &settings)
    }

    fn certificate(&self, machine: &Machine) -> String {
        machine.directory().join(self.name).join("server.crt").display().to_string()
    }
}

/// Starts an app that answers with its name, and describes its sidecar.
fn dataplane(machine: &mut Machine, name: &'static str, mut tags: Value) -> Result<Value> {
    let app = ursa_net::bind(LOOPBACK, machine.port()?)?;
    tags["kuma.io/protocol"] = "http".into();
    let inbound = json!({"port": machine.port()?, "servicePort": app.local_addr()?.port(), "tags": tags});
    let router = Router::new().fallback(async move || format!("{name}\n"));
    tokio::spawn(ursa_net::serve(app, None, router, CancellationToken::new()));
    Ok(json!({"type": "Dataplane", "mesh": "default", "name": name, "networking": {"inbound": [inbound]}}))
}

/// Returns its name, and where it reports its readiness.
async fn start_proxy(
    machine: &mut Machine,
    global: &Server,
    zone: &ControlPlane,
    variant: &str,
    mut resource: Value,
) -> Result<(String, Server)> {
    let (name, readiness) = (resource["name"].as_str().unwrap_or_default().to_owned(), machine.port()?);
    resource["networking"]["address"] = LOOPBACK.into();
    resource["networking"]["admin"] = json!({"port": machine.port()?});
    let token = match resource["type"].as_str() {
        Some("Dataplane") => global.token("dataplane", json!({"mesh": "default", "name": name})).await?,
        _ => global.token("zone", json!({"zone": zone.name, "scope": [name]})).await?,
    };
    let settings = [
        ("CONTROL_PLANE_URL", format!("https://{LOOPBACK}:{}", zone.port)),
        ("CONTROL_PLANE_CA_CERT_FILE", zone.certificate(machine)),
        ("READINESS_PORT", readiness.to_string()),
        ("DATAPLANE_DRAIN_TIME", "1s".into()),
        ("DATAPLANE_RUNTIME_RESOURCE", resource.to_string()),
        ("DATAPLANE_RUNTIME_TOKEN", token),
        ("DATAPLANE_RUNTIME_BINARY_PATH", machine.envoy.display().to_string()),
        ("DATAPLANE_RUNTIME_WORK_DIR", machine.directory().join(&name).display().to_string()),
        ("DATAPLANE_RUNTIME_CONCURRENCY", "1".into()),
        ("DATAPLANE_RUNTIME_ENVOY_XDS_TRANSPORT_PROTOCOL_VARIANT", variant.into()),
    ];
    machine.start(&name, "ursa-dp", &settings)?;
    Ok((name, Server::at(readiness)?))
}
