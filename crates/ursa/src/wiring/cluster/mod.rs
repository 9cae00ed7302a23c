//! Kubernetes mode: the cluster's pods, Services and routes.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use tokio::sync::oneshot;
use ursa_k8s::{
    convert,
    reconcile::{self, Admit, Planner},
};
use ursa_model::read::Decoder;

use super::{Core, Readiness};

/// Returns once every watch has listed.
pub(super) async fn follow(core: &Core, readiness: &Readiness) {
    let Some(client) = &core.cluster else { return };
    readiness.send_replace(Some("listing the cluster's pods and services"));
    let (listed, has_listed) = oneshot::channel();
    core.tasks.drop_on_stop(reconcile::run(client.clone(), core.store.clone(), planner(core), listed));
    if has_listed.await.is_err() {
        // The task has ended, so the control plane is stopping.
        std::future::pending().await
    }
}

pub(super) fn planner(Core { settings, admission, .. }: &Core) -> Planner {
    let conversion = convert::Settings {
        zone: (*settings.zone_name).clone(),
        system_namespace: settings.system_namespace.clone(),
        node_labels: settings.node_labels.clone(),
        workload_labels: settings.workload_labels.clone(),
        ignored_selector_labels: settings.ignored_selector_labels.clone(),
        without_inbound_tags: settings.services_by_workload,
    };
    let admission = admission.clone();
    let admit: Admit = Arc::new(move |snapshot, resource| {
        let key = resource.key.clone();
        let commit = admission.prepare(snapshot, resource).map_err(|error| error.to_string())?;
        let admitted =
            commit.writes().find(|(written, _)| **written == key).and_then(|(_, resource)| resource.cloned());
        admitted.ok_or_else(|| "it was not admitted".into())
    });
    Planner::new(conversion, Decoder::new(crate::registry()), admit)
}
