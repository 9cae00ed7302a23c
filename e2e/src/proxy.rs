//! Real Envoys, each under the launcher of its zone's make.

use std::{fs, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    ControlPlane, Process,
    control_plane::{plain_client, text},
    eventually, free_port, next_address, script,
};

/// How a proxy gets its configuration. The first two are ADS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    StateOfTheWorld,
    Delta,
    SeparateStateOfTheWorld,
    SeparateDelta,
    Rest,
    Files,
}

impl Variant {
    /// Its name in Envoy's bootstrap.
    pub fn api_type(self) -> &'static str {
        if matches!(self, Self::Delta | Self::SeparateDelta) { "DELTA_GRPC" } else { "GRPC" }
    }

    fn transport(self) -> &'static str {
        match self {
            Self::SeparateStateOfTheWorld | Self::SeparateDelta => "separate",
            Self::Rest => "rest",
            _ => "aggregated",
        }
    }
}

pub struct Proxy {
    pub process: Process,
    /// Its resource's path in its zone's API.
    pub path: String,
    readiness_port: u16,
    /// An Envoy that reads files, and so has no launcher.
    bare_envoy: Option<Process>,
}

impl Proxy {
    pub async fn ingress(global: &ControlPlane, zone: &ControlPlane, variant: Variant) -> Result<Self> {
        Self::ingress_named("ingress", global, zone, variant).await
    }

    pub async fn ingress_named(
        name: &str,
        global: &ControlPlane,
        zone: &ControlPlane,
        variant: Variant,
    ) -> Result<Self> {
        let (address, port) = (next_address(), free_port()?);
        let networking =
            json!({"address": address, "port": port, "advertisedAddress": address, "advertisedPort": port});
        let resource = json!({"type": "ZoneIngress", "name": name, "networking": networking});
        let token = global.token("zone", json!({"zone": zone.process.name, "scope": ["ingress"]})).await?;
        Self::start(zone, "ingress", format!("/zoneingresses/{name}"), resource, &token, variant).await
    }

    pub async fn egress(global: &ControlPlane, zone: &ControlPlane, variant: Variant) -> Result<Self> {
        let networking = json!({"address": next_address(), "port": free_port()?});
        let resource = json!({"type": "ZoneEgress", "name": "egress", "networking": networking});
        let token = global.token("zone", json!({"zone": zone.process.name, "scope": ["egress"]})).await?;
        Self::start(zone, "egress", "/zoneegresses/egress".into(), resource, &token, variant).await
    }

    pub(crate) async fn start(
        zone: &ControlPlane,
        role: &str,
        path: String,
        mut resource: Value,
        token: &str,
        variant: Variant,
    ) -> Result<Self> {
        let (name, readiness_port) = (format!("{path} in {}", zone.process.name), free_port()?);
        resource["networking"]["admin"] = json!({"port": free_port()?});
        if variant == Variant::Files {
            let mut process = Process::new(&name, "ursactl")?;
            process.start_against(zone, &resource, token, &["envoy-files", "--watch", "--dir=."])?;
            let bootstrap = process.home().join("bootstrap.json").display().to_string();
            eventually(async || Ok(fs::metadata(&bootstrap)?)).await.with_context(|| process.log())?;
            let mut bare = Process::at(&format!("Envoy of {name}"), envoy()?.into())?;
            bare.start(&["-c", &bootstrap, "--disable-hot-restart", "--concurrency", "1", "--drain-time-s", "1"])?;
            return Ok(Self { process, path, readiness_port, bare_envoy: Some(bare) });
        }
        let mut process = Process::new(&name, "ursa-dp")?;
        let mut transport = Some(format!("--xds-transport={}", variant.transport()));
        if zone.process.is_kumas() {
            (process.program, transport) = (crate::kuma_program("kuma-dp")?, None);
            process.set("KUMA_DNS_ENABLED", false).set("KUMA_APPLICATION_PROBE_PROXY_PORT", 0);
        }
        process.set("URSA_READINESS_PORT", readiness_port);
        process.set("URSA_DATAPLANE_RUNTIME_ENVOY_XDS_TRANSPORT_PROTOCOL_VARIANT", variant.api_type());
        let arguments = [
            "run",
            &format!("--proxy-type={role}"),
            &format!("--binary-path={}", envoy()?),
            &format!("--work-dir={}", process.home().display()),
            "--concurrency=1",
            "--drain-time=1s",
        ];
        let arguments = [&arguments, transport.as_deref().as_slice()].concat();
        // A pod brings no resource. If an ingress did, Kuma would withdraw its services each time that it connected.
        let on_kubernetes = zone.process.env.get("URSA_STORE_TYPE").is_some_and(|store| store == "kubernetes");
        if zone.process.is_kumas() && (role == "ingress" || on_kubernetes) {
            let name = resource["name"].as_str().unwrap_or_default().to_owned();
            if let Some((name, namespace)) = name.rsplit_once('.').filter(|_| on_kubernetes) {
                resource["labels"] =
                    json!({"kuma.io/display-name": name, "kuma.io/origin": "zone", "k8s.kuma.io/namespace": namespace});
            }
            eventually(async || zone.apply(&resource.to_string())).await?;
            let flags = ["name", "mesh"].map(|field| Some(format!("--{field}={}", resource[field].as_str()?)));
            let flags = flags.iter().flatten().map(String::as_str);
            process.start_with_token(zone, token, &Vec::from_iter(arguments.into_iter().chain(flags)))?;
        } else {
            process.start_against(zone, &resource, token, &arguments)?;
        }
        Ok(Self { process, path, readiness_port, bare_envoy: None })
    }

    /// Envoy has refused no update, and has been given no deprecated field.
    pub async fn has_no_complaint(&self, zone: &ControlPlane) -> Result<()> {
        for counter in [".update_rejected", "runtime.deprecated_feature_use"] {
            ensure!(self.count(zone, "", counter).await? == 0, "{} counts {counter}", self.path);
        }
        let log = self.bare_envoy.as_ref().unwrap_or(&self.process).log();
        let deprecation = log.lines().find(|line| line.to_lowercase().contains("deprecated"));
        ensure!(deprecation.is_none(), "{}: {deprecation:?}", self.path);
        Ok(())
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

/// The path of an Envoy, fetched if this machine has none.
pub fn envoy() -> Result<&'static str> {
    static FOUND: LazyLock<Result<String>> = LazyLock::new(|| script("envoy"));
    FOUND.as_deref().map_err(|error| anyhow::anyhow!("cannot find Envoy: {error}"))
}
