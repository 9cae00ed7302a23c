mod validate;

use crate::{
    Check, Descriptor, Flow, IntOrString, Key, Labels, Spec, Str,
    common::{Condition, LabelSelector, Protocol},
    dataplane::Inbound,
    hostname_generator::{Address, GeneratorStatus},
};

records! {
    /// A set of Dataplanes in one zone that can be called as one destination.
    pub struct MeshService {
        /// Whether any endpoint is ready. The control plane sets it.
        #[always]
        pub state: ServiceState,
        #[always]
        pub selector: Selector,
        pub ports: Vec<Port>,
        /// What callers accept in the endpoints' certificates. The control plane sets it.
        pub identities: Option<Vec<Identity>>,
    }

    /// Picks the service's Dataplanes. Give one field.
    pub struct Selector {
        /// By the tags of their inbounds.
        pub dataplane_tags: Option<Labels>,
        /// One, by name.
        pub dataplane_ref: Option<DataplaneRef>,
        /// By their labels.
        pub dataplane_labels: Option<LabelSelector>,
    }

    pub struct DataplaneRef {
        pub name: Str,
    }

    pub struct Port {
        /// The name by which a `sectionName` picks this port.
        pub name: Option<Str>,
        /// The port that callers dial.
        #[required]
        #[schemars(range(min = 1, max = 65535))]
        pub port: u32,
        /// The inbound that serves it, by number or name; `port` by default.
        pub target_port: Option<IntOrString>,
        #[always]
        pub app_protocol: Protocol,
    }

    pub struct Identity {
        #[required]
        pub r#type: IdentityType,
        #[required]
        pub value: Str,
    }

    pub struct MeshServiceStatus {
        /// The host names that lead to the service.
        pub addresses: Vec<Address>,
        pub vips: Vec<Vip>,
        #[always]
        pub tls: TlsState,
        pub hostname_generators: Vec<GeneratorStatus>,
        #[always]
        pub dataplane_proxies: ProxyCounts,
    }

    /// A virtual IP address that transparent proxies map to the service.
    pub struct Vip {
        pub ip: Str,
    }

    pub struct TlsState {
        /// Whether every endpoint has a certificate, so that callers may use mTLS.
        pub status: Option<TlsStatus>,
    }

    pub struct ProxyCounts {
        pub connected: u32,
        pub healthy: u32,
        pub total: u32,
    }

    /// MeshServices of several zones that can be called as one destination.
    pub struct MeshMultiZoneService {
        #[required]
        pub selector: MultiZoneSelector,
        #[required]
        #[schemars(length(min = 1))]
        pub ports: Vec<MultiZonePort>,
    }

    pub struct MultiZoneSelector {
        /// Picks the MeshServices.
        #[required]
        pub mesh_service: LabelSelector,
    }

    pub struct MultiZonePort {
        /// The name by which a `sectionName` picks this port.
        pub name: Option<Str>,
        /// The port that callers dial, which the MeshServices must have too.
        #[required]
        #[schemars(range(min = 1, max = 65535))]
        pub port: u32,
        #[always]
        pub app_protocol: Protocol,
    }

    pub struct MeshMultiZoneServiceStatus {
        /// The host names that lead to the service.
        pub addresses: Vec<Address>,
        pub vips: Vec<Vip>,
        /// What the selector picks.
        pub mesh_services: Vec<MatchedMeshService>,
        pub hostname_generators: Vec<GeneratorStatus>,
        pub conditions: Vec<Condition>,
    }

    pub struct MatchedMeshService {
        #[always]
        pub name: Str,
        #[always]
        pub namespace: Str,
        #[always]
        pub zone: Str,
        #[always]
        pub mesh: Str,
    }
}

choices! {
    pub enum ServiceState {
        Unavailable,
        Available,
    }

    pub enum IdentityType {
        ServiceTag,
        SpiffeId = "SpiffeID",
    }

    pub enum TlsStatus {
        NotReady,
        Ready,
    }
}

/// What names a port in a KRI or a `sectionName`: its name, or else its number.
pub fn section_name(name: Option<&Str>, port: u32) -> Str {
    name.filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| smol_str::format_smolstr!("{port}"))
}

impl Port {
    /// Whether this is the inbound that serves the port.
    pub fn leads_to(&self, inbound: &Inbound) -> bool {
        match &self.target_port {
            Some(IntOrString::String(name)) => inbound.name == *name,
            Some(IntOrString::Int(number)) if *number != 0 => i64::from(inbound.port) == *number,
            _ => inbound.port == self.port,
        }
    }
}

impl Spec for MeshService {
    type Status = MeshServiceStatus;

    const DESCRIPTOR: &'static Descriptor =
        &Descriptor { flow: Flow::UP_AND_ACROSS, ..Descriptor::of::<Self>("MeshService", "meshservices", "msvc") };

    fn validate(&self, key: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::service(self, labels.get(crate::label::DISPLAY_NAME).unwrap_or(&key.name), check);
    }
}

impl Spec for MeshMultiZoneService {
    type Status = MeshMultiZoneServiceStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::DOWN,
        ..Descriptor::of::<Self>("MeshMultiZoneService", "meshmultizoneservices", "mzsvc")
    };

    fn validate(&self, key: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::multi_zone_service(self, labels.get(crate::label::DISPLAY_NAME).unwrap_or(&key.name), check);
    }
}
