//! The addresses on which a proxy takes its application's calls, and where each leads.

use ursa_engine::{Query, View};
use ursa_model::{
    Dataplane, Kri, Labels, ServiceAddress, ServiceVip, Spec, Str, TargetRef, Typed,
    dataplane::{Outbound, ReachableBackendRef},
    label,
    mesh::MeshServicesMode,
    policy::BackendRef,
    service_vip::ClusterAddress,
};

use crate::{
    Hashed, Installation, MeshSettings,
    service::{Service, Target, referenced, service_kind},
    world::{all, labelled, object},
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
    listed: Vec<Outbound>,
    /// The service resources whose virtual addresses are reached; all with `None`.
    backends: Option<Vec<ReachableBackendRef>>,
    /// The same, for `kuma.io/service` tags.
    services: Option<Vec<Str>>,
}

impl Reach {
    pub fn of(dataplane: &Typed<Dataplane>, mesh: &MeshSettings, virtual_addresses: bool) -> Self {
        let networking = &dataplane.networking;
        let home = Kri { name: Str::default(), ..dataplane.resource().kri() };
        if !virtual_addresses {
            return Self {
                home,
                listed: networking.outbound.clone(),
                backends: Some(Vec::new()),
                services: Some(Vec::new()),
            };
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
        let by_tags = networking.outbound.iter().filter(|outbound| outbound.backend_ref.is_none());
        let services = Some(settings.reachable_services).filter(|names| !names.is_empty());
        Self { home, listed: by_tags.cloned().collect(), backends, services }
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

    fn reachable(&self, view: &View<'_>, backend: &ReachableBackendRef, addresses: Addresses) -> Vec<Port> {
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
        services.iter().flat_map(|service| virtual_ports(service, addresses)).filter(wanted).collect()
    }

    /// The records, named by `kuma.io/service`, of the services that it reaches.
    fn tagged<S: Spec>(&self, view: &View<'_>) -> Vec<Typed<S>> {
        match &self.services {
            Some(names) => names.iter().filter_map(|name| object(view, &self.home.mesh, name)).collect(),
            None => all(view, &self.home.mesh),
        }
    }

    pub fn ports(&self, view: &View<'_>, addresses: Addresses) -> Vec<Port> {
        let mesh = &self.home.mesh;
        let mut ports: Vec<Port> = self.listed.iter().filter_map(|outbound| self.listed(view, outbound)).collect();
        match &self.backends {
            Some(backends) => {
                ports.extend(backends.iter().flat_map(|backend| self.reachable(view, backend, addresses)))
            }
            None => ports.extend(Service::all(view, mesh).iter().flat_map(|service| virtual_ports(service, addresses))),
        }
        ports.extend(self.tagged::<ServiceAddress>(view).iter().flat_map(|service| cluster_ports(view, service)));
        ports.extend(self.tagged::<ServiceVip>(view).iter().map(|vip| Port {
            address: vip.ip.clone(),
            port: vip.port,
            target: Target::service(vip.key().name.clone()),
        }));
        ports
    }
}

/// Where a transparent proxy calls a service. Inspection also asks on global, where services have no addresses.
type Addresses = fn(&Service) -> Vec<Str>;

impl Query for Reach {
    type Output = Hashed<Vec<Port>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let mut ports = self.ports(view, Service::vips);
        // Envoy refuses two listeners on one address. The sort is stable, so what the Dataplane lists wins.
        ports.sort_by(|a, b| (&a.address, a.port).cmp(&(&b.address, b.port)));
        ports.dedup_by(|a, b| (&a.address, a.port) == (&b.address, b.port));
        Hashed::new(ports)
    }
}

/// A pod behind a headless Service is among its own destinations, and Envoy refuses two listeners on one address.
pub(super) fn without_inbounds(ports: &Hashed<Vec<Port>>, ip: &Str, dataplane: &Dataplane) -> Hashed<Vec<Port>> {
    let is_own =
        |port: &Port| port.address == *ip && dataplane.networking.inbound.iter().any(|it| it.port == port.port);
    let mut at_ip =
        ports.iter().skip(ports.partition_point(|port| port.address < *ip)).take_while(|it| it.address == *ip);
    if at_ip.any(is_own) {
        Hashed::new(ports.iter().filter(|it| !is_own(it)).cloned().collect())
    } else {
        ports.clone()
    }
}

fn cluster_ports(view: &View<'_>, service: &Typed<ServiceAddress>) -> Vec<Port> {
    let port = |ClusterAddress { ip, instance }: &ClusterAddress| {
        let mut tags = Labels::from([(label::SERVICE, service.key().name.clone())]);
        if !instance.is_empty() {
            // Another zone may well have a pod of the same name.
            tags = tags.with(label::INSTANCE, instance.clone()).with(label::ZONE, Installation::of(view).zone.clone());
        }
        Port { address: ip.clone(), port: service.port, target: Target::Tags(tags) }
    };
    service.addresses.iter().map(port).collect()
}

fn virtual_ports(service: &Service, addresses: Addresses) -> Vec<Port> {
    let (kri, ports) = (service.resource.kri(), service.ports());
    let at = |address: Str| {
        let target = |section: &Str| Target::port(kri.with_section(section.clone()));
        ports
            .iter()
            .map(move |each| Port { address: address.clone(), port: each.number, target: target(&each.section) })
            .collect::<Vec<_>>()
    };
    addresses(service).into_iter().flat_map(at).collect()
}
