//! A Service's MeshService; for a headless one, a MeshService for each pod.

use std::{collections::BTreeMap, sync::Arc};

use ursa_engine::{Query, View};
use ursa_model::{
    Body, Labels, MeshService, Resource, Str,
    common::{LabelSelector, Protocol},
    label,
    mesh::MeshServicesMode,
    service::{DataplaneRef, MeshServiceStatus, Port, Selector, Vip, section_name},
};

use super::{
    Converted, Fault, Settings, index,
    objects::{Meta, Service, ServicePort, Slice, is_on},
    zone_proxy,
};
use crate::annotations::{GATEWAY, SIDECAR_INJECTION, ZONE_PROXY_TYPE};

const STATEFUL_LABELS: [&str; 2] = ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"];

/// The little that a Service needs to know of a pod, so that most changes to the pod stop here.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Member {
    namespace: Str,
    name: Str,
}

#[derive(PartialEq)]
struct Traits {
    is_gateway: bool,
    labels: Labels,
}

impl Query for Member {
    type Output = Option<Traits>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Meta { annotations, labels, .. } = &index::pod(view, &self.namespace, &self.name)?.metadata;
        let labels = labels.filtered(|key, _| STATEFUL_LABELS.contains(&key));
        Some(Traits { is_gateway: annotations.contains(GATEWAY), labels })
    }
}

