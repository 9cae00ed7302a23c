//! Publishes, on each of the zone's ingresses, the services that other zones can reach through it.

use std::sync::Arc;

use ursa_model::{
    Body, Dataplane, Labels, Mesh, Resource, Spec, Str, Timestamp, ZoneIngress, label, mesh::MeshServicesMode,
    zone_proxy::AvailableService,
};
use ursa_store::{Commit, Expect, Snapshot};

use super::{runner::Controller, tally::Tally, unsettled::is_local};

pub(super) struct AvailableServices {
    tag_filters: Vec<Str>,
    /// Ready inbounds, by mesh and tags.
    instances: Tally<(Str, Labels)>,
    unsettled: bool,
}

impl AvailableServices {
    pub fn new(tag_filters: Vec<Str>) -> Self {
        Self { tag_filters, instances: Tally::default(), unsettled: false }
    }

    fn offered_by(&self, resource: &Option<Arc<Resource>>) -> Vec<(Str, Labels)> {
        let Some((resource, dataplane)) = resource.as_ref().and_then(|it| Some((it, it.spec::<Dataplane>()?))) else {
            return Vec::new();
        };
        let published = |key: &str, _: &str| {
            key == label::SERVICE
                || self.tag_filters.is_empty()
                || self.tag_filters.iter().any(|it| key.starts_with(&**it))
        };
        let ready = dataplane.networking.inbound.iter().filter(|it| it.is_ready() && it.tags.contains(label::SERVICE));
        ready.map(|inbound| (resource.key.mesh.clone(), inbound.tags.filtered(published))).collect()
    }

    fn list(&self, now: &Snapshot) -> Vec<AvailableService> {
        let by_tags = now.all::<Mesh>().filter(|mesh| mesh.mesh_services_mode() != MeshServicesMode::Exclusive);
        let meshes: Vec<Str> = by_tags.map(|mesh| mesh.key().name.clone()).collect();
        let listed = self.instances.iter().filter(|((mesh, _), _)| meshes.binary_search(mesh).is_ok());
        let service = |((mesh, tags), instances): (&(Str, Labels), u32)| AvailableService {
            tags: tags.clone(),
            instances,
            mesh: mesh.clone(),
            external_service: false,
        };
        listed.map(service).collect()
    }
}

impl Controller for AvailableServices {
    const NAME: &str = "available services";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, _time: Timestamp) -> Commit {
        for change in now.changes_of(Dataplane::kind(), before) {
            let (old, new) = (self.offered_by(&change.old), self.offered_by(&change.new));
            self.unsettled |= self.instances.replace(old, new);
        }
        self.unsettled |= now.changes_of(Mesh::kind(), before).next().is_some()
            || now.changes_of(ZoneIngress::kind(), before).any(|change| change.new.as_deref().is_some_and(is_local));

        let (mut commit, mut services) = (Commit::new(), None);
        for ingress in now.all::<ZoneIngress>().take_while(|_| self.unsettled).filter(|it| is_local(it.resource())) {
            let services = services.get_or_insert_with(|| self.list(now));
            if ingress.available_services != *services {
                let (zone, networking) = (ingress.zone.clone(), ingress.networking.clone());
                let spec = Body::new(ZoneIngress { zone, networking, available_services: services.clone() });
                let stored = ingress.resource();
                commit.put_if(Resource { spec, ..(**stored).clone() }, Expect::Version(stored.version));
            }
        }
        self.unsettled = !commit.is_empty();
        commit
    }
}
