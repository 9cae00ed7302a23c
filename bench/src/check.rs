//! Compares what a proxy holds with the model, so that sending less cannot look fast.

use std::net::SocketAddrV4;

use foldhash::HashSet;

use crate::{
    envoy::{Detail, Envoy, Type},
    mesh::{MESH, Mesh, Role},
};

/// How much of a proxy's configuration to compare.
#[derive(Clone, Copy)]
pub enum Subject {
    Everything,
    /// The way to one service.
    Service(usize),
}

/// What is wrong, and with which service.
pub type Mismatch = (&'static str, Option<usize>);

pub fn compare(mesh: &Mesh, role: Role, envoy: &Envoy, subject: Subject) -> Result<(), Mismatch> {
    if !envoy.is_warm() {
        return Err(("it is not warm", None));
    }
    let listed = match (subject, role) {
        (Subject::Service(id), _) => vec![id],
        (Subject::Everything, Role::Sidecar { service, .. }) => mesh.services[service].calls.clone(),
        (Subject::Everything, Role::Ingress { zone }) => {
            (zone..mesh.services.len()).step_by(mesh.shape.zones).collect()
        }
    };
    let mut started = listed.into_iter().filter(|&id| !mesh.services[id].instances.is_empty());
    let Role::Sidecar { service: own, .. } = role else {
        return started.try_for_each(|id| relays(mesh, envoy, id).map_err(|fault| (fault, Some(id))));
    };
    for id in started.clone() {
        calls(mesh, mesh.zone_of(role), envoy, id).map_err(|fault| (fault, Some(id)))?;
    }
    let senders = envoy.all(Type::Listener).chain(envoy.all(Type::Route));
    let routed: HashSet<_> = senders.flat_map(|sender| &sender.clusters).collect();
    if let Some(id) = started.find(|&id| !routed.contains(&mesh.services[id].name)) {
        return Err(("no listener leads to the cluster", Some(id)));
    }
    serves(mesh, role, envoy, own).map_err(|fault| (fault, None))
}

fn calls(mesh: &Mesh, from_zone: usize, envoy: &Envoy, id: usize) -> Result<(), &'static str> {
    let service = &mesh.services[id];
    let cluster = envoy.get(Type::Cluster, &service.name).ok_or("there is no cluster")?;
    let timeout = service.connect_timeout.unwrap_or(mesh.connect_timeout);
    require(matches!(cluster.detail, Detail::ConnectTimeout(held) if held == timeout), "the timeout is wrong")?;
    require(cluster.needed(Type::Secret).next().is_some(), "the cluster has no mTLS")?;
    if service.zone == from_zone {
        return has_endpoints(envoy, &service.name, ready(mesh, id));
    }
    let ingress = (Role::Ingress { zone: service.zone }.address(), ready(mesh, id).count() as u32);
    has_endpoints(envoy, &service.name, [ingress].into_iter())
}

fn relays(mesh: &Mesh, envoy: &Envoy, id: usize) -> Result<(), &'static str> {
    let server_name = format!("{}{{mesh={MESH}}}", mesh.services[id].name);
    let cluster = envoy.all(Type::Listener).find_map(|listener| match &listener.detail {
        Detail::Relays(clusters) => clusters.get(server_name.as_str()),
        _ => None,
    });
    has_endpoints(envoy, cluster.ok_or("no chain has its server name")?, ready(mesh, id))
}

fn serves(mesh: &Mesh, role: Role, envoy: &Envoy, own: usize) -> Result<(), &'static str> {
    let inbound = envoy.get(Type::Listener, &format!("inbound:{}", role.address())).ok_or("there is no inbound")?;
    let Detail::Guarded(bytes) = &inbound.detail else { return Err("the inbound has no mTLS") };
    let mut secrets = inbound.needed(Type::Secret).filter_map(|name| envoy.get(Type::Secret, name));
    require(secrets.any(|secret| matches!(secret.detail, Detail::Certificate)), "it has no certificate")?;
    let mentions = |text: &String| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    require(mesh.services[own].permitted.iter().all(mentions), "a permission is missing")
}

fn ready(mesh: &Mesh, service: usize) -> impl Iterator<Item = (SocketAddrV4, u32)> {
    let instances = mesh.instances_of(service).zip(&mesh.services[service].instances);
    instances.filter(|(_, ready)| **ready).map(|(role, _)| (role.address(), 1))
}

fn has_endpoints(
    envoy: &Envoy,
    cluster: &str,
    expected: impl Iterator<Item = (SocketAddrV4, u32)>,
) -> Result<(), &'static str> {
    let held = envoy.get(Type::Endpoints, cluster).map(|assignment| &assignment.detail);
    require(
        matches!(held, Some(Detail::Endpoints(held)) if held.iter().copied().eq(expected)),
        "the endpoints are wrong",
    )
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}
