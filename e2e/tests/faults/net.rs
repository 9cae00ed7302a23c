//! The mesh that the tests break. A client in east calls a backend in west.
//!
//! Global and east have two replicas each, behind balancers and on one Postgres. West has one, on SQLite.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ursa_e2e::{ControlPlane, PostgresServer, Process, Protocol, Proxy, Relay, Service, Variant, Workload, eventually};

use crate::traffic::{self, Traffic};

/// Fields are dropped in this order.
pub struct Net {
    pub client: Workload,
    _backend: Workload,
    pub ingress: Proxy,
    pub east: [ControlPlane; 2],
    pub west: ControlPlane,
    pub global: [ControlPlane; 2],
    /// To global's REST API.
    pub api: Relay,
    /// From both zones to global.
    pub kds: Relay,
    /// From east's proxies to its replicas.
    pub xds: Relay,
    /// From every replica to Postgres.
    pub database: Relay,
    _pooler: Option<Process>,
    pub postgres: PostgresServer,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub certificate_lifetime: &'static str,
    pub through_pooler: bool,
    /// For every control plane.
    pub settings: &'static [(&'static str, &'static str)],
}

impl Default for Plan {
    fn default() -> Self {
        Self { certificate_lifetime: "1h", through_pooler: false, settings: &[] }
    }
}

/// There are no retries to hide a failure.
fn mesh(certificate_lifetime: &str) -> String {
    format!(
        "
type: Mesh
name: shop
skipCreatingInitialPolicies: [MeshRetry]
mtls:
  enabledBackend: ca
  backends: [{{name: ca, type: builtin, dpCert: {{rotation: {{expiration: {certificate_lifetime}}}}}}}]
---
type: MeshTrafficPermission
mesh: shop
name: everyone
spec: {{from: [{{targetRef: {{kind: Mesh}}, default: {{action: Allow}}}}]}}
---
{}",
        traffic::route(0)
    )
}

pub async fn backend(zone: &ControlPlane, name: &str) -> Result<Workload> {
    let service = Service { mesh: "shop", name, protocols: &[Protocol::Http, Protocol::Tcp], ..Service::default() };
    Workload::start(zone, service, Variant::StateOfTheWorld).await
}

pub async fn client(zone: &ControlPlane, name: &str) -> Result<Workload> {
    let service = Service { mesh: "shop", name, protocols: &[Protocol::Http], tags: &[], calls: &["backend"] };
    Workload::start(zone, service, Variant::Delta).await
}

impl Net {
    pub async fn start() -> Self {
        Self::start_as(Plan::default()).await
    }

    pub async fn start_as(plan: Plan) -> Self {
        let postgres = PostgresServer::start().unwrap();
        let (pooler, port) = plan.through_pooler.then(|| postgres.pooler().unwrap()).unzip();
        let database = Relay::to(&[port.unwrap_or(postgres.port())]).await.unwrap();
        let (kds, xds) = (Relay::to(&[]).await.unwrap(), Relay::to(&[]).await.unwrap());
        let configure = |mut cp: ControlPlane| {
            cp.process.set("URSA_MULTIZONE_GLOBAL_KDS_ZONE_INSIGHT_FLUSH_INTERVAL", "1s");
            plan.settings.iter().for_each(|(variable, value)| _ = cp.process.set(variable, value));
            cp
        };
        let replicate = async |mut first: ControlPlane| {
            let name = first.process.name.clone();
            postgres.create_database(&name).unwrap();
            first.use_postgres(&postgres);
            first.process.set("URSA_STORE_POSTGRES_DB_NAME", name).set("URSA_STORE_POSTGRES_PORT", database.port);
            eventually(async || first.migrate()).await.unwrap();
            first.start().await.unwrap();
            let mut second = first.replica().unwrap();
            second.start().await.unwrap();
            [first, second]
        };

        let global = replicate(configure(ControlPlane::global().unwrap())).await;
        kds.aim_at(&global.each_ref().map(|it| it.kds_port));
        global[0].apply(&mesh(plan.certificate_lifetime)).unwrap();
        let zone = async |name| {
            let mut zone = configure(global[0].zone(name).await.unwrap());
            zone.process.set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpcs://localhost:{}", kds.port));
            zone
        };
        let (mut east, mut west) = (zone("east").await, zone("west").await);
        east.process.set("URSA_BOOTSTRAP_SERVER_PARAMS_XDS_PORT", xds.port);
        let (east, started) = tokio::join!(replicate(east), west.start());
        started.unwrap();
        xds.aim_at(&east.each_ref().map(|it| it.xds_port));

        let ingress = Proxy::ingress(&global[0], &west, Variant::Delta);
        let (client, backend, ingress) =
            tokio::try_join!(client(&east[0], "client"), backend(&west, "backend"), ingress).unwrap();
        for protocol in [Protocol::Http, Protocol::Tcp] {
            eventually(async || client.call("backend", protocol).await).await.unwrap();
        }
        let api = Relay::to(&global.each_ref().map(|it| it.api_port)).await.unwrap();
        Self {
            client,
            _backend: backend,
            ingress,
            east,
            west,
            global,
            api,
            kds,
            xds,
            database,
            _pooler: pooler,
            postgres,
        }
    }

