//! The mesh that a workload builds, and the state that it should be in.

use std::{
    net::{Ipv4Addr, SocketAddrV4},
    time::Duration,
};

use serde_json::{Value, json};
use smol_str::{SmolStr, format_smolstr};

pub const MESH: &str = "bench";
pub const INSTANCES: usize = 2;
/// What the mesh's default policy sets.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALLS: usize = 10;
const REMOTE_CALLS: usize = 3;

#[derive(Clone, Copy)]
pub struct Shape {
    /// Each has two proxies.
    pub services: usize,
    pub zones: usize,
    /// Whether each proxy gets every service, and not only the ten that it lists.
    pub transparent: bool,
}

impl Shape {
    /// Calls cross zones only where there are two: one machine cannot hold a hundred zones' views of each other.
    fn has_ingresses(self) -> bool {
        self.zones == 2
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Sidecar { service: usize, instance: usize },
    Ingress { zone: usize },
}

pub struct Service {
    pub name: SmolStr,
    pub zone: usize,
    pub calls: Vec<usize>,
    /// Whether each instance is ready. A spare service has none until it is started.
    pub instances: Vec<bool>,
    pub connect_timeout: Option<Duration>,
    /// Text that its inbound's permissions must mention.
    pub permitted: Vec<String>,
}

pub struct Mesh {
    pub shape: Shape,
    /// The shape's, and then the spares.
    pub services: Vec<Service>,
    pub connect_timeout: Duration,
}

impl Mesh {
    /// Service `n` lives in zone `n % zones`. A spare one is already called from another zone, and has yet to start.
    pub fn new(shape: Shape, spares: usize) -> Self {
        let Shape { services: count, zones, transparent } = shape;
        let service = |id: usize| {
            let remote = if shape.has_ingresses() { REMOTE_CALLS } else { 0 };
            let step = |call: usize| call * zones + usize::from(call > CALLS - remote);
            let mut calls: Vec<usize> = match transparent {
                true => (0..count).collect(),
                false => (1..=CALLS).map(|call| (id + step(call)) % count).collect(),
            };
            if let Some(last) = calls.last_mut().filter(|_| (1..=spares).contains(&id)) {
                *last = count + id - 1;
            }
            let instances = vec![true; if id < count { INSTANCES } else { 0 }];
            let (name, zone) = (format_smolstr!("service-{id:05}"), id % zones);
            Service { name, zone, calls, instances, connect_timeout: None, permitted: Vec::new() }
        };
        Self { shape, services: (0..count + spares).map(service).collect(), connect_timeout: DEFAULT_CONNECT_TIMEOUT }
    }

    pub fn roles(&self) -> Vec<Role> {
        let ingresses = (0..self.shape.zones).filter(|_| self.shape.has_ingresses()).map(|zone| Role::Ingress { zone });
        ingresses.chain((0..self.services.len()).flat_map(|service| self.instances_of(service))).collect()
    }

    pub fn instances_of(&self, service: usize) -> impl Iterator<Item = Role> + use<> {
        (0..self.services[service].instances.len()).map(move |instance| Role::Sidecar { service, instance })
    }

    pub fn callers_of(&self, service: usize) -> Vec<Role> {
        let callers = (0..self.services.len()).filter(|&caller| self.services[caller].calls.contains(&service));
        callers.flat_map(|caller| self.instances_of(caller)).collect()
    }

    /// Every proxy whose endpoints follow the service's instances.
    pub fn paths_to(&self, service: usize) -> Vec<Role> {
        let ingress = self.shape.has_ingresses().then_some(Role::Ingress { zone: self.services[service].zone });
        self.callers_of(service).into_iter().chain(ingress).collect()
    }

    pub fn zone_of(&self, role: Role) -> usize {
        match role {
            Role::Sidecar { service, .. } => self.services[service].zone,
            Role::Ingress { zone } => zone,
        }
    }

    /// The proxy's path in the API, and its resource.
    pub fn resource(&self, role: Role) -> (String, Value) {
        let (name, address) = (role.name(), role.address());
        let (host, port) = (address.ip(), address.port());
        let Role::Sidecar { service, instance } = role else {
            let networking = json!({"address": host, "port": port, "advertisedAddress": host, "advertisedPort": port});
            return (
                format!("/zoneingresses/{name}"),
                json!({"type": "ZoneIngress", "name": name, "networking": networking}),
            );
        };
        let service = &self.services[service];
        let tags = json!({"kuma.io/service": service.name, "kuma.io/protocol": "http", "version": "v1"});
        let state = if service.instances[instance] { "Ready" } else { "NotReady" };
        let inbound = json!({"port": port, "servicePort": 8080, "state": state, "tags": tags});
        let mut networking = json!({"address": host, "inbound": [inbound]});
        if self.shape.transparent {
            networking["transparentProxying"] = json!({"redirectPortInbound": 15006, "redirectPortOutbound": 15001});
        } else {
            let outbound =
                |(port, &to): (u16, &usize)| json!({"port": port, "tags": {"kuma.io/service": self.services[to].name}});
            networking["outbound"] = (20_000..).zip(&service.calls).map(outbound).collect();
        }
        let dataplane = json!({"type": "Dataplane", "mesh": MESH, "name": name, "networking": networking});
        (format!("/meshes/{MESH}/dataplanes/{name}"), dataplane)
    }
}

impl Role {
    pub fn name(self) -> String {
        match self {
            Self::Sidecar { service, instance } => format!("service-{service:05}-{instance}"),
            Self::Ingress { zone } => format!("ingress-{zone}"),
        }
    }

    /// On loopback, though nothing listens there.
    pub fn address(self) -> SocketAddrV4 {
        let (network, host) = match self {
            Self::Sidecar { service, instance } => (16, service * INSTANCES + instance),
            Self::Ingress { zone } => (8, zone),
        };
        SocketAddrV4::new(Ipv4Addr::from_bits(Ipv4Addr::new(127, network, 0, 1).to_bits() + host as u32), 10_001)
    }
}

/// A policy's path in the API, and its resource.
pub fn policy(kind: &str, name: &str, spec: Value) -> (String, Value) {
    let path = format!("/meshes/{MESH}/{}s/{name}", kind.to_lowercase());
    (path, json!({"type": kind, "mesh": MESH, "name": name, "spec": spec}))
}

/// A MeshTimeout for calls to one service, or to all. Of two that overlap, the name that sorts first wins.
pub fn timeout_policy(name: &str, service: Option<&str>, timeout: Duration) -> (String, Value) {
    let to = service.map_or(json!({"kind": "Mesh"}), |name| json!({"kind": "MeshService", "name": name}));
    let entry = json!({"targetRef": to, "default": {"connectionTimeout": format!("{}ms", timeout.as_millis())}});
    policy("MeshTimeout", name, json!({"targetRef": {"kind": "Mesh"}, "to": [entry]}))
}
