//! Which proxy a pod runs, if any, and what its conversion needs to know of the cluster.

use std::sync::Arc;

use ursa_engine::View;
use ursa_model::{Dataplane, Kind, Labels, Spec, Str, ZoneEgress, ZoneIngress, mesh::MeshServicesMode};

use super::{
    Converted, Fault, Proxy, Settings, index,
    objects::{Id, Meta, Pod, Reference, Service, Sort, is_ready},
    zone_proxy::NodePortAddress,
};
use crate::annotations::{EGRESS, INGRESS, SIDECAR_CONTAINER, SIDECAR_INJECTED};

/// A pod with its surroundings.
pub struct Placed<'a> {
    pub settings: &'a Settings,
    pub pod: &'a Pod,
    pub services: Vec<Arc<Service>>,
    /// All the labels of its node.
    pub node_labels: Labels,
    /// What runs it; `None` while that is not known.
    pub owner: Option<Reference>,
}

pub(super) fn convert(view: &View<'_>, settings: &Settings, pod: &Pod) -> Converted {
    let Some(kind) = pod.proxy_kind() else { return Converted::default() };
    let Meta { name, namespace, .. } = &pod.metadata;
    if !kind.is::<Dataplane>() && *namespace != settings.system_namespace {
        let message = format!("a {kind} can only be in the namespace {}", settings.system_namespace);
        return Converted { faults: vec![Fault { reason: Fault::FAILED, message }], ..Converted::default() };
    }
    let placed = Placed {
        settings,
        pod,
        services: index::services_of(view, settings, pod),
        node_labels: index::node(view, "", &pod.spec.node_name)
            .map(|it| it.metadata.labels.clone())
            .unwrap_or_default(),
        owner: owner_of(pod, |id| index::metadata(view, id)),
    };
    let converted = match kind {
        _ if kind.is::<ZoneIngress>() => placed.zone_ingress(|| (*view.get(&NodePortAddress)).clone()),
        _ if kind.is::<ZoneEgress>() => placed.zone_egress(),
        _ => placed.sidecar(index::mesh_of(view, &pod.metadata)),
    };
    let proxy = Proxy { kind, name: format!("{name}.{namespace}").into(), ready: pod.is_ready() };
    Converted { proxy: Some(proxy), ..converted }
}

impl Placed<'_> {
    fn sidecar(&self, (mesh, mode): (Str, Option<MeshServicesMode>)) -> Converted {
        let Some(mode) = mode else {
            let message = format!("there is no Mesh named {mesh:?}; create it, or change the label kuma.io/mesh");
            return Converted { faults: vec![Fault { reason: Fault::FAILED, message }], ..Converted::default() };
        };
        self.dataplane(&mesh, mode)
    }

    pub(super) fn taken_from_node(&self) -> Labels {
        self.node_labels.filtered(|key, _| self.settings.node_labels.iter().any(|wanted| wanted == key))
    }
}

/// A Deployment or CronJob in place of the ReplicaSet or Job that it made; for a pod with no owner, the pod.
pub fn owner_of(pod: &Pod, find: impl Fn(&Id) -> Option<Meta>) -> Option<Reference> {
    let itself = Reference { kind: "Pod".into(), name: pod.metadata.name.clone(), ..Reference::default() };
    let Some(owner) = pod.metadata.owner_references.first() else { return Some(itself) };
    let (sort, maker) = match owner.kind.as_str() {
        "ReplicaSet" => (Sort::ReplicaSet, "Deployment"),
        "Job" => (Sort::Job, "CronJob"),
        _ => return Some(owner.clone()),
    };
    let above = find(&sort.named(&pod.metadata.namespace, &owner.name))?.owner_references;
    let alone = above.is_empty().then(|| owner.clone());
    Some(above.into_iter().find(|each| each.kind == maker).or(alone).unwrap_or(itself))
}

impl Pod {
    /// `None` also for a pod that has ended, whose address may already be another's.
    fn proxy_kind(&self) -> Option<Kind> {
        let runs = !self.status.pod_ip.is_empty() && !["Succeeded", "Failed"].contains(&self.status.phase.as_str());
        let kinds =
            [(INGRESS, ZoneIngress::kind()), (EGRESS, ZoneEgress::kind()), (SIDECAR_INJECTED, Dataplane::kind())];
        kinds.into_iter().find(|(annotation, _)| runs && self.metadata.is(annotation)).map(|(_, kind)| kind)
    }

    fn container_is_ready(&self, name: &str) -> bool {
        let mut statuses = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        statuses.all(|status| status.name != name || status.ready)
    }

    /// Whether its proxy can take calls, whatever the state of the application.
    pub(super) fn is_reachable(&self) -> bool {
        self.metadata.deletion_timestamp.is_none() && self.container_is_ready(SIDECAR_CONTAINER)
    }

    /// The pod's condition also covers readiness gates, and a node that is lost and so reports nothing of containers.
    pub(super) fn is_ready(&self) -> bool {
        let containers = self.status.container_statuses.iter().all(|status| status.ready);
        self.is_reachable() && containers && is_ready(&self.status.conditions)
    }

    /// The application's containers that run for as long as the pod does.
    pub(super) fn applications(&self) -> impl Iterator<Item = &super::objects::Container> {
        let lasting = self.spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
        lasting.chain(&self.spec.containers).filter(|container| container.name != SIDECAR_CONTAINER)
    }
}
