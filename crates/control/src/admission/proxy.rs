use ursa_model::{
    Check, Dataplane, Labels, Mesh, ZoneIngress,
    dataplane::{Health, InboundState},
    label,
    mesh::{ConstraintRule, MeshServicesMode},
};

use super::Role;

/// Tags a Dataplane with its zone, and leaves the state of probed inbounds to their probes.
pub(super) fn complete_dataplane(dataplane: &mut Dataplane, stored: Option<&Dataplane>, mesh: &Mesh, role: &Role) {
    let networking = &mut dataplane.networking;
    if let Some(zone) = role.zone() {
        let tags_optional = mesh.mesh_services_mode() == MeshServicesMode::Exclusive;
        let inbounds = networking.inbound.iter_mut().map(|inbound| &mut inbound.tags);
        let gateway = networking.gateway.iter_mut().map(|gateway| &mut gateway.tags);
        for tags in inbounds.filter(|tags| !(tags.is_empty() && tags_optional)).chain(gateway) {
            tags.insert(label::ZONE, zone.clone());
        }
    }
    let probed = networking.inbound.iter_mut().filter(|inbound| inbound.service_probe.is_some());
    for inbound in probed.filter(|inbound| inbound.state != InboundState::Ignored) {
        let mut earlier = stored.iter().flat_map(|stored| &stored.networking.inbound);
        (inbound.state, inbound.health) = earlier
            .find(|old| {
                (old.port, &old.address) == (inbound.port, &inbound.address) && old.state != InboundState::Ignored
            })
            .map_or((InboundState::NotReady, Some(Health { ready: false })), |old| (old.state, old.health.clone()));
    }
}

pub(super) fn check_constraints(dataplane: &Dataplane, mesh: &Mesh, check: &mut Check<'_>) {
    let Some(constraints) = mesh.constraints.as_ref().and_then(|all| all.dataplane_proxy.as_ref()) else { return };
    let mut judge = |tags: &Labels, field: &str| {
        let fits = |rule: &&ConstraintRule| {
            rule.tags.iter().all(|(key, wanted)| tags.get(key).is_some_and(|value| wanted == "*" || wanted == value))
        };
        if !constraints.requirements.is_empty() && !constraints.requirements.iter().any(|rule| fits(&rule)) {
            check.field(field).error("fit none of the requirements in the Mesh's constraints");
        }
        if let Some(rule) = constraints.restrictions.iter().find(fits) {
            check.field(field).error(format!("fit {:?}, which the Mesh's constraints forbid", rule.tags));
        }
    };
    for (index, inbound) in dataplane.networking.inbound.iter().enumerate() {
        judge(&inbound.tags, &format!("networking.inbound[{index}].tags"));
    }
    if let Some(gateway) = &dataplane.networking.gateway {
        judge(&gateway.tags, "networking.gateway.tags");
    }
}

/// An ingress that registers again must not withdraw its zone's services, even for a moment.
pub(super) fn keep_services(ingress: &mut ZoneIngress, stored: Option<&ZoneIngress>) {
    if let Some(stored) = stored.filter(|_| ingress.available_services.is_empty()) {
        ingress.available_services.clone_from(&stored.available_services);
    }
}
