//! What belongs to a service resource. The controllers and inspection ask here too, so that all three agree.

use ursa_model::{
    Dataplane, HostnameGenerator, MeshExternalService, MeshMultiZoneService, MeshService, Resource, Str, label,
    service::Selector,
    syntax,
    template::{Part, Template},
};

use super::tags_match;
use crate::world::{has_labels, rarest};

/// Whether a MeshService's selector picks a Dataplane of its mesh.
pub fn selects(selector: &Selector, dataplane: &Resource) -> bool {
    if let Some(reference) = &selector.dataplane_ref {
        return reference.name == dataplane.key.name;
    }
    if let Some(tags) = &selector.dataplane_tags {
        let mut inbounds = dataplane.spec::<Dataplane>().into_iter().flat_map(|it| &it.networking.inbound);
        return rarest(tags).is_some() && inbounds.any(|inbound| tags_match(tags, &inbound.tags));
    }
    selector
        .dataplane_labels
        .as_ref()
        .is_some_and(|it| it.match_labels.iter().all(|labels| has_labels(dataplane, labels)))
}

pub fn virtual_addresses(service: &Resource) -> Vec<Str> {
    let vips = (service.status::<MeshService>().map(|status| &status.vips[..]))
        .or(service.status::<MeshMultiZoneService>().map(|status| &status.vips[..]))
        .or(service.status::<MeshExternalService>().map(|status| std::slice::from_ref(&status.vip)));
    vips.unwrap_or_default().iter().map(|vip| vip.ip.clone()).filter(|ip| !ip.is_empty()).collect()
}

/// The name that a generator gives a service in `zone`, or why it gives none. `None` if it is for other services.
pub fn hostname(generator: &HostnameGenerator, service: &Resource, zone: &Str) -> Option<Result<Str, String>> {
    let selector = match service.key.kind {
        kind if kind.is::<MeshService>() => &generator.selector.mesh_service,
        kind if kind.is::<MeshExternalService>() => &generator.selector.mesh_external_service,
        _ => &generator.selector.mesh_multi_zone_service,
    };
    if !selector.as_ref()?.match_labels.iter().all(|labels| has_labels(service, labels)) {
        return None;
    }
    let value = |part| match part {
        Part::Field("Name") => Some(service.key.name.clone()),
        Part::Field("DisplayName") | Part::Label(label::DISPLAY_NAME) => Some(service.display_name().clone()),
        Part::Field("Namespace") => Some(service.labels.value(label::NAMESPACE)),
        Part::Field("Mesh") => Some(service.key.mesh.clone()),
        Part::Field("Zone") => Some(service.labels.get(label::ZONE).unwrap_or(zone).clone()),
        Part::Label(key) => service.labels.get(key).cloned(),
        _ => None,
    };
    Some(match Template::parse(&generator.template).and_then(|template| template.render(value)) {
        Ok(name) if syntax::is_subdomain(&name) => Ok(name.into()),
        Ok(name) => Err(format!("the template gives {name:?}, which is not a lower-case host name")),
        Err(error) => Err(error.to_string()),
    })
}
