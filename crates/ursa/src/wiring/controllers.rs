use anyhow::Result;
use ursa_control::{
    controllers::{self, default_generators, services},
    ingresses,
};
use ursa_model::{HostnameGenerator, Resource};

use super::Core;
use crate::settings::Settings;

pub(super) async fn start(Core { settings, store, admission, tasks, .. }: &Core) -> Result<()> {
    if !settings.skip_hostname_generators {
        // Kubernetes names its own Services, and a name without their namespace would lead to only one of them.
        let names_services =
            |it: &Resource| it.spec::<HostnameGenerator>().is_some_and(|it| it.selector.mesh_service.is_some());
        // Kuma on Kubernetes made the same ones, under names that end in its namespace.
        let stored = store.snapshot();
        let is_there = |new: &Resource| {
            stored
                .list(new.key.kind)
                .any(|it| *it.display_name() == new.key.name && it.key.name.starts_with(&format!("{}.", new.key.name)))
        };
        let generators = default_generators(settings.is_global()).into_iter().filter(|it| !is_there(it));
        for generator in generators.filter(|it| !(settings.is_kubernetes() && names_services(it))) {
            admission.create_if_absent(generator).await?;
        }
    }
    let settings = controllers::Settings {
        is_global: settings.is_global(),
        zone: (*settings.zone_name).clone(),
        services: service_settings(settings),
        generate_workloads: !settings.is_kubernetes() && !settings.workload_generation_interval.to_std().is_zero(),
        ingress_tag_filters: settings.ingress_tag_filters.clone(),
        insight_interval: settings.mesh_insight_interval,
        dataplane_cleanup_age: settings.dataplane_cleanup_age,
        zone_proxy_cleanup_age: settings.zone_proxy_cleanup_age,
    };
    let store = store.clone();
    tasks.drop_on_stop(async move { store.lead(|store| controllers::run(store, &settings)).await });
    Ok(())
}

pub(super) fn probe_ingresses(Core { settings, store, tasks, .. }: &Core) {
    if settings.is_federated_zone() {
        let (store, zone, interval) =
            (store.clone(), (*settings.zone_name).clone(), settings.ingress_probe_interval.to_std());
        tasks.drop_on_stop(async move { store.lead(|store| ingresses::watch_over(store, &zone, interval)).await });
    }
}

pub(super) fn service_settings(settings: &Settings) -> services::Settings {
    let tag_addresses = services::TagAddresses {
        range: settings.tag_range,
        domain: settings.tag_domain.clone(),
        port: settings.tag_port,
    };
    services::Settings {
        generate: !settings.is_kubernetes() && !settings.service_generation_interval.to_std().is_zero(),
        by_workload: settings.services_by_workload,
        grace_period: settings.service_grace_period,
        propagated_labels: settings.label_propagation.then(|| settings.propagated_labels.clone()),
        service_range: settings.service_range,
        external_range: settings.external_service_range,
        multi_zone_range: settings.multi_zone_service_range,
        tag_addresses: settings.tag_addresses.then_some(tag_addresses),
    }
}
