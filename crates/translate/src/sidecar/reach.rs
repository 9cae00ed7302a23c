//! The addresses on which a proxy takes its application's calls, and where each leads.

use std::collections::BTreeSet;

use ursa_engine::{Query, View};
use ursa_model::{
    Dataplane, Kri, Str, TargetRef, Typed,
    dataplane::{Outbound, ReachableBackendRef},
    mesh::MeshServicesMode,
    policy::BackendRef,
};

use crate::{
    Hashed, MeshSettings,
    service::{Service, Target, referenced, service_kind},
    world::labelled,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Port {
    pub address: Str,
    pub port: u32,
    pub target: Target,
}

/// Proxies that reach the same destinations share the list.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Reach {
    /// The mesh, zone and namespace in which names are looked up.
    home: Kri,
    extent: Extent,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Extent {
    Listed(Vec<Outbound>),
    /// The virtual addresses of these service resources, or of all with `None`.
    Virtual(Option<Vec<ReachableBackendRef>>),
}

impl Reach {
    pub fn of(dataplane: &Typed<Dataplane>, mesh: &MeshSettings, virtual_addresses: bool) -> Self {
        let networking = &dataplane.networking;
        let home = Kri { name: Str::default(), ..dataplane.resource().kri() };
        if !virtual_addresses {
            return Self { home, extent: Extent::Listed(networking.outbound.clone()) };
        }
        let settings = networking.transparent_proxying.clone().unwrap_or_default();
        let listed = networking.outbound.iter().filter_map(|outbound| outbound.backend_ref.clone()).map(|to| {
            ReachableBackendRef {
                kind: to.kind,
                name: to.name,
                namespace: Str::default(),
                port: Some(to.port),
                labels: to.labels,
            }
        });
        let opted_out = !settings.reachable_services.is_empty() || mesh.services == MeshServicesMode::ReachableBackends;
        let backends = Some(listed.collect::<Vec<_>>())
            .filter(|listed| !listed.is_empty())
            .or(settings.reachable_backends.map(|backends| backends.refs))
            .or(opted_out.then(Vec::new));
        let home = if backends.is_some() { home } else { Kri { mesh: home.mesh, ..Kri::default() } };
        Self { home, extent: Extent::Virtual(backends) }
    }

    fn listed(&self, view: &View<'_>, outbound: &Outbound) -> Option<Port> {
        let target = match &outbound.backend_ref {
            None => Target::Tags(outbound.tags.clone()),
            Some(to) => {
                let target = TargetRef {
                    labels: Some(to.labels.clone()),
                    ..TargetRef::named(service_kind(&to.kind)?.0, to.name.clone())
                };
                Target::of_backend(view, &self.home, &BackendRef { target, weight: 1, port: Some(to.port) })?
            }
        };
        let address = if outbound.address.is_empty() { "127.0.0.1".into() } else { outbound.address.clone() };
        Some(Port { address, port: outbound.port, target })
    }

    fn reachable(&self, view: &View<'_>, backend: &ReachableBackendRef) -> Vec<Port> {
        let Some((target_kind, kind)) = service_kind(&backend.kind) else { return Vec::new() };
        let services: Vec<Service> = if backend.labels.is_empty() {
            let target = TargetRef {
                namespace: Some(backend.namespace.clone()),
                ..TargetRef::named(target_kind, backend.name.clone())
            };
            Service::find(view, &referenced(&self.home, kind.short, &target)).into_iter().collect()
        } else {
            labelled(view, kind, &self.home.mesh, &backend.labels).iter().filter_map(Service::new).collect()
        };
        let wanted = |port: &Port| backend.port.is_none_or(|number| number == 0 || number == port.port);
        services.iter().flat_map(virtual_ports).filter(wanted).collect()
    }
}

impl Query for Reach {
    type Output = Hashed<Vec<Port>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let ports: BTreeSet<Port> = match &self.extent {
            Extent::Listed(outbounds) => outbounds.iter().filter_map(|outbound| self.listed(view, outbound)).collect(),
            Extent::Virtual(Some(backends)) => {
                backends.iter().flat_map(|backend| self.reachable(view, backend)).collect()
            }
            Extent::Virtual(None) => Service::all(view, &self.home.mesh).iter().flat_map(virtual_ports).collect(),
        };
        Hashed::new(ports.into_iter().collect())
    }
}

fn virtual_ports(service: &Service) -> Vec<Port> {
    let (kri, ports) = (service.resource.kri(), service.ports());
    let at = |address: Str| {
        let target = |section: &Str| Target::port(kri.with_section(section.clone()));
        ports
            .iter()
            .map(move |each| Port { address: address.clone(), port: each.number, target: target(&each.section) })
            .collect::<Vec<_>>()
    };
    service.vips().into_iter().flat_map(at).collect()
}
