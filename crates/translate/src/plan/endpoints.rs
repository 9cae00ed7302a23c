use std::collections::{BTreeMap, btree_map::Entry};

use ursa_model::{Labels, Str, label};

use crate::envoy::{
    build,
    core::{self, Metadata},
    endpoint::{
        self, ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints, cluster_load_assignment::Policy,
        lb_endpoint::HostIdentifier,
    },
    protobuf::Struct,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoint {
    pub address: Str,
    pub port: u32,
    pub tags: Labels,
    /// The labels of the Dataplane behind it, if it is in this zone.
    pub labels: Labels,
    /// 0 leaves the weight unset.
    pub weight: u32,
    /// Whether it leads to another zone.
    pub remote: bool,
    pub locality: Locality,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Locality {
    pub zone: Str,
    pub sub_zone: Str,
    pub priority: u32,
    /// 0 leaves the weight unset.
    pub weight: u32,
}

impl Endpoint {
    pub fn at(address: impl Into<Str>, port: u32) -> Self {
        Self { address: address.into(), port, ..Self::default() }
    }

    fn lower(&self) -> LbEndpoint {
        let mut metadata = lb_metadata(&self.tags).unwrap_or_default();
        if let Some(tags) = metadata.filter_metadata.get("envoy.lb").cloned() {
            metadata.filter_metadata.insert("envoy.transport_socket_match".into(), tags);
        }
        if !self.labels.is_empty() {
            metadata.filter_metadata.insert("io.kuma.labels".into(), labels_struct(&self.labels));
        }
        let address = build::socket_address(self.address.as_str(), self.port);
        LbEndpoint {
            host_identifier: Some(HostIdentifier::Endpoint(endpoint::Endpoint { address, ..Default::default() })),
            metadata: Some(metadata).filter(|metadata| !metadata.filter_metadata.is_empty()),
            load_balancing_weight: build::uint32(self.weight).filter(|_| self.weight > 0),
            ..Default::default()
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct EndpointsPlan {
    pub endpoints: Vec<Endpoint>,
    pub overprovisioning_factor: Option<u32>,
}

impl EndpointsPlan {
    pub fn new(endpoints: Vec<Endpoint>) -> Self {
        Self { endpoints, overprovisioning_factor: None }
    }

    pub fn lower(self, cluster: &str) -> ClusterLoadAssignment {
        let mut localities: BTreeMap<Locality, Vec<LbEndpoint>> = BTreeMap::new();
        for endpoint in one_per_address(self.endpoints) {
            localities.entry(endpoint.locality.clone()).or_default().push(endpoint.lower());
        }
        let endpoints = localities.into_iter().map(|(Locality { zone, sub_zone, priority, weight }, lb_endpoints)| {
            let named = !zone.is_empty() || !sub_zone.is_empty();
            LocalityLbEndpoints {
                locality: named.then(|| core::Locality {
                    zone: zone.into(),
                    sub_zone: sub_zone.into(),
                    ..Default::default()
                }),
                load_balancing_weight: build::uint32(weight).filter(|_| weight > 0),
                priority,
                lb_endpoints,
                ..Default::default()
            }
        });
        let policy = |factor| Policy { overprovisioning_factor: build::uint32(factor), ..Default::default() };
        ClusterLoadAssignment {
            cluster_name: cluster.into(),
            endpoints: endpoints.collect(),
            policy: self.overprovisioning_factor.map(policy),
            ..Default::default()
        }
    }
}

/// Envoy keeps only the first endpoint of each address, so a zone proxy that stands for several must be listed once:
/// at its best priority, with their whole weight and the tags they share.
fn one_per_address(mut endpoints: Vec<Endpoint>) -> impl Iterator<Item = Endpoint> {
    endpoints.sort_by(|a, b| (a.locality.priority, &a.locality).cmp(&(b.locality.priority, &b.locality)));
    let mut distinct = BTreeMap::new();
    for endpoint in endpoints {
        match distinct.entry((endpoint.address.clone(), endpoint.port)) {
            Entry::Vacant(slot) => drop(slot.insert(endpoint)),
            Entry::Occupied(mut slot) if slot.get().locality.priority == endpoint.locality.priority => {
                let first = slot.get_mut();
                first.weight = first.weight.saturating_add(endpoint.weight);
                first.tags = first.tags.filtered(|key, value| endpoint.tags.has(key, value));
            }
            Entry::Occupied(_) => {}
        }
    }
    distinct.into_values()
}

/// The metadata by which Envoy's load balancer knows endpoints with these tags.
pub fn lb_metadata(tags: &Labels) -> Option<Metadata> {
    let tags = tags.without(label::SERVICE);
    let filter_metadata = [("envoy.lb".into(), labels_struct(&tags))].into();
    (!tags.is_empty()).then(|| Metadata { filter_metadata, ..Default::default() })
}

pub(super) fn labels_struct(labels: &Labels) -> Struct {
    build::string_struct(labels.iter().map(|(key, value)| (key.as_str(), value.as_str())))
}
