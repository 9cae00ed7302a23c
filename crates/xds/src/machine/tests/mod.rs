mod model;
mod scenarios;

use std::sync::Arc;

use ursa_envoy::{Encoded, Layer, ProxyConfig, ResourceType, pb::envoy::config::cluster::v3::Cluster};

/// The machine never looks inside a resource, so one message type stands in for all.
pub fn resource(name: &str, content: &str, clusters: &[&str]) -> Encoded {
    let message = Cluster { name: name.into(), alt_stat_name: format!("{content} {clusters:?}"), ..Default::default() };
    Encoded::new(name, &message).sending_to(clusters.iter().copied())
}

pub fn config(resources: impl IntoIterator<Item = (ResourceType, Encoded)>) -> Arc<ProxyConfig> {
    let resources: Vec<_> = resources.into_iter().map(|(of, resource)| (of, Arc::new(resource))).collect();
    let mut config = ProxyConfig::default();
    for of in ResourceType::ALL {
        let own = resources.iter().filter(|(kind, _)| *kind == of).map(|(_, resource)| resource.clone());
        *config.resources_mut(of) = Layer::new(own).into();
    }
    Arc::new(config)
}
