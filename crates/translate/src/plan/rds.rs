//! The last step for a listener: its routes move out to RDS, so that changing one drains no connection.

use ursa_envoy::{
    pack,
    pb::envoy::config::trace::v3::{DatadogConfig, ZipkinConfig, tracing::http},
    unpack,
};

use super::listener::{HTTP_MANAGER, TCP_PROXY};
use crate::envoy::{
    build,
    core::ConfigSource,
    hcm::{HttpConnectionManager, Rds, http_connection_manager::RouteSpecifier},
    listener::{Listener, filter::ConfigType},
    route::{RouteConfiguration, route::Action, route_action::ClusterSpecifier},
    tcp::{TcpProxy, tcp_proxy},
};

/// Takes the inline route configurations out of `listener`, and also returns the clusters that it still names itself.
pub(crate) fn lift_routes(listener: &mut Listener) -> (Vec<RouteConfiguration>, Vec<String>) {
    let (mut lifted, mut clusters) = (Vec::<RouteConfiguration>::new(), Vec::new());
    let several = listener.filter_chains.len() > 1;
    for (index, chain) in listener.filter_chains.iter_mut().enumerate() {
        for filter in &mut chain.filters {
            let Some(ConfigType::TypedConfig(config)) = &mut filter.config_type else { continue };
            if filter.name == TCP_PROXY {
                clusters.extend(unpack(config).map(tcp_clusters).unwrap_or_default());
            } else if filter.name == HTTP_MANAGER
                && let Ok(mut manager) = unpack::<HttpConnectionManager>(config)
                && let Some(RouteSpecifier::RouteConfig(routes)) = manager.route_specifier.take()
            {
                clusters.extend(trace_collector(&manager));
                // Inline names repeat between listeners, so the listener and chain give the name instead.
                let name = match (chain.name.as_str(), several) {
                    ("", false) => listener.name.clone(),
                    ("", true) => format!("{}#{index}", listener.name),
                    (chain, _) => format!("{}#{chain}", listener.name),
                };
                // Without a time limit, a listener never goes live ahead of its routes.
                let config_source =
                    build::ads().map(|ads| ConfigSource { initial_fetch_timeout: build::seconds(0), ..ads });
                manager.route_specifier =
                    Some(RouteSpecifier::Rds(Rds { config_source, route_config_name: name.clone() }));
                *config = pack(&manager);
                lifted.push(RouteConfiguration { name, ..routes });
            }
        }
    }
    (lifted, clusters)
}

/// The clusters that routes send or mirror requests to.
pub(crate) fn clusters_of(config: &RouteConfiguration) -> Vec<&str> {
    let mut clusters = Vec::new();
    for route in config.virtual_hosts.iter().flat_map(|host| &host.routes) {
        let Some(Action::Route(action)) = &route.action else { continue };
        clusters.extend(action.request_mirror_policies.iter().map(|mirror| mirror.cluster.as_str()));
        match &action.cluster_specifier {
            Some(ClusterSpecifier::Cluster(name)) => clusters.push(name),
            Some(ClusterSpecifier::WeightedClusters(split)) => {
                clusters.extend(split.clusters.iter().map(|share| share.name.as_str()));
            }
            _ => {}
        }
    }
    clusters
}

/// Envoy refuses these tracers while it lacks their collector's cluster.
fn trace_collector(manager: &HttpConnectionManager) -> Option<String> {
    let http::ConfigType::TypedConfig(config) = manager.tracing.as_ref()?.provider.as_ref()?.config_type.as_ref()?;
    let zipkin = unpack::<ZipkinConfig>(config).map(|zipkin| zipkin.collector_cluster);
    zipkin.or_else(|_| unpack::<DatadogConfig>(config).map(|datadog| datadog.collector_cluster)).ok()
}

fn tcp_clusters(proxy: TcpProxy) -> Vec<String> {
    match proxy.cluster_specifier {
        Some(tcp_proxy::ClusterSpecifier::Cluster(name)) => vec![name],
        Some(tcp_proxy::ClusterSpecifier::WeightedClusters(split)) => {
            split.clusters.into_iter().map(|share| share.name).collect()
        }
        None => Vec::new(),
    }
}
