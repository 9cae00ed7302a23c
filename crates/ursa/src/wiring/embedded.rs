//! A control plane with no port, thread or key of its own, for a caller that supplies the store and the network.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use axum::Router;
use ursa_control::{admission::Admission, driver::Driver};
use ursa_kds::zone::Dial;
use ursa_store::Store;

use super::{Core, Tasks, completion, controllers, dp_server, installation, kds};

pub struct Embedded(Core);

impl Embedded {
    pub fn new(variables: &BTreeMap<String, String>, store: Store) -> Result<Self> {
        Ok(Self(Core::new(crate::settings::load(None, variables)?.settings, store, Tasks::default())))
    }

    pub fn admission(&self) -> &Admission {
        &self.0.admission
    }

    /// Returns, once it is ready, global's KDS routes or a zone's xDS routes. A zone reaches global over `global`.
    pub async fn start(&self, global: Arc<dyn Dial>) -> Result<Router> {
        let core = &self.0;
        controllers::start(core).await?;
        if core.settings.is_global() {
            return Ok(kds::server(core, Default::default()).router());
        }
        let driver = Driver::in_task(&core.store, installation(&core.settings), completion(core));
        kds::dial(core, Some(global), Default::default())?;
        driver.ready().await?;
        Ok(dp_server::xds(core, driver, Vec::new()))
    }

    /// Fails if a part had ended by itself. The store stays open.
    pub async fn stop(&self) -> Result<()> {
        self.0.tasks.wind_up().await
    }
}
