mod backends;
mod validate;

pub use backends::*;

use crate::{Check, Descriptor, Encoding, Flow, Key, Labels, NoStatus, Scope, Spec, Str};

records! {
    /// A set of proxies that may talk to each other, with its own certificate authority and policies.
    pub struct Mesh {
        /// Mutual TLS between the mesh's proxies.
        pub mtls: Option<Mtls>,
        /// Has no effect. Use MeshTrace.
        pub tracing: Option<Tracing>,
        /// Has no effect. Use MeshAccessLog.
        pub logging: Option<Logging>,
        /// Has no effect. Use MeshMetric.
        pub metrics: Option<Metrics>,
        pub networking: Option<Networking>,
        pub routing: Option<Routing>,
        pub constraints: Option<Constraints>,
        /// Policy types whose default policy is not created with the mesh, or `*` for all.
        pub skip_creating_initial_policies: Vec<Str>,
        pub mesh_services: Option<MeshServices>,
    }

    pub struct Mtls {
        /// The name of the backend that issues certificates. Without it, mTLS is off.
        pub enabled_backend: Str,
        /// The certificate authorities to choose from.
        pub backends: Vec<CaBackend>,
        /// Accepts a provided authority without checking its certificate and key.
        pub skip_validation: bool,
    }

    /// How traffic leaves the mesh.
    pub struct Networking {
        pub outbound: Option<OutboundNetworking>,
    }

    pub struct OutboundNetworking {
        /// Whether transparent proxies pass on traffic to addresses that the mesh does not know. True by default.
        pub passthrough: Option<bool>,
    }

    /// How traffic moves between zones.
    pub struct Routing {
        /// Prefers endpoints in the caller's zone.
        pub locality_aware_load_balancing: bool,
        /// Sends traffic for other zones through the zone's egress.
        pub zone_egress: bool,
        /// Denies traffic to every MeshExternalService.
        pub default_forbid_mesh_external_service_access: bool,
    }

    /// Limits on what may join the mesh.
    pub struct Constraints {
        pub dataplane_proxy: Option<DataplaneConstraints>,
    }

    pub struct DataplaneConstraints {
        /// A Dataplane must match one of these, if there are any.
        pub requirements: Vec<ConstraintRule>,
        /// A Dataplane must match none of these.
        pub restrictions: Vec<ConstraintRule>,
    }

    pub struct ConstraintRule {
        /// Tags that a Dataplane must all have to match. `*` stands for any value.
        pub tags: Labels,
    }

    /// How far MeshService has replaced the `kuma.io/service` tag.
    pub struct MeshServices {
        pub mode: MeshServicesMode,
    }
}

choices! {
    pub enum MeshServicesMode {
        /// No MeshService is generated.
        Disabled,
        /// Services are reached both ways.
        Everywhere,
        /// A proxy reaches the MeshServices that it lists as reachable backends.
        ReachableBackends,
        /// Services are reached as MeshServices alone.
        Exclusive,
    }
}

impl Mesh {
    /// The certificate authority in use, if mTLS is on.
    pub fn enabled_ca(&self) -> Option<&CaBackend> {
        let mtls = self.mtls.as_ref().filter(|mtls| !mtls.enabled_backend.is_empty())?;
        mtls.backends.iter().find(|backend| backend.name == mtls.enabled_backend)
    }

    pub fn ca_backends(&self) -> &[CaBackend] {
        self.mtls.as_ref().map_or(&[], |mtls| &mtls.backends)
    }

    pub fn passthrough(&self) -> bool {
        self.networking.as_ref().and_then(|networking| networking.outbound.as_ref()?.passthrough).unwrap_or(true)
    }

    pub fn uses_zone_egress(&self) -> bool {
        self.routing.as_ref().is_some_and(|routing| routing.zone_egress)
    }

    pub fn is_locality_aware(&self) -> bool {
        self.routing.as_ref().is_some_and(|routing| routing.locality_aware_load_balancing)
    }

    pub fn mesh_services_mode(&self) -> MeshServicesMode {
        self.mesh_services.as_ref().map(|services| services.mode).unwrap_or_default()
    }
}

impl Spec for Mesh {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        flow: Flow { keeps_name: true, ..Flow::DOWN },
        inline_keys: true,
        ..Descriptor::of::<Self>("Mesh", "meshes", "m")
    };

    fn validate(&self, key: &Key, _: &Labels, check: &mut Check<'_>) {
        validate::mesh(self, key, check);
    }

    fn complete(&mut self) {
        self.metrics.iter_mut().flat_map(|metrics| &mut metrics.backends).for_each(MetricsBackend::complete);
    }

    fn redact(&mut self) {
        self.mtls.iter_mut().flat_map(|mtls| &mut mtls.backends).for_each(CaBackend::redact);
    }
}
