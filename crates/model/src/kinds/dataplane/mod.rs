mod validate;

use crate::{
    Check, Descriptor, Encoding, Flow, Key, Labels, NoStatus, Seconds, Spec, Str,
    common::{EnvoyAdmin, Protocol},
    label,
    mesh::MetricsBackend,
};

records! {
    /// One proxy beside a workload, or in front of a gateway.
    pub struct Dataplane {
        pub networking: Networking,
        /// Has no effect. Use MeshMetric.
        pub metrics: Option<MetricsBackend>,
        /// Plain-text ports for health checks that cannot use mTLS.
        pub probes: Option<Probes>,
    }

    /// Where the proxy listens and what it reaches.
    pub struct Networking {
        /// The IP address or host name at which the proxy listens.
        pub address: Str,
        /// The address that other proxies dial, when it is not `address`.
        pub advertised_address: Str,
        /// Makes the proxy a gateway, which has no inbounds.
        pub gateway: Option<Gateway>,
        /// The workload's ports.
        pub inbound: Vec<Inbound>,
        /// Local ports that lead to other services. Not needed with transparent proxying.
        pub outbound: Vec<Outbound>,
        pub transparent_proxying: Option<TransparentProxying>,
        pub admin: Option<EnvoyAdmin>,
        /// Ports on which the proxy serves as its mesh's zone ingress or egress.
        pub listeners: Vec<Listener>,
    }

    pub struct Inbound {
        /// The port on which the proxy takes the workload's traffic.
        pub port: u32,
        /// The port on which the workload listens; `port` by default.
        pub service_port: u32,
        /// The address at which the workload listens; by default the inbound's own.
        pub service_address: Str,
        /// The address at which the proxy listens; by default `networking.address`.
        pub address: Str,
        /// What the inbound serves. `kuma.io/service` names the service.
        pub tags: Labels,
        /// The older form of `state`.
        pub health: Option<Health>,
        /// A check that the proxy runs on the workload to set `state`.
        pub service_probe: Option<ServiceProbe>,
        pub state: InboundState,
        /// The name by which a `sectionName` or a `targetPort` picks this inbound.
        pub name: Str,
        /// What the port speaks; by default the `kuma.io/protocol` tag.
        pub protocol: Str,
    }

    pub struct Health {
        pub ready: bool,
    }

    pub struct ServiceProbe {
        /// The time between checks.
        pub interval: Option<Seconds>,
        /// How long one check may take.
        pub timeout: Option<Seconds>,
        /// Failures in a row that make the inbound not ready.
        pub unhealthy_threshold: Option<u32>,
        /// Successes in a row that make it ready again.
        pub healthy_threshold: Option<u32>,
        pub tcp: Option<TcpProbe>,
    }

    /// Checks that a connection can be opened.
    pub struct TcpProbe {}

    pub struct Outbound {
        /// The address at which the proxy listens; 127.0.0.1 by default.
        pub address: Str,
        /// The port that the workload dials.
        pub port: u32,
        /// The tags of the inbounds to reach, with `kuma.io/service` among them.
        pub tags: Labels,
        /// The service to reach, instead of `tags`.
        pub backend_ref: Option<OutboundBackendRef>,
    }

    pub struct OutboundBackendRef {
        /// MeshService, MeshExternalService or MeshMultiZoneService.
        pub kind: Str,
        pub name: Str,
        /// The service's port.
        pub port: u32,
        /// Labels that the service must have, instead of a name.
        pub labels: Labels,
    }

    pub struct Gateway {
        /// The gateway's identity, with `kuma.io/service` among them.
        pub tags: Labels,
        pub r#type: GatewayType,
    }

    /// Says that the machine redirects the workload's traffic to the proxy.
    pub struct TransparentProxying {
        /// Where incoming traffic is sent.
        pub redirect_port_inbound: u32,
        /// Where outgoing traffic is sent.
        pub redirect_port_outbound: u32,
        /// Services whose endpoints may be dialled by their own addresses, or `*`.
        pub direct_access_services: Vec<Str>,
        /// The only `kuma.io/service` values that the proxy is told about.
        pub reachable_services: Vec<Str>,
        pub ip_family_mode: IpFamilyMode,
        /// The only service resources that the proxy is told about.
        pub reachable_backends: Option<ReachableBackends>,
    }

    pub struct ReachableBackends {
        pub refs: Vec<ReachableBackendRef>,
    }

    pub struct ReachableBackendRef {
        /// MeshService, MeshExternalService or MeshMultiZoneService.
        pub kind: Str,
        pub name: Str,
        pub namespace: Str,
        /// One of the service's ports; all by default.
        pub port: Option<u32>,
        /// Labels that the services must have, instead of a name.
        pub labels: Labels,
    }

    pub struct Listener {
        pub r#type: ListenerType,
        pub address: Str,
        pub port: u32,
        /// The name by which a `sectionName` picks this listener.
        pub name: Str,
        pub state: ListenerState,
    }

    pub struct Probes {
        /// The port that serves all the probes.
        pub port: u32,
        pub endpoints: Vec<ProbeEndpoint>,
    }

    pub struct ProbeEndpoint {
        /// The workload's port.
        pub inbound_port: u32,
        /// The workload's path.
        pub inbound_path: Str,
        /// The path on the probe port that leads there.
        pub path: Str,
    }
}

choices! {
    /// Whether an inbound gets traffic.
    pub enum InboundState {
        Ready,
        NotReady,
        /// Not served, though its tags still count towards the proxy's identity.
        Ignored,
    }

    pub enum GatewayType {
        /// Another program takes the outside traffic, and calls the mesh through this proxy.
        Delegated = "DELEGATED",
        /// Not supported.
        Builtin = "BUILTIN",
    }

    /// The IP versions that are redirected.
    pub enum IpFamilyMode {
        UnSpecified,
        DualStack,
        IPv4,
        IPv6,
    }

    pub enum ListenerType {
        Unspecified,
        ZoneIngress,
        ZoneEgress,
    }

    pub enum ListenerState {
        Ready,
        NotReady,
    }
}

impl Dataplane {
    pub fn is_gateway(&self) -> bool {
        self.networking.gateway.is_some()
    }

    /// The tags of each inbound, and of the gateway.
    pub fn tag_sets(&self) -> impl Iterator<Item = &Labels> + Clone {
        let networking = &self.networking;
        networking
            .inbound
            .iter()
            .map(|inbound| &inbound.tags)
            .chain(networking.gateway.iter().map(|gateway| &gateway.tags))
    }

    /// Its `kuma.io/service` values, in the order written. One may repeat.
    pub fn services(&self) -> impl Iterator<Item = &Str> + Clone {
        self.tag_sets().filter_map(|tags| tags.get(label::SERVICE))
    }
}

impl Inbound {
    pub fn is_ready(&self) -> bool {
        self.state == InboundState::Ready && self.health.as_ref().is_none_or(|health| health.ready)
    }

    /// The protocol that the inbound declares, by its field or its tag.
    pub fn declared_protocol(&self) -> Option<Protocol> {
        Protocol::from_tag(if self.protocol.is_empty() { self.tags.get(label::PROTOCOL)? } else { &self.protocol })
    }

    pub fn workload_port(&self) -> u32 {
        if self.service_port == 0 { self.port } else { self.service_port }
    }
}

impl Spec for Dataplane {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        encoding: Encoding::Protobuf,
        flow: Flow::UP,
        ..Descriptor::of::<Self>("Dataplane", "dataplanes", "dp")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::dataplane(self, labels, check);
    }
}
