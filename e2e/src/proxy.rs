//! Real Envoys, each under `ursa-dp`.

use std::{collections::BTreeMap, fs, net::Ipv4Addr, process::Command, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    ControlPlane, Process, Protocol,
    control_plane::{plain_client, text},
    eventually, free_port, next_address,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    StateOfTheWorld,
    Delta,
}

impl Variant {
    /// Its name in Envoy's bootstrap.
    pub fn api_type(self) -> &'static str {
        match self {
            Self::StateOfTheWorld => "GRPC",
            Self::Delta => "DELTA_GRPC",
        }
    }
}

pub struct Proxy {
    pub process: Process,
    /// Its resource's path in its zone's API.
    pub path: String,
    readiness_port: u16,
}

impl Proxy {
    pub async fn ingress(global: &ControlPlane, zone: &ControlPlane, variant: Variant) -> Result<Self> {
        let (address, port) = (next_address(), free_port()?);
        let networking =
            json!({"address": address, "port": port, "advertisedAddress": address, "advertisedPort": port});
        let resource = json!({"type": "ZoneIngress", "name": "ingress", "networking": networking});
        let token = global.token("zone", json!({"zone": zone.process.name, "scope": ["ingress"]})).await?;
        Self::start(zone, "ingress", "/zoneingresses/ingress".into(), resource, &token, variant)
    }

    pub async fn egress(global: &ControlPlane, zone: &ControlPlane, variant: Variant) -> Result<Self> {
        let networking = json!({"address": next_address(), "port": free_port()?});
        let resource = json!({"type": "ZoneEgress", "name": "egress", "networking": networking});
        let token = global.token("zone", json!({"zone": zone.process.name, "scope": ["egress"]})).await?;
        Self::start(zone, "egress", "/zoneegresses/egress".into(), resource, &token, variant)
    }

    fn start(
        zone: &ControlPlane,
        role: &str,
        path: String,
        mut resource: Value,
        token: &str,
        variant: Variant,
    ) -> Result<Self> {
        let mut process = Process::new(&format!("{path} in {}", zone.process.name), "ursa-dp")?;
        resource["networking"]["admin"] = json!({"port": free_port()?});
        fs::write(process.home().join("resource.json"), resource.to_string())?;
        fs::write(process.home().join("token"), token)?;
        let readiness_port = free_port()?;
        process.set("URSA_READINESS_PORT", readiness_port);
        process.set("URSA_DATAPLANE_RUNTIME_ENVOY_XDS_TRANSPORT_PROTOCOL_VARIANT", variant.api_type());
        process.start(&[
            "run",
            &format!("--proxy-type={role}"),
            &format!("--cp-address=https://localhost:{}", zone.xds_port),
            &format!("--ca-cert-file={}", zone.certificate()),
            &format!("--binary-path={}", envoy()?),
            &format!("--work-dir={}", process.home().display()),
            "--dataplane-file=resource.json",
            "--dataplane-token-file=token",
            "--concurrency=1",
            "--drain-time=1s",
        ])?;
        Ok(Self { process, path, readiness_port })
    }

    pub async fn wait_until_ready(&self) -> Result<()> {
        let (client, url) = (plain_client().build()?, format!("http://127.0.0.1:{}/ready", self.readiness_port));
        eventually(async || text(client.get(&url)).await).await.map(drop).context(self.path.clone())
    }

    /// The sum of Envoy's own counters whose names start and end as given.
    pub async fn count(&self, zone: &ControlPlane, start: &str, end: &str) -> Result<u64> {
        let stats = zone.get_text(&format!("{}/stats", self.path)).await?;
        ensure!(stats.contains("server.uptime"), "these are not Envoy's stats: {stats}");
        let counters = stats.lines().filter_map(|line| line.split_once(": "));
        counters
            .filter(|(name, _)| name.starts_with(start) && name.ends_with(end))
            .map(|(_, it)| Ok(it.parse::<u64>()?))
            .sum()
    }
}

/// What a [`Workload`] offers and calls.
#[derive(Default)]
pub struct Service<'a> {
    pub mesh: &'a str,
    pub name: &'a str,
    /// Each is an inbound with an app of its own, as the service `<name>-<protocol>`.
    pub protocols: &'a [Protocol],
    pub tags: &'a [(&'a str, &'a str)],
    /// The names of the workloads that it calls, over every protocol.
    pub calls: &'a [&'a str],
}

/// Apps and their sidecar. Each app answers with `<name> in <zone>`.
pub struct Workload {
    pub proxy: Proxy,
    outbounds: BTreeMap<String, u16>,
    _apps: Vec<AbortOnDropHandle<std::io::Result<()>>>,
}

impl Workload {
    pub async fn start(zone: &ControlPlane, service: Service<'_>, variant: Variant) -> Result<Self> {
        let Service { mesh, name, protocols, tags, calls } = service;
        let (address, mut inbound, mut apps) = (next_address(), Vec::new(), Vec::new());
        for &protocol in protocols {
            let listener = TcpListener::bind((address, 0)).await?;
            let mut tags = Value::from_iter(tags.iter().copied());
            tags["kuma.io/service"] = format!("{name}-{}", protocol.tag()).into();
            tags["kuma.io/protocol"] = protocol.tag().into();
            inbound.push(json!({"port": free_port()?, "servicePort": listener.local_addr()?.port(), "tags": tags}));
            let app = protocol.serve(listener, format!("{name} in {}", zone.process.name));
            apps.push(AbortOnDropHandle::new(tokio::spawn(app)));
        }
        let services = calls.iter().flat_map(|name| Protocol::ALL.map(|protocol| format!("{name}-{}", protocol.tag())));
        let outbounds = services.map(|service| Ok((service, free_port()?))).collect::<Result<BTreeMap<_, _>>>()?;
        let outbound =
            outbounds.iter().map(|(service, port)| json!({"port": port, "tags": {"kuma.io/service": service}}));

        let networking = json!({"address": address, "inbound": inbound, "outbound": outbound.collect::<Value>()});
        let resource = json!({"type": "Dataplane", "mesh": mesh, "name": name, "networking": networking});
        let token = eventually(async || zone.token("dataplane", json!({"mesh": mesh, "name": name})).await).await?;
        let proxy =
            Proxy::start(zone, "dataplane", format!("/meshes/{mesh}/dataplanes/{name}"), resource, &token, variant)?;
        Ok(Self { proxy, outbounds, _apps: apps })
    }

    /// Calls another workload through the sidecar, and returns the answer.
    pub async fn call(&self, name: &str, protocol: Protocol) -> Result<String> {
        let port = self.outbounds.get(&format!("{name}-{}", protocol.tag())).context("there is no such outbound")?;
        protocol.ask((Ipv4Addr::LOCALHOST, *port).into()).await.with_context(|| format!("{name} over {protocol:?}"))
    }
}

/// The path of an Envoy, fetched if this machine has none.
fn envoy() -> Result<&'static str> {
    static FOUND: LazyLock<Result<String>> = LazyLock::new(|| {
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/envoy")).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    });
    FOUND.as_deref().map_err(|error| anyhow::anyhow!("cannot find Envoy: {error}"))
}
