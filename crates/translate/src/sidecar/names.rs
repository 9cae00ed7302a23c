//! The host names that a transparent proxy's DNS proxy answers for: those of the addresses that it listens on.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use ursa_engine::{Query, View};
use ursa_model::{MeshExternalService, MeshMultiZoneService, MeshService, ServiceVip, Str};

use super::{Port, subject::Subject};
use crate::{
    Hashed, Node, feature,
    service::{Service, Target},
    world::object,
};

pub(super) const PATH: &str = "/dns";
const TTL_SECONDS: u32 = 30;

/// The page of records. Proxies that reach the same destinations share it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Records {
    mesh: Str,
    ports: Hashed<Vec<Port>>,
}

impl Records {
    /// `None` for a proxy that answers no DNS queries.
    pub fn of(view: &View<'_>, subject: &Subject, node: &Node) -> Option<Self> {
        let wanted = subject.scope.transparent && node.has(feature::EMBEDDED_DNS) && node.dns_port != 0;
        wanted.then(|| Self { mesh: subject.scope.mesh.name.clone(), ports: (*view.get(&subject.reach)).clone() })
    }
}

impl Query for Records {
    type Output = String;

    fn compute(&self, view: &View<'_>) -> String {
        let mut addresses: BTreeMap<Str, BTreeSet<&Str>> = BTreeMap::new();
        for Port { address, target, .. } in self.ports.iter() {
            let known = view.get(&Known { mesh: self.mesh.clone(), target: target.clone() });
            for name in known.names.iter().filter(|_| known.addresses.contains(address)) {
                addresses.entry(name.clone()).or_default().insert(address);
            }
        }
        let records: Vec<_> = addresses.iter().map(|(name, ips)| json!({"name": name, "ips": ips})).collect();
        json!({"records": records, "ttl": TTL_SECONDS}).to_string()
    }
}

/// The host names of a destination.
pub(crate) fn hostnames_of(view: &View<'_>, mesh: &Str, target: &Target) -> Vec<Str> {
    view.get(&Known { mesh: mesh.clone(), target: target.clone() }).names.clone()
}

/// A query of its own, so that the rest of a service's status can change without the page being written again.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Known {
    mesh: Str,
    target: Target,
}

#[derive(Default, PartialEq)]
struct KnownAs {
    names: Vec<Str>,
    addresses: Vec<Str>,
}

impl Query for Known {
    type Output = KnownAs;

    fn compute(&self, view: &View<'_>) -> KnownAs {
        let found = match &self.target {
            Target::Port(kri) => Service::find(view, kri)
                .map(|service| KnownAs { names: hostnames(&service), addresses: service.vips() }),
            tags => (tags.service_tag().and_then(|name| object::<ServiceVip>(view, &self.mesh, name)))
                .map(|vip| KnownAs { names: vip.hostnames.clone(), addresses: vec![vip.ip.clone()] }),
        };
        found.unwrap_or_default()
    }
}

fn hostnames(Service { resource, .. }: &Service) -> Vec<Str> {
    let addresses = (resource.status::<MeshService>().map(|status| &status.addresses))
        .or(resource.status::<MeshMultiZoneService>().map(|status| &status.addresses))
        .or(resource.status::<MeshExternalService>().map(|status| &status.addresses));
    addresses.into_iter().flatten().map(|address| address.hostname.clone()).collect()
}
