//! What references to proxies and services mean.

use ursa_model::{Kri, Labels, Str, TargetKind, TargetRef, label, policy::BackendRef};

/// The tags that a reference stands for, if it is of a kind that goes by tags.
pub fn tags_of(target: &TargetRef) -> Option<Labels> {
    let tags = || target.tags.clone().unwrap_or_default();
    let service = || target.name.clone().unwrap_or_default();
    match target.kind {
        TargetKind::Mesh => Some(Labels::default()),
        TargetKind::MeshSubset => Some(tags()),
        TargetKind::MeshService => Some([(label::SERVICE, service())].into()),
        TargetKind::MeshServiceSubset => Some(tags().with(label::SERVICE, service())),
        _ => None,
    }
}

/// A MeshService backend means the resource only if it has a port; otherwise it is the tag.
pub(crate) fn tags_of_backend(backend: &BackendRef) -> Option<Labels> {
    let target = &backend.target;
    match target.kind {
        TargetKind::MeshService if backend.port.is_none() && target.section_name.is_none() => tags_of(target),
        TargetKind::MeshServiceSubset => tags_of(target),
        _ => None,
    }
}

/// Whether `tags` has every pair of `selector`, in which `*` stands for any value.
pub fn tags_match(selector: &Labels, tags: &Labels) -> bool {
    selector.iter().all(|(key, wanted)| tags.get(key).is_some_and(|value| wanted == "*" || value == wanted))
}

/// The resource that `referrer` means by a name: one of its own zone and, by default, namespace.
pub(crate) fn referenced(referrer: &Kri, short: &str, target: &TargetRef) -> Kri {
    Kri {
        short: short.into(),
        mesh: referrer.mesh.clone(),
        zone: referrer.zone.clone(),
        namespace: target
            .namespace
            .clone()
            .filter(|namespace| !namespace.is_empty())
            .unwrap_or_else(|| referrer.namespace.clone()),
        name: target.name.clone().unwrap_or_default(),
        section: Str::default(),
    }
}

pub(crate) struct KubernetesService {
    pub name: Str,
    pub namespace: Str,
    pub port: Option<u32>,
}

/// Reads a tag such as `backend_shop_svc_8080`, so that a policy written for the tag also finds the MeshService.
pub(crate) fn kubernetes_service(tag: &Str) -> Option<KubernetesService> {
    let (name, namespace, port) = match tag.split('_').collect::<Vec<_>>()[..] {
        [name, namespace, _] => (name, namespace, None),
        [name, namespace, _, port] => (name, namespace, Some(port.parse().ok()?)),
        _ => return None,
    };
    Some(KubernetesService { name: name.into(), namespace: namespace.into(), port })
}
