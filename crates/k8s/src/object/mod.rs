//! A resource as a Kubernetes object, and back.
//!
//! An object `name` in `namespace` is the resource `name.namespace`. A resource whose name says no namespace goes to the
//! system namespace, with its real name in an annotation, so that nothing else in Ursa needs to know of namespaces.

mod decode;
mod encode;

pub(crate) use decode::version_of;
pub(crate) use encode::{hashed_name, merge_patch};
use kube::api::ApiResource;
use serde::{Deserialize, Serialize};
use ursa_model::{Config, DataplaneInsight, GlobalSecret, Kind, Labels, Registry, Secret, Str, read::Decoder};

pub const GROUP: &str = "kuma.io";
pub const VERSION: &str = "v1alpha1";

/// On a resource that is made from a pod or a Service, that object's UID. It becomes an owner reference.
pub const SOURCE_UID: &str = "ursa.kuma.io/source-uid";

const REMAINDER: &str = "ursa.kuma.io/resource";

/// What an object's own metadata cannot say. It counts only in the system namespace and on cluster-wide objects.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Remainder {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mesh: Option<Str>,
    /// Kind, mesh and name.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<(Str, Str, Str)>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
}

/// Where an object is. The namespace of a cluster-wide one is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub kind: Kind,
    pub namespace: Str,
    pub name: Str,
}

/// How a kind is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Namespaced,
    ClusterWide,
    /// A Secret of this type, in the system namespace.
    Secret(&'static str),
    /// A ConfigMap in the system namespace.
    ConfigMap,
}

impl Form {
    pub fn of(kind: Kind) -> Self {
        match kind.name {
            "Mesh" | "MeshInsight" | "ServiceInsight" | "Zone" | "ZoneInsight" => Self::ClusterWide,
            _ if kind.is::<Secret>() => Self::Secret("system.kuma.io/secret"),
            _ if kind.is::<GlobalSecret>() => Self::Secret("system.kuma.io/global-secret"),
            _ if kind.is::<Config>() => Self::ConfigMap,
            _ => Self::Namespaced,
        }
    }

    pub fn is_custom(self) -> bool {
        matches!(self, Self::Namespaced | Self::ClusterWide)
    }
}

pub fn api_resource(kind: Kind) -> ApiResource {
    let (group, version, name, plural) = match Form::of(kind) {
        Form::Secret(_) => ("", "v1", "Secret", "secrets".into()),
        Form::ConfigMap => ("", "v1", "ConfigMap", "configmaps".into()),
        Form::Namespaced | Form::ClusterWide => (GROUP, VERSION, kind.name, kind.plural.replace('-', "")),
    };
    let api_version = if group.is_empty() { version.into() } else { format!("{group}/{version}") };
    ApiResource { group: group.into(), version: version.into(), api_version, kind: name.into(), plural }
}

/// Whether a kind affects the whole mesh, so that no application's namespace may have one.
pub(crate) fn is_system_only(kind: Kind) -> bool {
    kind.internal
        || [
            "HostnameGenerator",
            "MeshExternalService",
            "MeshIdentity",
            "MeshOpenTelemetryBackend",
            "MeshTrust",
            "ZoneEgress",
            "ZoneIngress",
        ]
        .contains(&kind.name)
}

/// The field of a custom resource that holds the spec.
pub(crate) fn spec_field(kind: Kind) -> &'static str {
    if kind.is::<DataplaneInsight>() { "status" } else { "spec" }
}

/// Converts in both directions. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Codec {
    pub system_namespace: Str,
    decoder: Decoder,
}

impl Codec {
    pub fn new(registry: Registry, system_namespace: Str) -> Self {
        Self { system_namespace, decoder: Decoder::new(registry) }
    }

    pub fn registry(&self) -> &Registry {
        self.decoder.registry()
    }

    /// Whether only the cluster's operators can write there.
    pub fn is_trusted(&self, namespace: &str) -> bool {
        namespace.is_empty() || namespace == self.system_namespace
    }
}

#[test]
fn an_object_is_labelled_with_its_mesh_even_if_its_resource_is_not() {
    use kube::ResourceExt;
    use ursa_model::{Resource, Workload, core_kinds, label};

    let codec = Codec::new(Registry::new(core_kinds()), "system".into());
    for resource in [Resource::new("shop", "a", Secret::new("x")), Resource::new("shop", "a", Workload::default())] {
        let object = codec.encode(&resource, &codec.place(&resource), None).unwrap();
        assert_eq!(object.labels()[label::MESH], "shop");
        let read = codec.decode(codec.key(resource.key.kind, &object).unwrap(), &object).unwrap();
        assert_eq!((read.key, read.labels), (resource.key, resource.labels));
    }
}
