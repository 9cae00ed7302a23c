//! A control plane with no port, thread or key of its own, for a caller that supplies the store and the network.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::Router;
use ursa_control::{admission::Admission, driver::Driver, revisions::Ask};
use ursa_kds::{Answerers, zone::Dial};
use ursa_model::status::Status;
use ursa_store::Store;

use super::{
    Core, Tasks, completion, controllers, dp_server, installation, kds,
    replicas::Zones,
    revisions::{self, Revisions},
};

pub struct Embedded {
    core: Core,
    zones: OnceLock<Zones>,
    revisions: OnceLock<Revisions>,
}

impl Embedded {
    pub fn new(variables: &BTreeMap<String, String>, store: Store) -> Result<Self> {
        let core = Core::new(crate::settings::load(None, variables)?.settings, store, Tasks::default());
        Ok(Self { core, zones: OnceLock::new(), revisions: OnceLock::new() })
    }

    pub fn admission(&self) -> &Admission {
        &self.core.admission
    }

    /// Returns, once it is ready, global's KDS routes or a zone's xDS routes. A zone reaches global over `global`,
    /// and global asks a zone over `zones`.
    pub async fn start(&self, global: Arc<dyn Dial>, zones: Ask) -> Result<Router> {
        let core = &self.core;
        controllers::start(core).await?;
        if core.settings.is_global() {
            let server = kds::server(core, Default::default());
            _ = self.zones.set(Zones::start(core, server.clone(), None).await?);
            self.revisions.get_or_init(|| Revisions::on_global(core, zones));
            return Ok(server.router());
        }
        let driver = Driver::in_task(&core.store, installation(&core.settings), completion(core));
        let revisions = self.revisions.get_or_init(|| Revisions::in_zone(core, &driver));
        kds::dial(core, Some(global), revisions.answering(Answerers::default()))?;
        driver.ready().await?;
        Ok(dp_server::xds(core, driver, Vec::new()))
    }

    /// How to ask the zones that are connected to this replica of global.
    pub fn connected_zones(&self) -> Option<Ask> {
        self.zones.get().cloned().map(revisions::over_kds)
    }

    /// The state of `revision`, or of everything. Returns when it is no longer pending, or after `wait`.
    pub async fn status(&self, revision: Option<u64>, wait: Duration) -> Result<Status> {
        Ok(self.revisions.get().context("it has not started")?.status(revision, wait).await?)
    }

    /// Fails if a part had ended by itself. The store stays open.
    pub async fn stop(&self) -> Result<()> {
        self.core.tasks.wind_up().await
    }
}
