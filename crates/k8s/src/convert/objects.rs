//! Kubernetes' own objects, cut down to what conversion reads. A change to any other field is then no change.

use std::sync::Arc;

use kube::api::ApiResource;
use serde_json::Value;
use ursa_model::{IntOrString, Labels, Str, common::Protocol, label};

use super::route::Route;
use crate::annotations::IGNORE;

/// Declares parts of objects, in which any field may be absent.
macro_rules! parts {
    ($($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        $(#[$meta])*
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($fields)* }
    )*};
}
pub(super) use parts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sort {
    Namespace,
    Node,
    ReplicaSet,
    Job,
    Pod,
    Service,
    EndpointSlice,
    HttpRoute,
}

impl Sort {
    pub const ALL: [Self; 8] = {
        use Sort::*;
        [Namespace, Node, ReplicaSet, Job, Pod, Service, EndpointSlice, HttpRoute]
    };

    pub fn api_resource(self) -> ApiResource {
        let (group, kind) = match self {
            Self::Namespace => ("", "Namespace"),
            Self::Node => ("", "Node"),
            Self::ReplicaSet => ("apps", "ReplicaSet"),
            Self::Job => ("batch", "Job"),
            Self::Pod => ("", "Pod"),
            Self::Service => ("", "Service"),
            Self::EndpointSlice => ("discovery.k8s.io", "EndpointSlice"),
            Self::HttpRoute => ("gateway.networking.k8s.io", "HTTPRoute"),
        };
        ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(group, "v1", kind))
    }

    pub fn named(self, namespace: &str, name: &str) -> Id {
        Id { sort: self, namespace: namespace.into(), name: name.into() }
    }
}

/// The namespace of a cluster-wide object is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub sort: Sort,
    pub namespace: Str,
    pub name: Str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Pod(Arc<Pod>),
    Service(Arc<Service>),
    Slice(Arc<Slice>),
    Node(Arc<Node>),
    Route(Arc<Route>),
    /// One of which only the metadata matters.
    Plain(Arc<Meta>),
}

impl Object {
    pub fn read(sort: Sort, mut object: Value) -> serde_json::Result<Self> {
        drop_nulls(&mut object);
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata
                .retain(|field, _| sort == Sort::HttpRoute || !["resourceVersion", "generation"].contains(&&**field));
            if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
                annotations.retain(|key, _| key.contains("kuma.io/"));
            }
        }
        Ok(match sort {
            Sort::Pod => Self::Pod(Arc::new(serde_json::from_value(object)?)),
            Sort::Service => Self::Service(Arc::new(serde_json::from_value(object)?)),
            Sort::EndpointSlice => Self::Slice(Arc::new(serde_json::from_value(object)?)),
            Sort::Node => Self::Node(Arc::new(serde_json::from_value(object)?)),
            Sort::HttpRoute => Self::Route(Arc::new(serde_json::from_value(object)?)),
            Sort::Namespace | Sort::ReplicaSet | Sort::Job => {
                Self::Plain(Arc::new(serde_json::from_value(object.get("metadata").cloned().unwrap_or_default())?))
            }
        })
    }

    pub fn metadata(&self) -> &Meta {
        match self {
            Self::Pod(pod) => &pod.metadata,
            Self::Service(service) => &service.metadata,
            Self::Slice(slice) => &slice.metadata,
            Self::Node(node) => &node.metadata,
            Self::Route(route) => &route.metadata,
            Self::Plain(metadata) => metadata,
        }
    }
}

/// The API server writes some empty lists as null.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

