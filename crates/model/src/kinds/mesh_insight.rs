//! Totals over a mesh.

use std::collections::BTreeMap;

use crate::{Descriptor, Encoding, NoStatus, Scope, Spec, Str};

records! {
    /// Totals for the Mesh with the same name.
    pub struct MeshInsight {
        #[always]
        pub dataplanes: DataplaneStat,
        /// Policies by type.
        pub policies: BTreeMap<Str, Total>,
        #[always]
        pub dp_versions: DpVersions,
        #[always]
        #[serde(rename = "mTLS")]
        pub mtls: MtlsStat,
        #[always]
        pub services: ServiceStat,
        #[always]
        pub dataplanes_by_type: DataplanesByType,
        /// All resources by type.
        pub resources: BTreeMap<Str, Total>,
    }

    /// Dataplanes by state.
    pub struct DataplaneStat {
        pub total: u32,
        pub online: u32,
        pub offline: u32,
        /// Connected, with some inbounds not ready.
        pub partially_degraded: u32,
    }

    pub struct Total {
        pub total: u32,
    }

    /// Dataplanes by version.
    pub struct DpVersions {
        pub kuma_dp: BTreeMap<Str, DataplaneStat>,
        pub envoy: BTreeMap<Str, DataplaneStat>,
    }

    /// Dataplanes by certificate authority.
    pub struct MtlsStat {
        pub issued_backends: BTreeMap<Str, DataplaneStat>,
        pub supported_backends: BTreeMap<Str, DataplaneStat>,
    }

    pub struct ServiceStat {
        pub total: u32,
        pub internal: u32,
        pub external: u32,
    }

    pub struct DataplanesByType {
        #[always]
        pub standard: DataplaneStat,
        #[always]
        pub gateway: DataplaneStat,
        #[always]
        pub gateway_builtin: DataplaneStat,
        #[always]
        pub gateway_delegated: DataplaneStat,
    }

    /// The state of each `kuma.io/service` in a mesh. It is named `all-services-<mesh>`.
    pub struct ServiceInsight {
        pub services: BTreeMap<Str, ServiceSummary>,
    }

    pub struct ServiceSummary {
        pub status: ServiceStatus,
        #[always]
        pub dataplanes: ServiceDataplanes,
        /// Dataplanes by the backend that issued their certificate.
        pub issued_backends: BTreeMap<Str, u32>,
        pub service_type: ServiceType,
        /// The host name and port at which transparent proxies reach it.
        pub address_port: Str,
        /// The zones in which it runs.
        pub zones: Vec<Str>,
    }

    pub struct ServiceDataplanes {
        pub total: u32,
        pub online: u32,
        pub offline: u32,
    }
}

choices! {
    pub enum ServiceStatus {
        None = "none",
        Offline = "offline",
        PartiallyDegraded = "partially_degraded",
        Online = "online",
        NotAvailable = "not_available",
    }

    pub enum ServiceType {
        Internal = "internal",
        External = "external",
        GatewayDelegated = "gateway_delegated",
        GatewayBuiltin = "gateway_builtin",
    }
}

impl ServiceInsight {
    pub fn name_for(mesh: &str) -> Str {
        smol_str::format_smolstr!("all-services-{mesh}")
    }
}

impl Spec for MeshInsight {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        read_only: true,
        ..Descriptor::of::<Self>("MeshInsight", "mesh-insights", "")
    };
}

impl Spec for ServiceInsight {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        encoding: Encoding::Protobuf,
        read_only: true,
        ..Descriptor::of::<Self>("ServiceInsight", "service-insights", "")
    };
}
