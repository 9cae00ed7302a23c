use std::{fmt::Write, sync::Arc};

use sha2::{Digest, Sha256};
use ursa_engine::{Query, View};
use ursa_model::{Dataplane, Kri, Labels, Resource, Str, TargetKind, common::Protocol, label, policy::BackendRef};

use super::{Service, referenced, service_kind, tags_of_backend};
use crate::world::{
    index::{Bucket, Offers},
    labelled,
};

/// Names a destination.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    /// The inbounds with these tags, of which one is `kuma.io/service`.
    Tags(Labels),
    /// A service resource, with a port's name or number as the section.
    Port(Arc<Kri>),
}

/// What listeners and routes need to know of a destination. Its endpoints are no part of it.
#[derive(Debug, PartialEq)]
pub struct Destination {
    /// With the port under its own name.
    pub target: Target,
    /// The `kuma.io/service`, or the legacy name of a service resource's port.
    pub service: Str,
    pub protocol: Protocol,
    pub resource: Option<Addressable>,
}

/// A service port or a route, as `to` entries see it.
#[derive(Debug, PartialEq)]
pub struct Addressable {
    pub kind: TargetKind,
    pub kri: Kri,
    pub labels: Labels,
    pub port: u32,
}

impl Target {
    pub fn service(name: Str) -> Self {
        Self::Tags([(label::SERVICE, name)].into())
    }

    pub fn port(kri: Kri) -> Self {
        Self::Port(Arc::new(kri))
    }

    /// What `referrer` means by a backend. Of several resources with the given labels, it is the oldest.
    pub fn of_backend(view: &View<'_>, referrer: &Kri, backend: &BackendRef) -> Option<Self> {
        if let Some(tags) = tags_of_backend(backend) {
            return Some(Self::Tags(tags));
        }
        let target = &backend.target;
        let (_, kind) = service_kind(&target.kind.to_string())?;
        let kri = match target.labels.as_ref().filter(|labels| !labels.is_empty()) {
            Some(labels) => (*view.get(&Oldest(kind, referrer.mesh.clone(), labels.clone()))).clone()?,
            None => referenced(referrer, kind.short, target),
        };
        let section = target.section_name.clone().or(backend.port.map(|port| port.to_string().into()));
        Some(Self::port(kri.with_section(section.unwrap_or_default())))
    }

    pub fn service_tag(&self) -> Option<&Str> {
        if let Self::Tags(tags) = self { tags.get(label::SERVICE) } else { None }
    }

    /// Policies apply to a tagged service as a whole, whatever subset of it is meant.
    pub(crate) fn whole_service(&self) -> Self {
        self.service_tag().map_or_else(|| self.clone(), |service| Self::service(service.clone()))
    }
}

impl Addressable {
    pub(crate) fn new(kind: TargetKind, resource: &Resource) -> Self {
        // The count of instances changes often, and no listener should be rebuilt for it.
        let labels =
            resource.labels.without(label::INSTANCES).with(label::DISPLAY_NAME, resource.display_name().clone());
        Self { kind, kri: resource.kri(), labels, port: 0 }
    }
}

impl Destination {
    pub fn of(view: &View<'_>, mesh: &Str, target: &Target) -> Option<Arc<Self>> {
        (*view.get(&Describe(mesh.clone(), target.clone()))).clone()
    }

    pub fn is_external(&self) -> bool {
        self.resource.as_ref().is_some_and(|resource| resource.kind == TargetKind::MeshExternalService)
    }

    /// The name of the cluster that leads to it.
    pub fn cluster(&self, unified_names: bool) -> Str {
        match &self.target {
            Target::Port(kri) if unified_names => kri.to_string().into(),
            Target::Port(_) => self.service.clone(),
            Target::Tags(tags) => subset_name(tags),
        }
    }

    /// The server name by which zone proxies recognise it.
    pub fn sni(&self, mesh: &str) -> String {
        match (&self.target, &self.resource) {
            (Target::Tags(tags), _) => tag_sni(mesh, tags),
            (_, resource) => resource.as_ref().map(resource_sni).unwrap_or_default(),
        }
    }
}

/// The service's name, with a hash of the tags if they narrow it.
pub(crate) fn subset_name(tags: &Labels) -> Str {
    let mut name = tags.value(label::SERVICE).to_string();
    if tags.len() > 1 {
        let digest =
            tags.iter().fold(Sha256::new(), |hash, (key, value)| hash.chain_update(&**key).chain_update(&**value));
        name.push('-');
        digest.finalize().iter().take(8).for_each(|byte| _ = write!(name, "{byte:02x}"));
    }
    name.into()
}

