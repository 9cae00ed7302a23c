//! Ingress and egress pods, and the addresses at which other zones reach them.

use ursa_engine::{Query, View};
use ursa_model::{
    Labels, MeshZoneAddress, Resource, Str, ZoneEgress, ZoneIngress, label,
    zone_proxy::{EgressNetworking, IngressNetworking},
};

use super::{
    Converted, Fault, Placed, Settings,
    inbound::Exposed,
    index,
    objects::{Node, Service, ServicePort, is_ready},
    sidecar::admin,
};
use crate::annotations::{INGRESS_PUBLIC_ADDRESS, INGRESS_PUBLIC_PORT};

const UNREACHABLE: &str = "other zones cannot reach this ingress until its Service has a load balancer, \
    a node port or an external IP";

/// Where a NodePort Service is reached from outside the cluster.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct NodePortAddress;

impl Query for NodePortAddress {
    type Output = Option<Str>;

    fn compute(&self, view: &View<'_>) -> Option<Str> {
        index::find_in_nodes(view, Node::outside_address)
    }
}

impl Node {
    /// `None` while it is not ready. Clusters on one private network have only internal addresses.
    pub fn outside_address(&self) -> Option<Str> {
        let of_type = |r#type| self.status.addresses.iter().find(|each| each.r#type == r#type);
        let found = of_type("ExternalIP").or_else(|| of_type("InternalIP"));
        found.filter(|_| is_ready(&self.status.conditions)).map(|each| each.address.clone())
    }
}

/// Which of a load balancer's two addresses is taken, if it has both.
#[derive(Clone, Copy)]
enum Prefer {
    Ip,
    Hostname,
}

fn public_address(
    service: &Service,
    port: &ServicePort,
    prefer: Prefer,
    node_address: impl FnOnce() -> Option<Str>,
) -> Option<(Str, u32)> {
    match (service.spec.external_ips.first(), service.spec.r#type.as_str()) {
        (Some(ip), _) => Some((ip.clone(), port.port)),
        (None, "NodePort") => Some((node_address()?, port.node_port)),
        (None, "LoadBalancer") => {
            let balancer = service.status.load_balancer.ingress.first()?;
            let choices = match prefer {
                Prefer::Ip => [&balancer.ip, &balancer.hostname],
                Prefer::Hostname => [&balancer.hostname, &balancer.ip],
            };
            Some((choices.into_iter().find(|address| !address.is_empty())?.clone(), port.port))
        }
        _ => None,
    }
}

impl Placed<'_> {
    pub fn zone_ingress(&self, node_address: impl FnOnce() -> Option<Str>) -> Converted {
        self.zone_proxy(|exposed, converted| {
            let metadata = &self.pod.metadata;
            let public = match (metadata.annotations.get(INGRESS_PUBLIC_ADDRESS), metadata.port(INGRESS_PUBLIC_PORT)?) {
                (Some(address), Some(port)) => Some((address.clone(), port)),
                (None, None) => public_address(exposed.service, exposed.port, Prefer::Ip, node_address),
                _ => {
                    return Err(format!(
                        "give both of the annotations {INGRESS_PUBLIC_ADDRESS} and {INGRESS_PUBLIC_PORT}, or neither"
                    ));
                }
            };
            if public.is_none() {
                converted.warn(Fault::NO_ADDRESS, format!("{UNREACHABLE}, or the pod has {INGRESS_PUBLIC_ADDRESS}"));
            }
            let (advertised_address, advertised_port) = public.unwrap_or_default();
            let (address, port, admin) = (self.pod.status.pod_ip.clone(), exposed.container_port, admin(metadata)?);
            let networking = IngressNetworking { address, advertised_address, port, advertised_port, admin };
            let spec = ZoneIngress { networking, ..ZoneIngress::default() };
            Ok(self.settings.beside(metadata, "", &metadata.name, &self.labels(), spec))
        })
    }

    pub fn zone_egress(&self) -> Converted {
        self.zone_proxy(|exposed, _| {
            let (metadata, address) = (&self.pod.metadata, self.pod.status.pod_ip.clone());
            let networking = EgressNetworking { address, port: exposed.container_port, admin: admin(metadata)? };
            // Sidecars dial it directly, so no Service takes it out for them.
            let labels = if self.pod.is_ready() { self.labels() } else { self.labels().with(label::NOT_READY, "true") };
            let spec = ZoneEgress { zone: self.settings.zone.clone(), networking };
            Ok(self.settings.beside(metadata, "", &metadata.name, &labels, spec))
        })
    }

    fn zone_proxy(&self, make: impl FnOnce(&Exposed<'_>, &mut Converted) -> Result<Resource, String>) -> Converted {
        let mut converted = Converted::default();
        let exposed: Vec<_> = self.services.iter().flat_map(|service| self.exposed_by(service)).collect();
        let made = match &exposed[..] {
            [only] => make(only, &mut converted),
            other => Err(format!(
                "exactly one Service port must lead to a zone proxy, and {} do; annotate any other Service with kuma.io/ignore",
                other.len()
            )),
        };
        match made {
            Ok(resource) => converted.resources.push(resource),
            Err(message) => converted.warn(Fault::FAILED, message),
        }
        converted
    }
}

/// The address of a mesh's own ingress, for as long as one of its pods is ready.
pub(super) fn zone_address(view: &View<'_>, settings: &Settings, service: &Service) -> Converted {
    let (metadata, mut converted) = (&service.metadata, Converted::default());
    let slices = index::slices_of(view, service);
    let serves = slices.iter().flat_map(|slice| &slice.endpoints).any(|it| it.conditions.ready != Some(false));
    let Some(port) = service.tcp_ports().next().filter(|_| serves) else { return converted };
    match public_address(service, port, Prefer::Hostname, || (*view.get(&NodePortAddress)).clone()) {
        Some((address, port)) => {
            let (mesh, spec) = (index::mesh_of(view, metadata).0, MeshZoneAddress { address, port });
            converted.resources.push(settings.beside(metadata, &mesh, &metadata.name, &Labels::default(), spec));
        }
        None => converted.warn(Fault::NO_ADDRESS, UNREACHABLE),
    }
    converted
}
