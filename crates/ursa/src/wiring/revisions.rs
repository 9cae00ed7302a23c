//! Joins the tracking of revisions to KDS, to the REST API and to Kubernetes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use ursa_api::{Problem, ports};
use ursa_control::{
    driver::Driver,
    revisions::{Ask, Error, Global, Inquiry, Standing, Zone},
    rotation::{self, Witness},
};
use ursa_k8s::store::Conditions;
use ursa_kds::{Answerers, Question};
use ursa_model::{
    Resource,
    status::{Rejection, Status, Subject, ZoneStatus},
};
use ursa_store::Store;

use super::{Core, replicas::Zones};

const CONDITIONS_AT_MOST_EVERY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) struct HowFar(pub Inquiry);

impl Question for HowFar {
    const SUBJECT: &'static str = "revision";

    type Answer = ZoneStatus;
}

#[derive(Clone)]
pub(super) struct Revisions {
    side: Side,
    standing: Standing,
}

#[derive(Clone)]
enum Side {
    Global(Global),
    Zone(Zone),
}

pub(super) fn over_kds(zones: Zones) -> Ask {
    Arc::new(move |zone, inquiry| {
        let zones = zones.clone();
        async move { zones.ask(&zone, &HowFar(inquiry)).await }.boxed()
    })
}

impl Revisions {
    /// Rollouts follow from what it says, so they run beside it.
    pub fn on_global(core: &Core, ask: Ask) -> Self {
        let (store, global) = (core.store.clone(), Global::new(core.store.clone(), ask));
        let side = Side::Global(global.clone());
        core.tasks
            .drop_on_stop(async move { store.lead(|store| ursa_control::rollout::run(store, global.clone())).await });
        Self::start(core, side)
    }

    pub fn in_zone(core: &Core, driver: &Driver) -> Self {
        let zone = Zone::new(core.store.clone(), driver.clone());
        core.tasks.drop_on_stop(zone.clone().run());
        Self::start(core, Side::Zone(zone))
    }

    fn start(core: &Core, side: Side) -> Self {
        let standing = Standing::new(core.store.clone(), core.admission.role().zone());
        core.tasks.drop_on_stop(standing.clone().run());
        if let Some(conditions) = core.conditions.clone() {
            let (store, standing, zone) = (core.store.clone(), standing.clone(), (*core.settings.zone_name).clone());
            core.tasks
                .drop_on_stop(async move { store.lead(|store| show(store, &standing, &conditions, &zone)).await });
        }
        let this = Self { side, standing };
        if !core.settings.is_federated_zone() {
            let (store, witness) = (core.store.clone(), this.witness(core));
            core.tasks.drop_on_stop(async move { store.lead(|store| rotation::run(store, witness.clone())).await });
        }
        this
    }

    /// For rotations, which follow from what it says too.
    pub fn witness(&self, core: &Core) -> Witness {
        let this = self.clone();
        let ask = move |revision, wait| {
            let this = this.clone();
            async move { this.status(revision, wait).await }.boxed()
        };
        Witness { zone: core.admission.role().zone().cloned().unwrap_or_default(), ask: Arc::new(ask) }
    }

    /// Adds a zone's answer to global's question.
    pub fn answering(&self, answerers: Answerers) -> Answerers {
        let Side::Zone(zone) = self.side.clone() else { return answerers };
        answerers.with(move |HowFar(inquiry)| {
            let zone = zone.clone();
            async move { Ok(zone.answer(inquiry).await) }
        })
    }

    pub async fn status(&self, revision: Option<u64>, wait: Duration) -> Result<Status, Error> {
        match &self.side {
            Side::Global(global) => global.status(revision, wait).await,
            Side::Zone(zone) => zone.status(revision, wait).await,
        }
    }
}

#[async_trait]
impl ports::Revisions for Revisions {
    async fn status(&self, revision: Option<u64>, wait: Duration) -> Result<Status, Problem> {
        Self::status(self, revision, wait).await.map_err(|error| match error {
            Error::NoSuchRevision { .. } => Problem::not_found(error),
            Error::Store(error) => error.into(),
        })
    }

    fn rejections(&self, resource: &Resource) -> Vec<Rejection> {
        self.standing.on(resource)
    }
}

/// Keeps a condition on each custom resource that is at fault. A change to the store may have taken one off.
async fn show(store: Store, standing: &Standing, conditions: &Conditions, zone: &str) {
    let mut snapshots = store.watch();
    loop {
        let (now, blamed) = (snapshots.borrow_and_update().clone(), standing.all());
        let mut wanted = BTreeMap::new();
        let places: BTreeSet<_> =
            blamed.keys().filter_map(|it| Some((store.registry().by_name(&it.kind)?, &it.mesh))).collect();
        for resource in places.into_iter().flat_map(|(kind, mesh)| now.list_in(kind, mesh)) {
            let rejection = blamed.get(&Subject::of(resource, zone)).and_then(|all| all.first());
            wanted.extend(rejection.map(|rejection| (resource.key.clone(), rejection.clone())));
        }
        drop(now);
        let is_done = conditions.show(wanted).await;
        sleep(CONDITIONS_AT_MOST_EVERY).await;
        if is_done && snapshots.changed().await.is_err() {
            return;
        }
    }
}
