//! MeshService, MeshMultiZoneService and MeshExternalService, seen alike.

use std::sync::Arc;

use ursa_engine::View;
use ursa_model::{
    Kind, Kri, Labels, MeshExternalService, MeshMultiZoneService, MeshService, Resource, Spec, Str, TargetKind,
    common::Protocol, label, service::section_name,
};

use super::Addressable;
use crate::world::labelled;

#[derive(Clone)]
pub(crate) struct Service {
    pub kind: TargetKind,
    pub resource: Arc<Resource>,
}

pub(crate) struct Port {
    /// Its name, or its number if it has none.
    pub section: Str,
    pub number: u32,
    pub protocol: Protocol,
}

pub(crate) fn service_kinds() -> [(TargetKind, Kind); 3] {
    [
        (TargetKind::MeshService, MeshService::kind()),
        (TargetKind::MeshMultiZoneService, MeshMultiZoneService::kind()),
        (TargetKind::MeshExternalService, MeshExternalService::kind()),
    ]
}

pub(crate) fn service_kind(name: &str) -> Option<(TargetKind, Kind)> {
    service_kinds().into_iter().find(|(_, kind)| kind.name == name)
}

impl Service {
    pub fn new(resource: &Arc<Resource>) -> Option<Self> {
        Some(Self { kind: service_kind(resource.key.kind.name)?.0, resource: resource.clone() })
    }

    /// The section of `kri` is ignored.
    pub fn find(view: &View<'_>, kri: &Kri) -> Option<Self> {
        let (_, kind) = service_kinds().into_iter().find(|(_, kind)| kind.short == kri.short)?;
        let (named, whole) = (Labels::from([(label::DISPLAY_NAME, kri.name.clone())]), kri.with_section(""));
        Self::new(labelled(view, kind, &kri.mesh, &named).iter().find(|each| each.kri() == whole)?)
    }

    /// Every service resource of a mesh.
    pub fn all(view: &View<'_>, mesh: &str) -> Vec<Self> {
        let resources =
            service_kinds().into_iter().flat_map(|(_, kind)| labelled(view, kind, mesh, &Labels::default()));
        resources.filter_map(|resource| Self::new(&resource)).collect()
    }

    /// Whether it was written in this zone. A copy from elsewhere always arrives through global.
    pub fn is_local(&self) -> bool {
        !self.resource.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL)
    }

    pub fn ports(&self) -> Vec<Port> {
        let port = |name: &Option<Str>, number, protocol| Port {
            section: section_name(name.as_ref(), number),
            number,
            protocol,
        };
        if let Some(service) = self.resource.spec::<MeshService>() {
            service.ports.iter().map(|each| port(&each.name, each.port, each.app_protocol)).collect()
        } else if let Some(service) = self.resource.spec::<MeshMultiZoneService>() {
            service.ports.iter().map(|each| port(&each.name, each.port, each.app_protocol)).collect()
        } else {
            let external = self.resource.spec::<MeshExternalService>().into_iter();
            external.map(|service| port(&None, service.r#match.port, service.r#match.protocol)).collect()
        }
    }

    /// By name or by number. An external service has one port, whatever is asked for.
    pub fn port(&self, section: &str) -> Option<Port> {
        let any = self.kind == TargetKind::MeshExternalService;
        self.ports().into_iter().find(|port| any || port.section == section || section.parse() == Ok(port.number))
    }

    pub fn addressable(&self, port: &Port) -> Addressable {
        let whole = Addressable::new(self.kind, &self.resource);
        Addressable { kri: whole.kri.with_section(port.section.clone()), port: port.number, ..whole }
    }

    pub fn vips(&self) -> Vec<Str> {
        super::virtual_addresses(&self.resource)
    }

    /// The MeshServices that stand behind it: itself, or those that a multi-zone service selects.
    pub fn parts(&self, view: &View<'_>) -> Vec<Self> {
        let Some(service) = self.resource.spec::<MeshMultiZoneService>() else {
            return Some(self.clone()).filter(|_| self.kind == TargetKind::MeshService).into_iter().collect();
        };
        let labels = service.selector.mesh_service.match_labels.clone().unwrap_or_default();
        labelled(view, MeshService::kind(), &self.resource.key.mesh, &labels).iter().filter_map(Self::new).collect()
    }
}
