//! Control planes of either make, and calls that must not fail.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::{sync::watch, task::JoinSet, time::sleep};
use ursa_e2e::{ControlPlane, Make, PostgresServer, Protocol, Service, Variant, Workload, eventually};

/// There are no retries to hide a failure.
pub const MESH: &str = "
type: Mesh
name: shop
skipCreatingInitialPolicies: [MeshRetry]
mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}
---
type: MeshTrafficPermission
mesh: shop
name: everyone
spec: {from: [{targetRef: {kind: Mesh}, default: {action: Allow}}]}
";
pub const PROTOCOLS: [Protocol; 2] = [Protocol::Http, Protocol::Tcp];
/// Not one that [`Calls`] uses, since Kuma replaces a listener to change its route, which can drop a connection.
pub const STAMPED: Protocol = Protocol::Http2;

/// In memory, until it is given a database.
pub fn global(make: Make) -> Result<ControlPlane> {
    let mut global = ControlPlane::global()?;
    global.run_as(make)?;
    global.process.set("URSA_STORE_TYPE", "memory");
    global.process.set("URSA_MULTIZONE_GLOBAL_KDS_AUTH_EXEMPT", "east=127.0.0.0/8,west=127.0.0.0/8");
    Ok(global)
}

pub fn zone(make: Make, name: &str, global: &ControlPlane) -> Result<ControlPlane> {
    let mut zone = ControlPlane::lone_zone(name)?;
    zone.run_as(make)?;
    (zone.process.set("URSA_STORE_TYPE", "memory"))
        .set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpcs://127.0.0.1:{}", global.kds_port))
        .set("URSA_MULTIZONE_ZONE_KDS_ROOT_CA_FILE", global.certificate());
    Ok(zone)
}

pub fn on_postgres(mut cp: ControlPlane, postgres: &PostgresServer) -> Result<ControlPlane> {
    let name = cp.process.name.clone();
    postgres.create_database(&name)?;
    // Kuma does not quote its password.
    postgres.sql(&name, &format!("CREATE ROLE {name} SUPERUSER LOGIN PASSWORD 'plain'"))?;
    cp.use_postgres(postgres);
    cp.process.set("URSA_STORE_POSTGRES_USER", &name).set("URSA_STORE_POSTGRES_PASSWORD", "plain");
    cp.process.set("URSA_STORE_POSTGRES_DB_NAME", &name);
    cp.migrate().map(|()| cp)
}

pub async fn started(mut cp: ControlPlane) -> Result<ControlPlane> {
    cp.start().await?;
    eventually(async || cp.get("/").await).await.map(|_| cp)
}

/// Stops it, and starts `make` in its place.
pub async fn swap(cp: &mut ControlPlane, make: Make) -> Result<()> {
    cp.process.terminate().await?;
    cp.run_as(make)?;
    cp.start().await?;
    let product = eventually(async || cp.get("/").await).await?["product"].take();
    ensure!(product == format!("{make:?}"), "it is {product}");
    Ok(())
}

pub async fn app(zone: &ControlPlane, name: &str, calls: &[&str]) -> Result<Workload> {
    let service =
        Service { mesh: "shop", name, protocols: &[Protocol::Http, Protocol::Tcp, STAMPED], tags: &[], calls };
    Workload::start(zone, service, Variant::StateOfTheWorld).await
}

/// A route that puts `value` on each answer of `service`.
pub fn stamp(service: &str, value: &str) -> String {
    let set = json!({"set": [{"name": "x-stamp", "value": value}]});
    let filters = json!([{"type": "ResponseHeaderModifier", "responseHeaderModifier": set}]);
    let rule = json!({"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "default": {"filters": filters}});
    let to =
        json!({"targetRef": {"kind": "MeshService", "name": format!("{service}-{}", STAMPED.tag())}, "rules": [rule]});
    json!({"type": "MeshHTTPRoute", "mesh": "shop", "name": format!("stamp-{service}"), "spec": {"to": [to]}})
        .to_string()
}

pub async fn sees_stamp(caller: &Workload, service: &str, protocol: Protocol, value: &str) -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build()?;
    let url = format!("http://{}", caller.outbound(service, protocol)?);
    eventually(async || {
        let answer = http.get(&url).send().await?.error_for_status()?;
        let seen = answer.headers().get("x-stamp").context("there is no stamp")?;
        ensure!(seen == value, "the stamp of {service} is {seen:?}, not {value}");
        Ok(())
    })
    .await
}

/// Calls over new connections, without pause.
pub struct Calls {
    /// Those that were answered, and the failures.
    tally: watch::Sender<(usize, Vec<String>)>,
    tasks: JoinSet<()>,
}

impl Calls {
    /// Begins once the new mesh has settled, so that every caller keeps reaching its service.
    pub async fn start(pairs: &[(&Workload, &str)]) -> Result<Self> {
        let mut targets = Vec::new();
        for ((caller, service), protocol) in pairs.iter().flat_map(|pair| PROTOCOLS.map(|it| (pair, it))) {
            eventually(async || caller.call(service, protocol).await).await?;
            targets.push((
                format!("{} to {service}", caller.proxy.path),
                protocol,
                caller.outbound(service, protocol)?,
            ));
        }
        eventually(async || {
            let calls = Self::to(targets.clone());
            calls.none_failed("before").await.map(|()| calls)
        })
        .await
    }

    fn to(targets: Vec<(String, Protocol, SocketAddr)>) -> Self {
        let (tally, mut tasks) = (watch::Sender::<(usize, Vec<String>)>::default(), JoinSet::new());
        for (name, protocol, address) in targets {
            let tally = tally.clone();
            tasks.spawn(async move {
                loop {
                    match protocol.ask(address).await {
                        Ok(_) => tally.send_modify(|(answered, _)| *answered += 1),
                        Err(error) => {
                            tally.send_modify(|(_, failed)| failed.push(format!("{name}, {protocol:?}: {error:#}")))
                        }
                    }
                    sleep(Duration::from_millis(50)).await;
                }
            });
        }
        Self { tally, tasks }
    }

    /// Waits for several seconds' worth of calls, which outlasts the draining of listeners. Fails if any call has.
    pub async fn none_failed(&self, stage: &str) -> Result<()> {
        let enough = self.tally.borrow().0 + 100 * self.tasks.len();
        let (answered, failed) =
            self.tally.subscribe().wait_for(|now| now.0 >= enough || !now.1.is_empty()).await?.clone();
        ensure!(
            failed.is_empty(),
            "{stage}: {} calls failed beside {answered}: {:#?}",
            failed.len(),
            &failed[..failed.len().min(8)]
        );
        println!("{stage}: {answered} calls so far, and none failed");
        Ok(())
    }
}
