//! A pod with a sidecar: its Dataplane, its Workload, and the addresses at which its Services are called by tag.

use std::collections::BTreeSet;

use ursa_model::{
    Dataplane, Labels, Resource, ServiceAddress, Str, Workload,
    dataplane::{Gateway, Inbound, InboundState, Listener, ListenerState, ListenerType},
    label,
    mesh::MeshServicesMode,
    service::section_name,
    service_vip::ClusterAddress,
    syntax,
};

use super::{Converted, Fault, MANAGER, Placed, inbound::Exposed, service_tag, sidecar};
use crate::annotations::{GATEWAY, ZONE_PROXY_TYPE};

impl Placed<'_> {
    pub fn dataplane(&self, mesh: &str, mode: MeshServicesMode) -> Converted {
        let (metadata, mut converted) = (&self.pod.metadata, Converted::default());
        let is_gateway = metadata.annotations.contains(GATEWAY);
        let plain = self.services.iter().filter(|it| is_gateway || !it.metadata.labels.contains(ZONE_PROXY_TYPE));
        let exposed: Vec<Exposed<'_>> = plain.flat_map(|service| self.exposed_by(service)).collect();
        let workload = self.workload(&mut converted);

        match self.spec(&exposed, mode, &mut converted) {
            Ok(Some(spec)) => {
                let from_node = self.taken_from_node().filtered(|_, _| self.settings.without_inbound_tags);
                let labels = self.labels().merged(&from_node).without(label::WORKLOAD);
                let labels = labels.merged(&workload.iter().map(|name| (label::WORKLOAD, name.clone())).collect());
                converted.resources.push(self.settings.beside(metadata, mesh, &metadata.name, &labels, spec));
            }
            // The watch of its owner is behind, or the owner has just been deleted.
            Ok(None) => {}
            Err(message) => converted.warn(Fault::FAILED, message),
        }
        converted.resources.extend(workload.map(|name| {
            Resource::new(mesh, format!("{name}.{}", metadata.namespace), Workload {})
                .with_labels(self.settings.placing(mesh, &metadata.namespace, &name))
        }));
        if mode != MeshServicesMode::Exclusive && !is_gateway && !self.settings.without_inbound_tags {
            let served = exposed.iter().filter(|exposed| exposed.state != InboundState::Ignored);
            converted.resources.extend(served.map(|exposed| self.address(mesh, exposed)));
        }
        converted
    }

    /// The pod's own labels, with the account that its proxy's token must be for.
    pub(super) fn labels(&self) -> Labels {
        let account = Some(&self.pod.spec.service_account_name).filter(|name| !name.is_empty());
        let own = self.pod.metadata.labels.without(label::SERVICE_ACCOUNT);
        own.merged(&account.map(|name| (label::SERVICE_ACCOUNT, name.clone())).into_iter().collect())
    }

    fn workload(&self, converted: &mut Converted) -> Option<Str> {
        let labelled = self.settings.workload_labels.iter().filter_map(|key| self.pod.metadata.labels.get(key));
        let name = labelled.chain([&self.pod.spec.service_account_name]).find(|name| !name.is_empty())?;
        if !syntax::is_strict_dns_label(name) {
            let rule = "up to 63 lower-case letters, digits and dashes, starting with a letter";
            converted.warn(Fault::IGNORED, format!("{name:?} cannot name a Workload, which takes {rule}"));
            return None;
        }
        Some(name.clone())
    }

    fn spec(
        &self,
        exposed: &[Exposed<'_>],
        mode: MeshServicesMode,
        converted: &mut Converted,
    ) -> Result<Option<Dataplane>, String> {
        let mut dataplane = sidecar::settings(self.pod, converted)?;
        let networking = &mut dataplane.networking;
        let gateway = self.pod.metadata.annotations.get(GATEWAY);
        let is_zone_proxy =
            gateway.is_none() && self.services.iter().any(|it| it.metadata.labels.contains(ZONE_PROXY_TYPE));
        let mut inbounds: Vec<Inbound> = exposed.iter().map(|exposed| self.inbound(exposed)).collect();
        if inbounds.is_empty() && !is_zone_proxy {
            let Some(inbound) = self.serviceless_inbound() else { return Ok(None) };
            inbounds.push(inbound);
        }
        if let Some(kind) = gateway {
            let Some(tags) = self.gateway_tags(kind, &inbounds)? else { return Ok(None) };
            networking.gateway = Some(Gateway { tags, ..Gateway::default() });
            return Ok(Some(dataplane));
        }

        let exclusive = mode == MeshServicesMode::Exclusive;
        if exclusive && self.settings.without_inbound_tags {
            // Without tags, two on one port differ only in their state.
            let mut seen = BTreeSet::new();
            inbounds.sort_by_key(|inbound| inbound.state == InboundState::Ignored);
            inbounds.retain(|inbound| seen.insert(inbound.port));
        }
        networking.inbound = inbounds;
        if exclusive {
            networking.listeners = self.listeners()?;
        } else if is_zone_proxy {
            converted.warn(Fault::IGNORED, "a mesh's own zone proxy needs meshServices.mode: Exclusive on its Mesh");
        }
        if networking.inbound.is_empty() && !networking.listeners.is_empty() {
            // It has no application to make calls.
            networking.transparent_proxying.get_or_insert_default().reachable_backends.get_or_insert_default();
        }
        Ok(Some(dataplane))
    }

    fn gateway_tags(&self, kind: &str, inbounds: &[Inbound]) -> Result<Option<Labels>, String> {
        let by_service = inbounds
            .first()
            .map(|inbound| inbound.tags.filtered(|key, value| key != label::PROTOCOL || value == "tcp"));
        match (kind, &self.owner) {
            ("provided", None) => Ok(None),
            ("provided", Some(owner)) if owner.kind == "Deployment" => {
                Ok(self.owner_tag().map(|tag| [("kuma.io/service-name", tag.clone()), (label::SERVICE, tag)].into()))
            }
            ("enabled" | "provided", _) => Ok(by_service),
            ("builtin", _) => {
                Err(format!("the builtin gateway is not supported; run another, with {GATEWAY}: enabled"))
            }
            _ => Err(format!("the annotation {GATEWAY} must be enabled or provided, not {kind:?}")),
        }
    }

    fn listeners(&self) -> Result<Vec<Listener>, String> {
        let mut listeners: Vec<Listener> = Vec::new();
        for service in &self.services {
            let (name, labels) = (&service.metadata.name, &service.metadata.labels);
            let r#type = match labels.get(ZONE_PROXY_TYPE).map(Str::as_str) {
                None => continue,
                Some("ingress") => ListenerType::ZoneIngress,
                Some("egress") => ListenerType::ZoneEgress,
                Some(_) => return Err(format!("{ZONE_PROXY_TYPE} on the Service {name} must be ingress or egress")),
            };
            for Exposed { port, container_port, state, .. } in self.exposed_by(service) {
                match listeners.iter().find(|earlier| earlier.port == container_port) {
                    Some(earlier) if earlier.r#type == r#type => {}
                    Some(_) => {
                        return Err(format!(
                            "port {container_port} cannot be both an ingress and an egress; give the Service {name} another"
                        ));
                    }
                    None => listeners.push(Listener {
                        r#type,
                        address: self.pod.status.pod_ip.clone(),
                        port: container_port,
                        name: section_name(Some(&port.name), port.port),
                        state: if state == InboundState::Ready {
                            ListenerState::Ready
                        } else {
                            ListenerState::NotReady
                        },
                    }),
                }
            }
        }
        Ok(listeners)
    }

    /// Each pod asks for its part, so a Service with no pod in the mesh has none, and calls to it pass through.
    fn address(&self, mesh: &str, Exposed { service, port, .. }: &Exposed<'_>) -> Resource {
        let own = ClusterAddress { ip: self.pod.status.pod_ip.clone(), instance: self.pod.metadata.name.clone() };
        let shared = service.cluster_ips().map(|ip| ClusterAddress { ip: ip.clone(), instance: Str::default() });
        let addresses = if service.is_headless() { vec![own] } else { shared.collect() };
        let tag = service_tag(&service.metadata.namespace, &service.metadata.name, port.port);
        Resource::new(mesh, tag, ServiceAddress { port: port.port, addresses })
            .with_labels([(label::MESH, mesh), (label::MANAGED_BY, MANAGER)])
    }
}