    /// Starts calls and writes, and returns once both are seen to work.
    pub async fn traffic(&self) -> Traffic {
        let traffic = Traffic::start(&self.client, self.api.port);
        traffic.progresses().await.unwrap();
        traffic
    }

    /// Ends the traffic, which must have met no fault, and waits until everyone agrees.
    pub async fn settle(&self, traffic: Traffic) -> Result<()> {
        traffic.progresses().await?;
        let written = traffic.stop().await?;
        for cp in self.global.iter().chain(&self.east).chain([&self.west]) {
            let has_it = async || {
                let stored = traffic::stamp_of(&cp.get("/meshes/shop/meshhttproutes").await?["items"][0])?;
                ensure!(stored >= written, "{} has write {stored} of {written}", cp.process.name);
                Ok(())
            };
            eventually(has_it).await?;
        }
        for global in &self.global {
            eventually(async || {
                let (zones, proxies) = (online(global, "/zones").await?, online(global, "/dataplanes").await?);
                ensure!(zones == ["east", "west"], "global shows only {zones:?} online");
                ensure!(
                    ["backend", "client"].iter().all(|it| proxies.contains(&it.to_string())),
                    "{proxies:?} are online"
                );
                Ok(())
            })
            .await?;
        }
        self.client.proxy.has_no_complaint(&self.east[0]).await
    }
}

/// The display names of the zones or proxies under `path` that have a connection open.
pub async fn online(cp: &ControlPlane, path: &str) -> Result<Vec<String>> {
    let overviews = cp.get(&format!("{path}/_overview?size=1000")).await?;
    let name =
        |item: &Value| Some(item["labels"]["kuma.io/display-name"].as_str().or(item["name"].as_str())?.to_owned());
    let items = overviews["items"].as_array().context("no items")?;
    Ok(items.iter().filter(|item| open_subscriptions(item).next().is_some()).filter_map(name).collect())
}

pub fn open_subscriptions(overview: &Value) -> impl Iterator<Item = &Value> {
    let lists = overview.as_object().into_iter().flatten().filter_map(|(_, part)| part["subscriptions"].as_array());
    lists.flatten().filter(|subscription| subscription["disconnectTime"].is_null())
}

pub async fn leads(cp: &ControlPlane) -> Result<bool> {
    Ok(cp.probe("/metrics").await?.lines().any(|line| line == "ursa_leader 1.0"))
}

/// The index of the one replica that leads, once there is just one.
pub async fn leader([first, second]: &[ControlPlane; 2]) -> usize {
    let find = async || {
        let (first, second) = (leads(first).await?, leads(second).await?);
        ensure!(first != second, "both replicas say {first}");
        Ok(usize::from(second))
    };
    eventually(find).await.unwrap()
}

/// Waits until a control plane has logged `words`.
pub async fn logged(cp: &ControlPlane, words: &str) {
    eventually(async || cp.process.log().contains(words).then_some(()).context(words.to_owned())).await.unwrap();
}
