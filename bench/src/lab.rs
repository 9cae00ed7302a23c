//! Global, its zones and their proxies, running together.

use std::{
    cell::{Cell, Ref, RefCell, RefMut},
    path::Path,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use ursa_e2e::eventually;
use ursa_net::tls::{Trust, client_config};

use crate::{
    check::Subject,
    envoy::Variant,
    mesh::{MESH, Mesh, Role, policy},
    plane::{Plane, Store},
    proxy::{Proxy, Surroundings},
    usage::Usage,
};

/// How many requests to the API are made at once.
pub const CLIENTS: usize = 8;
/// Only so that a run which cannot finish ends.
const PATIENCE: Duration = Duration::from_secs(600);

/// Fields are dropped in this order.
pub struct Lab {
    tasks: RefCell<Vec<AbortOnDropHandle<()>>>,
    proxies: RefCell<HashMap<Role, Rc<Proxy>>>,
    pub surroundings: Rc<Surroundings>,
    pub zones: Vec<Plane>,
    pub global: Plane,
}

/// What a change did.
pub struct Spread {
    /// Until the write was acknowledged.
    pub written: Duration,
    /// Until each of the proxies that it concerns had it, in ascending order.
    pub arrivals: Vec<Duration>,
}

impl Spread {
    pub fn last(&self) -> Duration {
        self.arrivals.last().copied().unwrap_or_default()
    }
}

impl Lab {
    /// Starts the control planes, and waits until each zone has the mesh with its mTLS and policies.
    pub async fn start(program: &Path, mesh: Mesh, store: Store, variant: Variant) -> Result<Self> {
        let global = Plane::global(program).await?;
        let mtls = json!({"enabledBackend": "ca", "backends": [{"name": "ca", "type": "builtin"}]});
        global.put((format!("/meshes/{MESH}"), json!({"type": "Mesh", "name": MESH, "mtls": mtls}))).await?;
        let everyone = json!({"targetRef": {"kind": "Mesh"}, "default": {"action": "Allow"}});
        let permission = json!({"targetRef": {"kind": "Mesh"}, "from": [everyone]});
        global.put(policy("MeshTrafficPermission", "allow-all", permission)).await?;
        let zones = in_parallel(0..mesh.shape.zones, async |number| {
            let zone = global.zone(program, &format!("zone-{number}"), store).await?;
            let permissions = format!("/meshes/{MESH}/meshtrafficpermissions");
            eventually(async || zone.get(&permissions).await?["items"].get(0).map(drop).context("it has not synced"))
                .await?;
            Ok(zone)
        })
        .await?;

        let tls = Arc::new(client_config(&Trust::SkipVerify, None)?).into();
        let (reconnects, warming_timeouts) = (Cell::default(), Cell::default());
        let surroundings = Rc::new(Surroundings { mesh: mesh.into(), variant, tls, reconnects, warming_timeouts });
        Ok(Self { tasks: RefCell::default(), proxies: RefCell::default(), surroundings, zones, global })
    }

    pub fn mesh(&self) -> Ref<'_, Mesh> {
        self.surroundings.mesh.borrow()
    }

    pub fn edit_mesh(&self) -> RefMut<'_, Mesh> {
        self.surroundings.mesh.borrow_mut()
    }

    /// Writes a proxy's resource, as the model has it, to its zone.
    pub async fn register(&self, role: Role) -> Result<()> {
        let resource = self.mesh().resource(role);
        self.zone_of(role).put(resource).await
    }

    pub async fn token(&self, role: Role) -> Result<String> {
        let zone = self.zone_of(role);
        let (issuer, kind, claims) = match role {
            Role::Sidecar { .. } => (zone, "dataplane", json!({"mesh": MESH, "name": role.name()})),
            Role::Ingress { .. } => (&self.global, "zone", json!({"zone": zone.name(), "scope": ["ingress"]})),
        };
        eventually(async || issuer.token(kind, claims.clone()).await).await
    }

    /// Starts proxies, and returns when the last agrees with the model.
    pub async fn connect(&self, roles: &[Role], tokens: Vec<String>) -> Result<Duration> {
        let start = async {
            roles.iter().zip(tokens).for_each(|(&role, token)| self.launch(role, token));
            Ok(())
        };
        Ok(self.spread(roles, Subject::Everything, start).await?.last())
    }

    pub fn launch(&self, role: Role, token: String) {
        let task = tokio::task::spawn_local(self.proxy(role).run(self.zone_of(role).xds_port, token));
        self.tasks.borrow_mut().push(AbortOnDropHandle::new(task));
    }

    /// Times `write`, which brings about what the model already says.
    pub async fn spread(
        &self,
        concerned: &[Role],
        subject: Subject,
        write: impl Future<Output = Result<()>>,
    ) -> Result<Spread> {
        let proxies = concerned.iter().map(|&role| self.proxy(role));
        let awaited: Vec<_> = proxies.map(|proxy| (proxy.agreement(subject), proxy)).collect();
        let start = Instant::now();
        write.await?;
        let (written, mut arrivals) = (start.elapsed(), Vec::new());
        for (agreement, proxy) in awaited {
            let agreed = timeout_at(start + PATIENCE, agreement).await;
            arrivals.push(agreed.with_context(|| proxy.complaint(subject))??.saturating_duration_since(start));
        }
        arrivals.sort_unstable();
        Ok(Spread { written, arrivals })
    }

    /// Waits until all of every proxy's configuration agrees with the model.
    pub async fn verify(&self) -> Result<()> {
        self.spread(&self.roles(), Subject::Everything, async { Ok(()) }).await.map(drop)
    }

    /// Those of the proxies that have been started.
    pub fn roles(&self) -> Vec<Role> {
        self.proxies.borrow().keys().copied().collect()
    }

    pub fn sidecars(&self) -> Vec<Role> {
        self.roles().into_iter().filter(|role| matches!(role, Role::Sidecar { .. })).collect()
    }

    /// How many responses the other proxies have had.
    pub fn pushes_beyond(&self, concerned: &[Role]) -> u64 {
        let proxies = self.proxies.borrow();
        let to_concerned = concerned.iter().filter_map(|role| proxies.get(role)).map(|proxy| proxy.pushes.get());
        proxies.values().map(|proxy| proxy.pushes.get()).sum::<u64>() - to_concerned.sum::<u64>()
    }

    pub fn zones_usage(&self) -> Result<Usage> {
        Usage::total(self.zones.iter().map(Plane::usage))
    }

    /// The CPU time that the control planes have used.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(self.zones_usage()?.cpu + self.global.usage()?.cpu)
    }

    /// The cores that the control planes use during `work`, and those that the benchmark itself uses.
    pub async fn cores<T>(&self, work: impl Future<Output = Result<T>>) -> Result<(T, f64, f64)> {
        let used = || anyhow::Ok([self.cpu()?, Usage::of(std::process::id())?.cpu]);
        let (before, start) = (used()?, Instant::now());
        let (outcome, elapsed, after) = (work.await?, start.elapsed(), used()?);
        let [planes, own] = [0, 1].map(|each| (after[each] - before[each]).div_duration_f64(elapsed));
        Ok((outcome, planes, own))
    }

    fn zone_of(&self, role: Role) -> &Plane {
        &self.zones[self.mesh().zone_of(role)]
    }

    fn proxy(&self, role: Role) -> Rc<Proxy> {
        let new = || Rc::new(Proxy::new(role, self.surroundings.clone()));
        self.proxies.borrow_mut().entry(role).or_insert_with(new).clone()
    }
}

/// From [`CLIENTS`] clients, with the results in order.
pub async fn in_parallel<I, T>(
    items: impl IntoIterator<Item = I>,
    each: impl AsyncFn(I) -> Result<T>,
) -> Result<Vec<T>> {
    let numbered = stream::iter(items.into_iter().enumerate());
    let each = async |(position, item)| anyhow::Ok((position, each(item).await?));
    let mut results: Vec<_> = numbered.map(each).buffer_unordered(CLIENTS).try_collect().await?;
    results.sort_unstable_by_key(|(position, _)| *position);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
