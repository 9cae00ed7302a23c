//! The two ends of a call: how a caller's cluster leads to a destination, and the ports that stand behind it.

use std::{collections::BTreeSet, sync::Arc};

use ursa_engine::View;
use ursa_model::{Labels, Mesh, Spec, Str, ZoneEgress, label, preview::Named};

use super::{Action, Guard, Permit};
use crate::{
    Hashed, Installation, MeshSettings,
    mtls::{service_id, tag_uri},
    plan::Endpoint,
    policy::Outbound,
    service::{self, Destination, Target, local_inbounds},
    sidecar::{Door, Doors, Subject, cluster_plan},
    world::{all, index::Bucket},
};

/// One cluster of a caller's.
pub(crate) struct Leg {
    pub destination: Arc<Destination>,
    /// `None` for plain text.
    pub server_name: Option<Str>,
    /// Each with the zone that it leads to.
    pub endpoints: Vec<Endpoint>,
}

impl Leg {
    /// `place` is that of the caller's [`Subject`].
    pub fn of(view: &View<'_>, cluster: &service::Cluster, place: &Labels) -> Option<Self> {
        let cx = Outbound::new(view, &cluster.scope, &cluster.target)?;
        let mut endpoints = cluster.endpoints(view, &cluster.known_of(view, place)).endpoints;
        for endpoint in endpoints.iter_mut().filter(|endpoint| !endpoint.remote) {
            endpoint.locality.zone = Installation::of(view).zone.clone();
        }
        let server_name = cluster_plan(&cx).tls.map(|tls| tls.sni.into());
        Some(Self { destination: cx.destination.clone(), server_name, endpoints })
    }
}

/// The URIs in a proxy's certificate.
pub(crate) fn certified_names(subject: &Subject) -> Vec<Str> {
    if let Some(identified) = &subject.identified {
        return identified.id.iter().cloned().collect();
    }
    let tags = subject.dataplane.tag_sets().flat_map(Labels::iter).filter(|_| subject.scope.mtls.is_some());
    let tags: BTreeSet<_> = tags.collect();
    let services = tags.iter().filter(|(key, _)| *key == label::SERVICE);
    let services = services.map(|(_, service)| service_id(&subject.scope.mesh.name, service));
    services.chain(tags.iter().map(|(key, value)| tag_uri(key, value))).collect()
}

/// What people call a destination.
pub(crate) fn shown_name(target: &Target) -> Str {
    match target {
        Target::Tags(tags) => tags.value(label::SERVICE),
        Target::Port(kri) if kri.namespace.is_empty() => kri.name.clone(),
        Target::Port(kri) => format!("{}.{}", kri.name, kri.namespace).into(),
    }
}

/// The ports of this zone that end a destination's mTLS, ready or not.
pub(crate) fn doors_to(view: &View<'_>, mesh: &MeshSettings, destination: &Destination) -> Vec<Door> {
    if !destination.is_external() {
        let door = |(key, position)| view.get(&Doors(key)).inbounds.get::<usize>(position)?.clone();
        return local_inbounds(view, &mesh.name, &destination.target).into_iter().filter_map(door).collect();
    }
    let egresses = view.read(&Bucket::Egresses(mesh.name.clone()));
    let own: Vec<Door> = egresses.values().flat_map(|it| view.get(&Doors(it.key.clone())).egresses.clone()).collect();
    if !own.is_empty() {
        return own;
    }
    let permit = Permit {
        policy: Named { kind: Mesh::DESCRIPTOR.name.into(), name: mesh.name.clone(), ..Named::default() },
        entry: "routing.defaultForbidMeshExternalServiceAccess".into(),
        action: if mesh.forbid_external { Action::Deny } else { Action::Allow },
        needs: Vec::new(),
    };
    let guard =
        Hashed::new(Guard { takes_plain_text: false, takes_mtls: mesh.ca.is_some(), permits: Some(vec![permit]) });
    let door = |egress: ursa_model::Typed<ZoneEgress>| Door {
        proxy: egress.key().name.clone(),
        address: egress.networking.address.clone(),
        port: egress.networking.port,
        tags: Labels::default(),
        ready: true,
        guard: guard.clone(),
        entries: Arc::default(),
        patches: Vec::new(),
    };
    all::<ZoneEgress>(view, "").into_iter().map(door).collect()
}
