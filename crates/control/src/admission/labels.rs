//! The labels that say where a resource comes from.

use ursa_model::{
    Check, Dataplane, Encoding, Labels, Resource, Scope, Zone, ZoneEgress, ZoneIngress,
    dataplane::{GatewayType, ListenerType},
    label::{DISPLAY_NAME, ENV, MESH, NAMESPACE, ORIGIN, ORIGIN_GLOBAL, ORIGIN_ZONE, POLICY_ROLE, PROXY_TYPE, ZONE},
};

use super::{Admission, Role};

/// Checks the author's labels, and returns those to store.
pub(super) fn admit(
    admission: &Admission,
    resource: &Resource,
    stored: Option<&Resource>,
    check: &mut Check<'_>,
) -> Labels {
    let labels = computed(&admission.role, resource);
    if stored.is_some_and(|stored| !check_not_a_copy(&admission.role, stored, check)) {
        return labels;
    }
    check_claims(admission, resource, check);
    if let Some(stored) = stored {
        // A lone zone may have been renamed, or have become global, since the resource was written.
        let before = computed(&admission.role, stored);
        for key in [ORIGIN, ZONE, DISPLAY_NAME] {
            let outdated =
                key == ZONE && labels.get(ZONE) == admission.role.zone() || key == ORIGIN && !labels.contains(ORIGIN);
            if let Some(value) = before.get(key).filter(|value| !labels.has(key, value) && !outdated) {
                check.field("labels").key(key).error(format!("must stay {value:?}; delete the resource to change it"));
            }
        }
    }
    labels
}

/// Refuses to touch what another control plane owns, which would not hear of the change. Returns whether it is ours.
pub(super) fn check_not_a_copy(role: &Role, stored: &Resource, check: &mut Check<'_>) -> bool {
    let home = match role {
        Role::Global if stored.labels.has(ORIGIN, ORIGIN_ZONE) => stored.labels.get(ZONE),
        Role::Federated(_) if stored.labels.has(ORIGIN, ORIGIN_GLOBAL) => stored.labels.get(ZONE),
        _ => return true,
    };
    let home = home.map_or("global".into(), |zone| format!("zone {zone}"));
    check.field("labels").key(ORIGIN).error(format!("shows that this is a copy synced from {home}; change it there"));
    false
}

fn check_claims(admission: &Admission, resource: &Resource, check: &mut Check<'_>) {
    let (key, labels) = (&resource.key, &resource.labels);
    if let Role::Federated(zone) = &admission.role {
        let room = 251_usize.saturating_sub(zone.len());
        check
            .field("name")
            .require(key.name.len() <= room, format!("must be at most {room} characters long in this zone"));
    }
    let mut check = check.field("labels");
    let origin = labels.get(ORIGIN).map(|origin| origin.as_str());
    match (&admission.role, origin) {
        (Role::Global, None | Some(ORIGIN_GLOBAL)) | (Role::Federated(_), Some(ORIGIN_ZONE)) => {}
        (Role::Lone(_), None | Some(ORIGIN_GLOBAL | ORIGIN_ZONE)) => {}
        (Role::Federated(_), None) if key.kind.encoding == Encoding::Protobuf || !admission.origin_required => {}
        (Role::Federated(zone), _) => check.key(ORIGIN).error(format!(
            "must be \"zone\", to confirm that this is for zone {zone} alone; for all zones, write it on global"
        )),
        (Role::Global, _) => check.key(ORIGIN).error("must be \"global\" or absent on the global control plane"),
        (Role::Lone(_), _) => check.key(ORIGIN).error("must be \"zone\" or \"global\""),
    }
    if let Some(zone) = admission.role.zone().filter(|_| origin != Some(ORIGIN_GLOBAL)) {
        check
            .key(ZONE)
            .require(labels.get(ZONE).is_none_or(|given| given == zone), format!("must be {zone:?} or absent"));
        let same_mesh = key.kind.scope == Scope::Global || labels.get(MESH).is_none_or(|given| *given == key.mesh);
        check.key(MESH).require(same_mesh, format!("must be {:?} or absent", key.mesh));
    }
    if key.kind.policy.is_some()
        && !labels.contains(NAMESPACE)
        && labels.get(POLICY_ROLE).is_some_and(|role| role != "system")
    {
        check
            .key(POLICY_ROLE)
            .warn("is meant for policies in Kubernetes namespaces, and changes this one's precedence");
    }
}

/// The resource's labels, with those that the control plane adds.
pub(super) fn computed(role: &Role, resource: &Resource) -> Labels {
    let (kind, given) = (resource.key.kind, &resource.labels);
    let mut defaults: Vec<(&str, &str)> = Vec::new();
    if kind.scope == Scope::Mesh {
        defaults.push((MESH, &resource.key.mesh));
    }
    let zone_provides = kind.flow.up || kind.admin_only || kind.is::<Zone>();
    if let Some(zone) = role.zone().filter(|_| zone_provides && !given.has(ORIGIN, ORIGIN_GLOBAL)) {
        defaults.extend([(ORIGIN, ORIGIN_ZONE), (ZONE, zone), (ENV, "universal")]);
    }
    let mut labels = Labels::from_iter(defaults).merged(given);
    if let Some(dataplane) = resource.spec::<Dataplane>() {
        // A delegated gateway's proxy runs beside it, so its label is that of a sidecar.
        let is_builtin = dataplane.networking.gateway.as_ref().is_some_and(|it| it.r#type == GatewayType::Builtin);
        labels.insert(PROXY_TYPE, if is_builtin { "gateway" } else { "sidecar" });
        for (key, listener_type) in [
            ("kuma.io/listener-zoneingress", ListenerType::ZoneIngress),
            ("kuma.io/listener-zoneegress", ListenerType::ZoneEgress),
        ] {
            let listens = dataplane.networking.listeners.iter().any(|listener| listener.r#type == listener_type);
            labels = if listens { labels.with(key, "enabled") } else { labels.without(key) };
        }
    } else if kind.is::<ZoneIngress>() || kind.is::<ZoneEgress>() {
        labels.insert(PROXY_TYPE, kind.name.to_lowercase());
    }
    labels
}
