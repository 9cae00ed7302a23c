//! The kinds that are not policies.

pub mod common;
pub mod dataplane;
pub mod external_service;
pub mod hostname_generator;
pub mod identity;
pub mod insight;
pub mod mesh;
pub mod mesh_insight;
pub mod secret;
pub mod service;
pub mod service_vip;
pub mod telemetry_backend;
pub mod workload;
pub mod zone;
pub mod zone_proxy;

pub use dataplane::Dataplane;
pub use external_service::MeshExternalService;
pub use hostname_generator::HostnameGenerator;
pub use identity::{MeshIdentity, MeshTrust};
pub use insight::{DataplaneInsight, ZoneEgressInsight, ZoneIngressInsight};
pub use mesh::Mesh;
pub use mesh_insight::{MeshInsight, ServiceInsight};
pub use secret::{Config, GlobalSecret, Secret};
pub use service::{MeshMultiZoneService, MeshService};
pub use service_vip::{ServiceAddress, ServiceVip};
pub use telemetry_backend::MeshOpenTelemetryBackend;
pub use workload::Workload;
pub use zone::{Zone, ZoneInsight};
pub use zone_proxy::{MeshZoneAddress, ZoneEgress, ZoneIngress};

use crate::{Kind, Spec};

pub fn core_kinds() -> Vec<Kind> {
    vec![
        Config::kind(),
        Dataplane::kind(),
        DataplaneInsight::kind(),
        GlobalSecret::kind(),
        HostnameGenerator::kind(),
        Mesh::kind(),
        MeshExternalService::kind(),
        MeshIdentity::kind(),
        MeshInsight::kind(),
        MeshMultiZoneService::kind(),
        MeshOpenTelemetryBackend::kind(),
        MeshService::kind(),
        MeshTrust::kind(),
        MeshZoneAddress::kind(),
        Secret::kind(),
        ServiceAddress::kind(),
        ServiceInsight::kind(),
        ServiceVip::kind(),
        Workload::kind(),
        Zone::kind(),
        ZoneEgress::kind(),
        ZoneEgressInsight::kind(),
        ZoneIngress::kind(),
        ZoneIngressInsight::kind(),
        ZoneInsight::kind(),
    ]
}
