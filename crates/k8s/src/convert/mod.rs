//! What a cluster's own objects mean to the mesh, as pure functions of them.

mod dataplane;
mod inbound;
pub(crate) mod index;
mod mesh_service;
pub mod objects;
mod pod;
mod route;
mod sidecar;
mod zone_proxy;

use objects::{Id, Meta, Object};
pub use pod::{Placed, owner_of};
pub use route::StatusUpdate;
use ursa_engine::{Input, Query, View};
use ursa_model::{Kind, Labels, Resource, Spec, Str, label, read::Decoder};

use crate::object::SOURCE_UID;

/// The value of `kuma.io/managed-by` on all that is made here.
pub const MANAGER: &str = "k8s-controller";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub zone: Str,
    pub system_namespace: Str,
    /// The labels that a pod takes from its node.
    pub node_labels: Vec<Str>,
    /// The first of these that a pod has names its workload.
    pub workload_labels: Vec<Str>,
    /// A Service that a pod misses only by these still counts towards its identity.
    pub ignored_selector_labels: Vec<Str>,
    pub without_inbound_tags: bool,
}

/// All that one object asks for.
#[derive(Debug, Default, PartialEq)]
pub struct Converted {
    pub resources: Vec<Resource>,
    /// Set for a pod that runs a proxy, whether or not its resource could be made.
    pub proxy: Option<Proxy>,
    pub faults: Vec<Fault>,
    /// Set for a route whose status is out of date.
    pub status: Option<StatusUpdate>,
}

/// A proxy's last good resource stays while a new one cannot be made, and still follows its pod's readiness.
#[derive(Debug, PartialEq)]
pub struct Proxy {
    pub kind: Kind,
    pub name: Str,
    pub ready: bool,
}

/// What the object's author should know. It becomes a warning event.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

impl Fault {
    pub(crate) const FAILED: &str = "FailedToGenerate";
    const IGNORED: &str = "SettingIgnored";
    const NO_ADDRESS: &str = "NoPublicAddress";
}

impl Converted {
    fn warn(&mut self, reason: &'static str, message: impl Into<String>) {
        let fault = Fault { reason, message: message.into() };
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}

/// Holds what conversion is set up with. It is set once.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Setup;

#[derive(Clone, Default)]
pub(crate) struct Installed {
    pub settings: Settings,
    pub decoder: Option<Decoder>,
}

impl PartialEq for Installed {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings && self.decoder.is_some() == other.decoder.is_some()
    }
}

impl Input for Setup {
    type Value = Installed;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Convert(pub Id);

impl Query for Convert {
    type Output = Converted;

    fn compute(&self, view: &View<'_>) -> Converted {
        let Installed { settings, decoder } = &*view.read(&Setup);
        match (&*view.read(&self.0), decoder) {
            (Some(Object::Pod(pod)), _) => pod::convert(view, settings, pod),
            (Some(Object::Service(service)), _) => mesh_service::convert(view, settings, service),
            (Some(Object::Route(route)), Some(decoder)) => route::convert(view, settings, decoder, route),
            _ => Converted::default(),
        }
    }
}

impl Settings {
    /// The labels that say where a resource is. They win over any that its source has, so that none can be forged.
    fn placing(&self, mesh: &str, namespace: &str, name: &str) -> Labels {
        let labels = Labels::from([
            (label::MESH, mesh),
            (label::NAMESPACE, namespace),
            (label::DISPLAY_NAME, name),
            (label::ZONE, &self.zone),
            (label::ORIGIN, label::ORIGIN_ZONE),
            (label::ENV, "kubernetes"),
            (label::MANAGED_BY, MANAGER),
        ]);
        labels.filtered(|_, value| !value.is_empty())
    }

    /// A resource in its source's namespace, which Kubernetes deletes with that source.
    fn beside<S: Spec>(&self, source: &Meta, mesh: &str, name: &str, labels: &Labels, spec: S) -> Resource {
        let placing = self.placing(mesh, &source.namespace, name).with(SOURCE_UID, source.uid.clone());
        Resource::new(mesh, format!("{name}.{}", source.namespace), spec).with_labels(labels.merged(&placing))
    }
}

/// The `kuma.io/service` of a Service's port.
fn service_tag(namespace: &str, name: &str, port: u32) -> Str {
    format!("{name}_{namespace}_svc_{port}").into()
}
