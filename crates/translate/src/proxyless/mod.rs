//! The configuration of a gRPC client that is its own proxy.
//!
//! It is derived from what a sidecar would get, so every policy applies as far as gRPC can follow it. gRPC refuses
//! some of what it does not know, so only what it does know is carried over.

mod backends;
mod routes;
mod secrets;

use std::{collections::BTreeSet, sync::Arc};

use prost::Message;
use ursa_engine::{Query, View};
use ursa_envoy::{Caller, Encoded, Layer, ProxyConfig, ResourceSet, ResourceType};
use ursa_model::{Labels, Str};

use crate::{
    Hashed, Proxy, Scope, Translation,
    plan::{clusters_of, lift_routes},
    service::{Assignments, Destination, Target},
    sidecar::{self, Describe, Outbounds, Port},
};

pub(crate) fn translate(view: &View<'_>, proxy: &Proxy) -> Option<Translation> {
    let sidecar = sidecar::translate(view, proxy)?;
    let subject = view.get(&Describe(proxy.clone()));
    let subject = subject.as_ref().as_ref()?;
    let part = |port: &Port| {
        view.get(&Part { scope: subject.scope.clone(), port: port.clone(), place: subject.place.clone() })
    };
    let parts: Vec<_> = view.get(&subject.reach).iter().map(part).collect();

    let mut config = ProxyConfig { secrets: secrets::adapt(&sidecar).into(), ..ProxyConfig::default() };
    for of in [ResourceType::Listener, ResourceType::Route, ResourceType::Cluster, ResourceType::Endpoints] {
        let resources = parts.iter().flat_map(|part| &part.resources).filter(|(kind, _)| *kind == of);
        config.resources_mut(of).push(Layer::new(resources.map(|(_, resource)| resource.clone())));
    }
    config.withheld = parts.iter().flat_map(|part| part.withheld.iter().cloned()).collect();
    Some(Translation { config, ..sidecar })
}

/// The resources for one destination.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Part {
    scope: Hashed<Scope>,
    port: Port,
    place: Labels,
}

#[derive(Default, PartialEq)]
struct Resources {
    resources: Vec<(ResourceType, Arc<Encoded>)>,
    withheld: Vec<(ResourceType, Str)>,
}

impl Query for Part {
    type Output = Resources;

    fn compute(&self, view: &View<'_>) -> Resources {
        let Self { scope, port, place } = self;
        let Some(destination) = Destination::of(view, &scope.mesh.name, &port.target) else {
            return Resources::default();
        };
        let shared = view.get(&Outbounds { scope: scope.clone(), ports: Hashed::new(vec![port.clone()]) });
        let mut envoy = ProxyConfig::default();
        shared.layers.add_to(&mut envoy, &mut Vec::new());
        envoy.endpoints.push(view.get(&Assignments { clusters: shared.clusters.clone(), caller: place.clone() }));

        let (name, mut resources) = (target_name(&destination), Vec::new());
        let mut add = |of, resource| resources.push((of, Arc::new(resource)));
        let own_cluster = destination.cluster(scope.unified_names);
        // The routes are still inline if this is only to be shown.
        let inline = decoded(&envoy.listeners).flat_map(|mut listener| lift_routes(&mut listener).0);
        let routes = routes::adapt(&name, decoded(&envoy.routes).chain(inline).next(), &own_cluster);
        let used: BTreeSet<&str> = clusters_of(&routes).into_iter().collect();
        for cluster in decoded(&envoy.clusters).filter_map(|each| backends::cluster(each, scope.permissive())) {
            add(ResourceType::Cluster, Encoded::new(&cluster.name, &cluster));
        }
        for endpoints in decoded(&envoy.endpoints).map(backends::endpoints) {
            add(ResourceType::Endpoints, Encoded::new(&endpoints.cluster_name, &endpoints));
        }

        let mut withheld = envoy.withheld;
        if withheld.iter().any(|(of, _)| *of == ResourceType::Listener) {
            withheld.extend([ResourceType::Listener, ResourceType::Route].map(|of| (of, name.clone())));
        } else {
            add(ResourceType::Route, Encoded::new(name.clone(), &routes).sending_to(used));
            add(ResourceType::Listener, Encoded::new(name.clone(), &routes::listener(&name)));
        }
        Resources { resources, withheld }
    }
}

/// What follows `xds:///` in the client's target.
fn target_name(destination: &Destination) -> Str {
    match (&destination.target, &destination.resource) {
        (Target::Port(kri), Some(resource)) if kri.namespace.is_empty() => {
            format!("{}:{}", kri.name, resource.port).into()
        }
        (Target::Port(kri), Some(resource)) => format!("{}.{}:{}", kri.name, kri.namespace, resource.port).into(),
        _ => destination.service.clone(),
    }
}

/// Nothing that gRPC takes has a hole in it, so any caller will do.
fn decoded<M: Message + Default>(resources: &ResourceSet) -> impl Iterator<Item = M> {
    resources.iter().filter_map(|resource| resource.decode(&Caller::default()).ok())
}