parts! {
    pub struct Meta {
        pub name: Str,
        pub namespace: Str,
        pub uid: Str,
        pub labels: Labels,
        pub annotations: Labels,
        pub owner_references: Vec<Reference>,
        pub deletion_timestamp: Option<Str>,
        pub resource_version: Str,
        pub generation: i64,
    }

    pub struct Reference { pub kind: Str, pub name: Str, pub namespace: Str }

    pub struct Condition { pub r#type: Str, pub status: Str }

    pub struct Pod { pub metadata: Meta, pub spec: PodSpec, pub status: PodStatus }

    pub struct PodSpec {
        pub node_name: Str,
        pub service_account_name: Str,
        pub init_containers: Vec<Container>,
        pub containers: Vec<Container>,
    }

    pub struct Container {
        pub name: Str,
        pub restart_policy: Str,
        pub ports: Vec<ContainerPort>,
        pub liveness_probe: Probe,
        pub readiness_probe: Probe,
        pub startup_probe: Probe,
    }

    pub struct ContainerPort { pub name: Str, pub container_port: u32, pub protocol: Str }

    pub struct Probe { pub http_get: HttpGet }

    pub struct HttpGet { pub path: Str, pub port: IntOrString }

    pub struct PodStatus {
        pub phase: Str,
        #[serde(rename = "podIP")]
        pub pod_ip: Str,
        pub conditions: Vec<Condition>,
        pub init_container_statuses: Vec<ContainerStatus>,
        pub container_statuses: Vec<ContainerStatus>,
    }

    pub struct ContainerStatus { pub name: Str, pub ready: bool }

    pub struct Service { pub metadata: Meta, pub spec: ServiceSpec, pub status: ServiceStatus }

    pub struct ServiceSpec {
        pub r#type: Str,
        pub selector: Labels,
        pub ports: Vec<ServicePort>,
        #[serde(rename = "clusterIP")]
        pub cluster_ip: Str,
        #[serde(rename = "clusterIPs")]
        pub cluster_ips: Vec<Str>,
        #[serde(rename = "externalIPs")]
        pub external_ips: Vec<Str>,
        pub publish_not_ready_addresses: bool,
    }

    pub struct ServicePort {
        pub name: Str,
        pub port: u32,
        pub target_port: Option<IntOrString>,
        pub node_port: u32,
        pub protocol: Str,
        pub app_protocol: Str,
    }

    pub struct ServiceStatus { pub load_balancer: LoadBalancer }

    pub struct LoadBalancer { pub ingress: Vec<BalancerAddress> }

    pub struct BalancerAddress { pub ip: Str, pub hostname: Str }

    pub struct Slice { pub metadata: Meta, pub endpoints: Vec<Endpoint> }

    pub struct Endpoint { pub addresses: Vec<Str>, pub conditions: EndpointConditions, pub target_ref: Reference }

    pub struct EndpointConditions { pub ready: Option<bool> }

    pub struct Node { pub metadata: Meta, pub status: NodeStatus }

    pub struct NodeStatus { pub addresses: Vec<NodeAddress>, pub conditions: Vec<Condition> }

    pub struct NodeAddress { pub r#type: Str, pub address: Str }
}

impl Meta {
    /// Whether an annotation is turned on.
    pub(super) fn is(&self, annotation: &str) -> bool {
        is_on(&self.annotations, annotation)
    }

    pub(super) fn port(&self, annotation: &str) -> Result<Option<u32>, String> {
        let parse = |text: &Str| {
            let port = text.trim().parse::<u16>();
            port.map(u32::from).map_err(|_| format!("the annotation {annotation} must be a port number, not {text:?}"))
        };
        self.annotations.get(annotation).map(parse).transpose()
    }

    /// The mesh that it names for itself, by its label or by the older annotation.
    pub(super) fn mesh(&self) -> Option<Str> {
        [&self.labels, &self.annotations].map(|pairs| pairs.value(label::MESH)).into_iter().find(|it| !it.is_empty())
    }
}

pub(super) fn is_on(pairs: &Labels, key: &str) -> bool {
    pairs.get(key).is_some_and(|value| ["enabled", "true", "yes"].contains(&value.as_str()))
}

/// With no word on it yet, an object is taken to be ready.
pub(super) fn is_ready(conditions: &[Condition]) -> bool {
    conditions.iter().all(|condition| condition.r#type != "Ready" || condition.status == "True")
}

pub(super) fn is_tcp(protocol: &str) -> bool {
    ["", "TCP"].contains(&protocol)
}

impl Service {
    pub(super) fn is_headless(&self) -> bool {
        self.spec.cluster_ip == "None"
    }

    pub(super) fn is_ignored(&self) -> bool {
        self.metadata.is(IGNORE) || self.spec.r#type == "ExternalName"
    }

    pub(super) fn cluster_ips(&self) -> impl Iterator<Item = &Str> {
        let first = Some(&self.spec.cluster_ip).filter(|_| self.spec.cluster_ips.is_empty());
        first.into_iter().chain(&self.spec.cluster_ips).filter(|ip| !ip.is_empty() && *ip != "None")
    }

    pub(super) fn tcp_ports(&self) -> impl Iterator<Item = &ServicePort> {
        self.spec.ports.iter().filter(|port| is_tcp(&port.protocol))
    }

    pub(super) fn protocol_annotation(&self, port: &ServicePort) -> Option<&Str> {
        self.metadata.annotations.get(&format!("{}.service.kuma.io/protocol", port.port))
    }

    pub(super) fn protocol(&self, port: &ServicePort) -> Protocol {
        let annotated = || Protocol::from_tag(self.protocol_annotation(port)?);
        Protocol::from_tag(&port.app_protocol).or_else(annotated).unwrap_or_default()
    }
}

impl Slice {
    /// The endpoints that are pods of its own namespace, with their names.
    pub(super) fn pods(&self) -> impl Iterator<Item = (&Str, &Endpoint)> {
        let is_own = |to: &Reference| to.kind == "Pod" && ["", &self.metadata.namespace].contains(&&*to.namespace);
        self.endpoints.iter().filter(move |each| is_own(&each.target_ref)).map(|each| (&each.target_ref.name, each))
    }
}
