use std::sync::Arc;

use smol_str::SmolStr;

use crate::{Caller, ResourceSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceType {
    Cluster,
    Endpoints,
    Listener,
    Route,
    Secret,
}

impl ResourceType {
    pub const ALL: [Self; 5] = [Self::Cluster, Self::Endpoints, Self::Listener, Self::Route, Self::Secret];

    pub fn type_url(self) -> &'static str {
        match self {
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Route => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
        }
    }

    pub fn from_type_url(type_url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|candidate| candidate.type_url() == type_url)
    }
}

/// Everything that one proxy should have. A cluster's endpoints go by the cluster's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProxyConfig {
    pub caller: Arc<Caller>,
    pub clusters: ResourceSet,
    pub endpoints: ResourceSet,
    pub listeners: ResourceSet,
    pub routes: ResourceSet,
    pub secrets: ResourceSet,
    /// Resources that failed to translate. The proxy keeps what it has for those.
    pub withheld: Vec<(ResourceType, SmolStr)>,
    /// A stream that has no copy of one goes without it, instead of waiting: the proxy serves many who must not.
    pub does_without_withheld: bool,
    /// A digest of those, as far as they were built. It shows when a change is lost in them.
    pub unbuilt: u64,
    /// Rises with each configuration that a proxy is served.
    pub serial: u64,
}

impl ProxyConfig {
    pub fn resources(&self, of: ResourceType) -> &ResourceSet {
        match of {
            ResourceType::Cluster => &self.clusters,
            ResourceType::Endpoints => &self.endpoints,
            ResourceType::Listener => &self.listeners,
            ResourceType::Route => &self.routes,
            ResourceType::Secret => &self.secrets,
        }
    }

    pub fn resources_mut(&mut self, of: ResourceType) -> &mut ResourceSet {
        match of {
            ResourceType::Cluster => &mut self.clusters,
            ResourceType::Endpoints => &mut self.endpoints,
            ResourceType::Listener => &mut self.listeners,
            ResourceType::Route => &mut self.routes,
            ResourceType::Secret => &mut self.secrets,
        }
    }
}
