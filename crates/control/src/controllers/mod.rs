//! Background work that keeps derived resources true. Each controller is a pure plan; the runner applies it.

mod available_services;
mod collector;
pub mod defaults;
mod insights;
mod runner;
mod subscriptions;
mod tally;
#[cfg(test)]
mod tests;

use std::time::Duration;

use ursa_model::Str;
use ursa_store::Store;

#[derive(Clone, Debug)]
pub struct Settings {
    pub is_global: bool,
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
    let in_a_zone = async {
        if !settings.is_global {
            let services = available_services::AvailableServices::new(settings.ingress_tag_filters.clone());
            let collector = collector::Collector::new(settings.dataplane_cleanup_age, settings.zone_proxy_cleanup_age);
            tokio::join!(
                runner::run(&store, services, Duration::ZERO),
                runner::run(&store, collector, collector::PACE)
            );
        }
    };
    tokio::join!(
        in_a_zone,
        runner::run(&store, insights::Insights::default(), settings.insight_interval),
        subscriptions::close_abandoned(&store, settings.is_global),
    );
}
