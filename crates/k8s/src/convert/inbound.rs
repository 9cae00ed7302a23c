//! A pod's ports, as its Services see them.

use ursa_model::{
    IntOrString, Labels, Str,
    common::Protocol,
    dataplane::{Health, Inbound, InboundState},
    label,
};

use super::{
    Placed,
    objects::{Service, ServicePort, is_tcp},
    service_tag,
};

/// Stands for a pod that no Service selects, which still needs an identity. No program can listen there.
const NO_PORT: u32 = 49151;

/// A Service's port that leads to the pod.
pub(super) struct Exposed<'a> {
    pub service: &'a Service,
    pub port: &'a ServicePort,
    pub container_port: u32,
    pub container_port_name: Str,
    pub state: InboundState,
}

impl Placed<'_> {
    /// A port whose target is a name that the pod lacks is left out, as Kubernetes leaves it out.
    pub(super) fn exposed_by<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = Exposed<'a>> {
        let pod = self.pod;
        let state = match if service.spec.publish_not_ready_addresses { pod.is_reachable() } else { pod.is_ready() } {
            _ if !pod.metadata.labels.includes(&service.spec.selector) => InboundState::Ignored,
            true => InboundState::Ready,
            false => InboundState::NotReady,
        };
        service.tcp_ports().filter_map(move |port| {
            let containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
            let mut declared = containers.flat_map(|container| &container.ports).filter(|it| is_tcp(&it.protocol));
            let container_port = match &port.target_port {
                Some(IntOrString::String(name)) => declared.clone().find(|it| it.name == *name)?.container_port,
                Some(IntOrString::Int(number @ 1..)) => u32::try_from(*number).ok()?,
                _ => port.port,
            };
            let named = declared.find(|it| {
                it.container_port == container_port
                    && match &port.target_port {
                        Some(IntOrString::String(name)) => it.name == *name,
                        _ => true,
                    }
            });
            let container_port_name = named.map(|it| it.name.clone()).unwrap_or_default();
            Some(Exposed { service, port, container_port, container_port_name, state })
        })
    }

    pub(super) fn inbound(&self, exposed: &Exposed<'_>) -> Inbound {
        let Exposed { service, port, .. } = exposed;
        let (metadata, protocol) = (&service.metadata, service.protocol(port));
        let mut tags = self.pod.metadata.labels.filtered(|key, _| !key.contains("kuma.io/")).merged(&Labels::from([
            (label::SERVICE, service_tag(&metadata.namespace, &metadata.name, port.port)),
            (label::SERVICE_NAME, metadata.name.clone()),
            ("k8s.kuma.io/service-port", port.port.to_string().into()),
        ]));
        if service.is_headless() {
            tags.insert(label::INSTANCE, self.pod.metadata.name.clone());
        }
        let inbound = self.tagged(&tags, protocol, exposed.state);
        Inbound { port: exposed.container_port, name: exposed.container_port_name.clone(), ..inbound }
    }

    /// `None` while the pod's owner, after which it is named, is not known.
    pub(super) fn serviceless_inbound(&self) -> Option<Inbound> {
        let tags = self.pod.metadata.labels.with(label::SERVICE, self.owner_tag()?);
        let state = if self.pod.is_ready() { InboundState::Ready } else { InboundState::NotReady };
        let inbound = self.tagged(&tags.with(label::INSTANCE, self.pod.metadata.name.clone()), Protocol::Tcp, state);
        Some(Inbound { port: NO_PORT, ..inbound })
    }

    pub(super) fn owner_tag(&self) -> Option<Str> {
        Some(format!("{}_{}_svc", self.owner.as_ref()?.name, self.pod.metadata.namespace).into())
    }

    fn tagged(&self, own: &Labels, protocol: Protocol, state: InboundState) -> Inbound {
        let common = Labels::from([
            (label::NAMESPACE, self.pod.metadata.namespace.as_str()),
            (label::ZONE, &self.settings.zone),
            (label::PROTOCOL, protocol.as_str()),
        ]);
        let tags = own.merged(&self.taken_from_node()).merged(&common);
        Inbound {
            tags: tags.filtered(|_, value| !value.is_empty() && !self.settings.without_inbound_tags),
            protocol: protocol.as_str().into(),
            health: Some(Health { ready: state == InboundState::Ready }),
            state,
            ..Inbound::default()
        }
    }
}