pub(crate) fn tag_sni(mesh: &str, tags: &Labels) -> String {
    let pairs = tags.without(label::SERVICE).with("mesh", mesh);
    let pairs: Vec<String> = pairs.iter().map(|(key, value)| format!("{key}={value}")).collect();
    format!("{}{{{}}}", tags.value(label::SERVICE), pairs.join(","))
}

fn resource_sni(resource: &Addressable) -> String {
    let Kri { mesh, namespace, name, .. } = &resource.kri;
    let (name, kind) = match resource.kind {
        TargetKind::MeshService if namespace.is_empty() => (name.to_string(), "ms"),
        TargetKind::MeshService => (format!("{name}.{namespace}"), "ms"),
        TargetKind::MeshMultiZoneService => (name.to_string(), "mzms"),
        _ => (name.to_string(), "mes"),
    };
    let fnv1a = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = format!("{name};{mesh};").bytes().fold(0xcbf2_9ce4_8422_2325, fnv1a);
    let dns_label =
        |text: &str| text.get(..62).filter(|_| text.len() > 62).map_or(text.into(), |start| format!("{start}x"));
    format!("a{hash:016x}.{}.{}.{}.{kind}", dns_label(&name), resource.port, dns_label(mesh))
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Describe(Str, Target);

impl Query for Describe {
    type Output = Option<Arc<Destination>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Self(mesh, target) = self;
        let Target::Port(kri) = target else {
            let service = target.service_tag()?.clone();
            let protocol = tag_protocol(view, mesh, &service);
            return Some(Arc::new(Destination { target: target.clone(), service, protocol, resource: None }));
        };
        let service = Service::find(view, kri)?;
        let port = service.port(&kri.section)?;
        let resource = service.addressable(&port);
        let kri = &resource.kri;
        let Kri { short, zone, namespace, name, .. } = kri;
        Some(Arc::new(Destination {
            service: format!("{mesh}_{name}_{namespace}_{zone}_{short}_{}", port.number).into(),
            target: Target::port(kri.clone()),
            protocol: port.protocol,
            resource: Some(resource),
        }))
    }
}

/// The protocol that all instances speak. Those that are not ready count too, or a service's last instance failing
/// its probe would turn every caller's listener into a TCP one.
fn tag_protocol(view: &View<'_>, mesh: &Str, service: &Str) -> Protocol {
    let local = view.read(&Bucket::Tagged(mesh.clone(), (label::SERVICE.into(), service.clone())));
    let inbounds = local.values().filter_map(|each| each.spec::<Dataplane>()).flat_map(|each| &each.networking.inbound);
    let local =
        inbounds.filter(|inbound| inbound.tags.has(label::SERVICE, service)).map(|inbound| inbound.declared_protocol());
    let offers = view.read(&Offers { mesh: mesh.clone(), service: service.clone() });
    let remote = offers
        .values()
        .flat_map(|offer| &offer.instances)
        .map(|(tags, _)| Protocol::from_tag(&tags.value(label::PROTOCOL)));
    let common = local.chain(remote).map(Option::unwrap_or_default).reduce(|a, b| match (a, b) {
        _ if a == b => a,
        (Protocol::Grpc, Protocol::Http2) | (Protocol::Http2, Protocol::Grpc) => Protocol::Http2,
        _ => Protocol::Tcp,
    });
    common.unwrap_or_default()
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Oldest(ursa_model::Kind, Str, Labels);

impl Query for Oldest {
    type Output = Option<Kri>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        labelled(view, self.0, &self.1, &self.2).iter().min_by_key(|each| each.created).map(|each| each.kri())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_names_are_kumas() {
        let tags = Labels::from([(label::SERVICE, "backend"), ("version", "v1")]);
        assert_eq!(tag_sni("mesh1", &tags), "backend{mesh=mesh1,version=v1}");
        let kri = Kri { mesh: "demo".into(), name: "backend".into(), ..Kri::default() };
        let service = Addressable { kind: TargetKind::MeshService, kri, labels: Labels::default(), port: 8080 };
        assert_eq!(resource_sni(&service), "ae10a8071b8a8eeb8.backend.8080.demo.ms");
    }
}
