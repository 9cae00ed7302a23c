//! Single parts as the control plane wires them, for tests that replay requests without a process.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::Result;
use axum::Router;
use ursa_control::driver::Driver;
use ursa_k8s::inject::webhook::Lookup;
use ursa_store::Store;

use super::{Core, Inspection, Previews, Revisions, Tasks, api, cluster, installation, kubernetes};

/// The REST API over `store` as it stands: no port is opened, no default is made and no controller runs.
pub async fn rest_api(variables: &BTreeMap<String, String>, store: Store) -> Result<Router> {
    let core = Core::new(crate::settings::load(None, variables)?.settings, store, Tasks::default());
    let driver = Driver::start(&core.store, installation(&core.settings), async {})?;
    driver.ready().await?;
    let (previews, revisions) = (Previews::in_zone(&core, driver.clone())?, Revisions::in_zone(&core, &driver));
    let api = api::build(&core, Inspection::Zone(core.envoy_admin.clone(), driver), previews, revisions)?;
    Ok(ursa_api::router(api, "http"))
}

/// The Kubernetes webhooks over `store` as it stands, with `cluster` in place of an API server.
pub fn webhooks(
    variables: &BTreeMap<String, String>,
    store: Store,
    cluster: Arc<dyn ursa_k8s::admission::Cluster>,
) -> Result<Router> {
    let core = Core::new(crate::settings::load(None, variables)?.settings, store, Tasks::default());
    Ok(kubernetes::webhooks(&core, cluster).router())
}

/// Plans what `store` should hold for a cluster's pods and Services.
pub fn planner(variables: &BTreeMap<String, String>, store: Store) -> Result<ursa_k8s::reconcile::Planner> {
    Ok(cluster::planner(&Core::new(crate::settings::load(None, variables)?.settings, store, Tasks::default())))
}

/// The injector's webhooks over `store` as it stands, with `lookup` in place of an API server.
pub fn injector(config_file: &Path, store: Store, lookup: Arc<dyn Lookup>) -> Result<Router> {
    super::injector::router(&crate::settings::load(Some(config_file), &BTreeMap::new())?.settings, store, lookup)
}
