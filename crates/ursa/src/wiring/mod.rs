//! Starts the parts in order, joins them, and stops them.

mod api;
mod certificate;
mod cluster;
mod controllers;
mod diagnostics;
mod dp_server;
mod embedded;
pub mod import;
mod injector;
mod inspection;
mod kds;
mod kubernetes;
mod map;
mod matching;
mod parts;
mod pod;
mod previews;
mod replicas;
mod revisions;
mod store;
mod tasks;
mod traces;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use diagnostics::{Diagnostics, Readiness};
pub use embedded::Embedded;
use inspection::Inspection;
pub use parts::{injector, planner, rest_api, webhooks};
use previews::Previews;
use revisions::Revisions;
pub use store::migrate;
use tasks::Tasks;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use ursa_control::{
    admission::{Admission, Role},
    controllers::defaults,
    driver::Driver,
    envoy_admin::EnvoyAdmin,
    tokens::Tokens,
};
use ursa_kds::Answerers;
use ursa_model::{Mesh, Resource};
use ursa_store::Store;
use ursa_translate::Installation;

use crate::settings::Settings;

/// Within the 30 seconds that Kubernetes and most supervisors allow, even if the store has stalled.
const EACH_STOP_STEP_WITHIN: Duration = Duration::from_secs(10);

/// What every part may use.
struct Core {
    settings: Arc<Settings>,
    store: Store,
    admission: Admission,
    tokens: Tokens,
    envoy_admin: EnvoyAdmin,
    tasks: Tasks,
    /// In Kubernetes mode.
    cluster: Option<ursa_k8s::Client>,
    /// On the Kubernetes store.
    conditions: Option<ursa_k8s::store::Conditions>,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(settings: Settings) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // With a handler, a write past the limit on file size fails as on a full disk, instead of ending the process.
    let _file_too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    let drain_time = settings.drain_time.to_std();
    let (tasks, readiness) = (Tasks::default(), Readiness::new(Some("reading the store")));
    let zone = (!settings.is_global()).then(|| settings.zone_name.as_str());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), mode = %settings.mode, zone, store = %settings.store_type, "starting");
    let diagnostics = Diagnostics {
        readiness: readiness.clone(),
        store: Arc::default(),
        tasks: tasks.clone(),
        is_global: settings.is_global(),
    };
    tasks.serve("diagnostics", "", settings.diagnostics_port, None, diagnostics.clone().router())?;

    let start = async {
        let settings = pod::adopt_certificate(settings).await?;
        let cluster = kubernetes::connect(&settings).await?;
        let (store, conditions) = store::open(&settings, cluster.as_ref()).await?;
        diagnostics.store.get_or_init(|| store.clone());
        start(Core { cluster, conditions, ..Core::new(settings, store, tasks.clone()) }, &readiness).await
    };
    let result = tokio::select! {
        Err(error) = start => Err(error),
        () = tasks.stop.cancelled() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };

    tracing::info!("stopping");
    if readiness.send_replace(Some("stopping")).is_none() {
        // Load balancers go on sending requests until they see that the replica is not ready.
        tasks.stop.run_until_cancelled(sleep(drain_time)).await;
    }
    let wound_up = timeout(EACH_STOP_STEP_WITHIN, tasks.wind_up()).await.unwrap_or(Ok(()));
    if let Some(store) = diagnostics.store.get() {
        let _ = timeout(EACH_STOP_STEP_WITHIN, store.close()).await;
    }
    result.and(wound_up)
}

impl Core {
    fn new(settings: Settings, store: Store, tasks: Tasks) -> Self {
        let envoy_admin = EnvoyAdmin::new(store.clone(), settings.envoy_admin_port.into());
        let role = match (*settings.zone_name).clone() {
            _ if settings.is_global() => Role::Global,
            zone if settings.is_federated_zone() => Role::Federated(zone),
            zone => Role::Lone(zone),
        };
        let admission = Admission::new(store.clone(), role)
            .with_unsafe_delete(settings.unsafe_delete)
            .with_origin_required(!settings.origin_label_optional);
        Self {
            settings: Arc::new(settings),
            admission,
            tokens: Tokens::new(store.clone()),
            store,
            envoy_admin,
            tasks,
            cluster: None,
            conditions: None,
        }
    }
}

async fn start(core: Core, readiness: &Readiness) -> Result<()> {
    let settings = &core.settings;
    traces::export(&core)?;
    let wanted =
        defaults::Wanted { cluster: !settings.is_federated_zone(), admin_token: settings.bootstrap_admin_token };
    let default_mesh = async {
        if wanted.cluster && !settings.skip_mesh_creation {
            core.admission.create_if_absent(Resource::new("", "default", Mesh::default())).await?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(async { Ok(defaults::ensure(&core.store, wanted).await?) }, default_mesh)?;
    pod::share_admin_token(&core).await?;
    controllers::start(&core).await?;
    controllers::probe_ingresses(&core);
    kubernetes::have_webhooks_trusted(&core).await?;
    kubernetes::start(&core)?;
    cluster::follow(&core, readiness).await;

    if settings.is_global() {
        let port = replicas::Port::open(&core)?;
        let kds = kds::serve(&core, port.as_ref().map(|port| port.address.clone()).unwrap_or_default())?;
        let zones = replicas::Zones::start(&core, kds.clone(), port).await?;
        let previews = Previews::on_global(&core, zones.clone());
        kds.answer_with(previews.answering(Answerers::default()));
        let revisions = Revisions::on_global(&core, revisions::over_kds(zones.clone()));
        api::serve(&core, Inspection::Global(zones), previews, revisions)?;
    } else {
        let driver = start_driver(&core)?;
        let (previews, revisions) = (Previews::in_zone(&core, driver.clone())?, Revisions::in_zone(&core, &driver));
        let answerers = revisions.answering(previews.answering(Answerers::default()));
        api::serve(&core, Inspection::Zone(core.envoy_admin.clone(), driver.clone()), previews, revisions)?;
        kds::dial(&core, None, answerers)?;
        if settings.is_federated_zone() {
            readiness.send_replace(Some("waiting for the first sync from global"));
        }
        driver.ready().await?;
        traces::follow(&core, &driver);
        dp_server::serve(&core, driver)?;
    }
    readiness.send_replace(None);
    tracing::info!("ready");
    Ok(())
}

fn installation(settings: &Settings) -> Installation {
    Installation {
        zone: (*settings.zone_name).clone(),
        internal_networks: settings.internal_networks.clone(),
        policies: ursa_policies::all(),
    }
}

/// Ends once the zone's state is complete: at once when alone, and otherwise after one whole sync.
fn completion(Core { settings, store, .. }: &Core) -> impl Future<Output = ()> + use<> {
    let (federated, synced) = (settings.is_federated_zone(), store.clone());
    async move {
        if federated && ursa_kds::zone::first_sync(&synced).await.is_err() {
            // The store has closed, so the control plane is stopping.
            std::future::pending().await
        }
    }
}

fn start_driver(core: &Core) -> Result<Driver> {
    let driver = Driver::start(&core.store, installation(&core.settings), completion(core))?;
    let watched = driver.clone();
    core.tasks.drop_on_stop(async move { watched.stopped().await });
    Ok(driver)
}

fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}
