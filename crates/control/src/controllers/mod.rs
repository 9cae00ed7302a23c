//! Background work that keeps derived resources true. Each controller is a pure plan; the runner applies it.

mod available_services;
mod chain;
mod collector;
pub mod defaults;
mod generators;
pub(crate) mod identities;
mod index;
mod insights;
mod runner;
pub mod services;
mod silent_zones;
mod subscriptions;
pub(crate) mod tally;
mod telemetry;
#[cfg(test)]
mod tests;
mod unsettled;
mod workloads;

use std::time::Duration;

pub use generators::default_generators;
use ursa_model::{Key, Labels, Str, label};
use ursa_store::{Store, journal::Follower};

#[derive(Clone, Debug)]
pub struct Settings {
    pub is_global: bool,
    pub zone: Str,
    pub services: services::Settings,
    pub generate_workloads: bool,
    /// The prefixes of the tags that an ingress publishes. Empty means all tags.
    pub ingress_tag_filters: Vec<Str>,
    /// How often, at most, a mesh's totals are written.
    pub insight_interval: Duration,
    /// How long a Dataplane may be offline before it is deleted.
    pub dataplane_cleanup_age: Duration,
    /// The same, for a ZoneIngress or ZoneEgress.
    pub zone_proxy_cleanup_age: Duration,
}

/// Runs every controller until dropped. Only the leader may call it, with the store that [`Store::lead`] gives.
pub async fn run(store: Store, settings: &Settings) {
    let by_role = async {
        if settings.is_global {
            runner::run(&store, silent_zones::SilentZones::default(), Duration::ZERO).await;
        } else {
            let services = available_services::AvailableServices::new(settings.ingress_tag_filters.clone());
            let collector = collector::Collector::new(settings.dataplane_cleanup_age, settings.zone_proxy_cleanup_age);
            tokio::join!(
                runner::run_in_path(&store, services),
                runner::run_in_path(&store, services::controller(&settings.zone, &settings.services)),
                runner::run(
                    &store,
                    workloads::Workloads::new(&settings.zone, settings.generate_workloads),
                    Duration::ZERO
                ),
                runner::run_in_path(&store, telemetry::Telemetry::default()),
                identities::run(&store, &settings.zone, Follower::new(&store)),
                runner::run(&store, collector, collector::PACE)
            );
        }
    };
    tokio::join!(
        by_role,
        runner::run(&store, insights::Insights::default(), settings.insight_interval),
        subscriptions::close_abandoned(&store, settings.is_global),
    );
}

/// The labels of a resource that the controller `manager` makes.
fn generated_labels(key: &Key, zone: &str, manager: &str) -> Labels {
    Labels::from([
        (label::MESH, key.mesh.as_str()),
        (label::MANAGED_BY, manager),
        (label::ENV, "universal"),
        (label::ZONE, zone),
        (label::ORIGIN, label::ORIGIN_ZONE),
    ])
}
