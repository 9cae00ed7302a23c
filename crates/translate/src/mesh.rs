use ursa_engine::{Query, View};
use ursa_model::{
    Mesh, Str,
    mesh::{MeshServicesMode, MtlsMode},
};

use crate::{Hashed, identity, mtls::Identities, world::object};

/// The part of a Mesh that shapes its proxies.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct MeshSettings {
    pub name: Str,
    /// The name of the enabled CA backend.
    pub ca: Option<Str>,
    /// Whether any MeshIdentity is in force.
    pub identities: bool,
    pub permissive: bool,
    pub locality_aware: bool,
    pub through_egress: bool,
    pub passthrough: bool,
    pub forbid_external: bool,
    pub services: MeshServicesMode,
}

impl MeshSettings {
    pub fn of(view: &View<'_>, mesh: &Str) -> Option<Hashed<Self>> {
        (*view.get(&SettingsOf(mesh.clone()))).clone()
    }

    /// Zone proxies route by SNI, so only a mesh with TLS can span zones.
    pub fn spans_zones(&self) -> bool {
        self.ca.is_some() || self.identities
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct SettingsOf(Str);

impl Query for SettingsOf {
    type Output = Option<Hashed<MeshSettings>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let mesh = object::<Mesh>(view, "", &self.0)?;
        Some(Hashed::new(MeshSettings {
            name: self.0.clone(),
            ca: mesh.enabled_ca().map(|ca| ca.name.clone()),
            identities: view.get(&Identities(self.0.clone())).iter().any(identity::in_force),
            permissive: mesh.enabled_ca().is_some_and(|ca| ca.mode == MtlsMode::Permissive),
            locality_aware: mesh.is_locality_aware(),
            through_egress: mesh.uses_zone_egress(),
            passthrough: mesh.passthrough(),
            forbid_external: mesh
                .routing
                .as_ref()
                .is_some_and(|routing| routing.default_forbid_mesh_external_service_access),
            services: mesh.mesh_services_mode(),
        }))
    }
}