pub(super) fn convert(view: &View<'_>, settings: &Settings, service: &Service) -> Converted {
    let (metadata, mut converted) = (&service.metadata, Converted::default());
    match metadata.labels.get(ZONE_PROXY_TYPE) {
        Some(r#type) if r#type == "ingress" => return zone_proxy::zone_address(view, settings, service),
        Some(_) => return converted,
        None => {}
    }
    let Some((mesh, mode)) = mesh_of(view, service) else { return converted };
    for port in service.tcp_ports() {
        if let Some(name) = service.protocol_annotation(port).filter(|name| Protocol::from_tag(name).is_none()) {
            let known = "tcp, http, http2, grpc or kafka";
            converted.warn(Fault::IGNORED, format!("the protocol of port {} must be {known}, not {name:?}", port.port));
        }
    }
    if mode == MeshServicesMode::Disabled || service.tcp_ports().next().is_none() {
        return converted;
    }

    let slices = index::slices_of(view, service);
    let member = |name: &Str| view.get(&Member { namespace: metadata.namespace.clone(), name: name.clone() });
    let mut members = slices.iter().flat_map(|slice| slice.pods()).map(|(name, _)| member(name));
    // A gateway takes calls from outside the mesh, and has no inbounds.
    if members.find_map(|traits| Some(Option::as_ref(&traits)?.is_gateway)) == Some(true) {
        return converted;
    }
    let make = |name: &str, more: &Labels, selector, ips: Vec<Str>| {
        let own = [
            (label::SERVICE_NAME, metadata.name.clone()),
            ("k8s.kuma.io/is-headless-service", service.is_headless().to_string().into()),
        ];
        let spec = MeshService {
            selector,
            ports: service.tcp_ports().map(|it| port(service, it)).collect(),
            ..Default::default()
        };
        let status = MeshServiceStatus { vips: ips.into_iter().map(|ip| Vip { ip }).collect(), ..Default::default() };
        let resource = settings.beside(metadata, &mesh, name, &metadata.labels.merged(more).merged(&own.into()), spec);
        Resource { status: Some(Body::new(status)), ..resource }
    };
    if service.is_headless() {
        for (pod, ips) in addresses_by_pod(&slices) {
            let labels = Option::as_ref(&member(pod)).map(|traits| traits.labels.clone()).unwrap_or_default();
            let reference = DataplaneRef { name: format!("{pod}.{}", metadata.namespace).into() };
            let selector = Selector { dataplane_ref: Some(reference), ..Selector::default() };
            converted.resources.push(make(&name_for_pod(metadata, pod), &labels, selector, ips));
        }
    } else if let Some(selector) = selector(settings, service, &slices, &mut converted) {
        converted.resources.push(make(
            &metadata.name,
            &Labels::default(),
            selector,
            service.cluster_ips().cloned().collect(),
        ));
    }
    converted
}

/// The mesh that a Service is part of, if that exists.
fn mesh_of(view: &View<'_>, service: &Service) -> Option<(Str, MeshServicesMode)> {
    let metadata = &service.metadata;
    let joins =
        metadata.labels.contains(label::MESH) || is_on(&index::namespace_of(view, metadata).labels, SIDECAR_INJECTION);
    if !joins || service.is_ignored() || metadata.annotations.contains(GATEWAY) || service.spec.cluster_ip.is_empty() {
        return None;
    }
    let (mesh, mode) = index::mesh_of(view, metadata);
    Some((mesh, mode?))
}

fn selector(
    settings: &Settings,
    service: &Service,
    slices: &[Arc<Slice>],
    converted: &mut Converted,
) -> Option<Selector> {
    let mut wanted = service.spec.selector.with(label::NAMESPACE, service.metadata.namespace.clone());
    if service.spec.selector.is_empty() {
        // One that stands for machines outside the cluster is no service of the mesh.
        let has = |any: fn(&Slice) -> bool| slices.iter().any(|slice| any(slice));
        if has(|slice| !slice.endpoints.is_empty()) && !has(|slice| slice.pods().next().is_some()) {
            return None;
        }
        if settings.without_inbound_tags {
            converted.warn(Fault::FAILED, "without inbound tags, a Service needs a selector to be part of the mesh");
            return None;
        }
        wanted.insert(label::SERVICE_NAME, service.metadata.name.clone());
    }
    Some(match settings.without_inbound_tags {
        true => {
            Selector { dataplane_labels: Some(LabelSelector { match_labels: Some(wanted) }), ..Selector::default() }
        }
        false => Selector { dataplane_tags: Some(as_tags(&wanted, service)), ..Selector::default() },
    })
}

/// Inbounds lack a pod's `kuma.io/` labels and its empty ones, so the Service's name stands in for those.
fn as_tags(selector: &Labels, service: &Service) -> Labels {
    let is_tag = |key: &str, value: &str| {
        [label::NAMESPACE, label::SERVICE_NAME].contains(&key) || !key.contains("kuma.io/") && !value.is_empty()
    };
    let tags = selector.filtered(is_tag);
    if tags == *selector { tags } else { tags.with(label::SERVICE_NAME, service.metadata.name.clone()) }
}

fn port(service: &Service, port: &ServicePort) -> Port {
    Port {
        name: Some(section_name(Some(&port.name), port.port)),
        port: port.port,
        target_port: port.target_port.clone(),
        app_protocol: service.protocol(port),
    }
}

fn addresses_by_pod(slices: &[Arc<Slice>]) -> BTreeMap<&Str, Vec<Str>> {
    let mut by_pod: BTreeMap<_, Vec<Str>> = BTreeMap::new();
    for (pod, endpoint) in slices.iter().flat_map(|slice| slice.pods()) {
        let ips = by_pod.entry(pod).or_default();
        ips.extend(endpoint.addresses.iter().cloned());
        ips.sort();
        ips.dedup();
    }
    by_pod
}

/// The pod's name, cut to fit, and a hash that is written as Kubernetes writes those of pod templates.
fn name_for_pod(service: &Meta, pod: &str) -> String {
    const ROOM: usize = 52;
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let hashed = [service.name.as_str(), &service.namespace, if pod.len() > ROOM { pod } else { "" }].concat();
    let fnv1a = hashed.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let letter = |digit: u8| char::from(LETTERS[usize::from(digit) % LETTERS.len()]);
    format!("{}-{}", pod.get(..ROOM).unwrap_or(pod), fnv1a.to_string().bytes().map(letter).collect::<String>())
}
