//! What a zone records about its proxies.

use std::collections::BTreeMap;

use crate::{
    Count, Descriptor, Encoding, Flow, Labels, NoStatus, OpaqueObject, Resource, Scope, Spec, Str, Timestamp,
    status::Rejection,
};

records! {
    /// The connections and certificates of the Dataplane with the same name.
    pub struct DataplaneInsight {
        /// Its recent connections, oldest first.
        pub subscriptions: Vec<Subscription>,
        #[serde(rename = "mTLS")]
        pub mtls: Option<MtlsInsight>,
        /// The node metadata that the proxy sent.
        pub metadata: Option<OpaqueObject>,
        pub open_telemetry: Option<OpenTelemetryInsight>,
    }

    /// The connections of the ZoneIngress with the same name.
    pub struct ZoneIngressInsight {
        /// Its recent connections, oldest first.
        pub subscriptions: Vec<Subscription>,
        /// The node metadata that the proxy sent.
        pub metadata: Option<OpaqueObject>,
    }

    /// The connections of the ZoneEgress with the same name.
    pub struct ZoneEgressInsight {
        /// Its recent connections, oldest first.
        pub subscriptions: Vec<Subscription>,
        /// The node metadata that the proxy sent.
        pub metadata: Option<OpaqueObject>,
    }

    /// One xDS connection.
    pub struct Subscription {
        pub id: Str,
        /// The replica that holds it.
        pub control_plane_instance_id: Str,
        pub connect_time: Option<Timestamp>,
        /// Absent while it is open.
        pub disconnect_time: Option<Timestamp>,
        #[always]
        pub status: SubscriptionStatus,
        #[always]
        pub version: ProxyVersion,
        /// Grows each time the record is written.
        pub generation: u32,
        /// By mesh, a digest of the CA certificates that the proxy has accepted.
        pub authorities: Labels,
        /// What keeps the proxy on old configuration.
        pub rejections: Vec<Rejection>,
    }

    pub struct SubscriptionStatus {
        /// When configuration was last sent or answered.
        pub last_update_time: Option<Timestamp>,
        #[always]
        pub total: ResponseStats,
        #[always]
        pub cds: ResponseStats,
        #[always]
        pub eds: ResponseStats,
        #[always]
        pub lds: ResponseStats,
        #[always]
        pub rds: ResponseStats,
    }

    /// How many responses were sent, and what became of them.
    pub struct ResponseStats {
        pub responses_sent: Count,
        pub responses_acknowledged: Count,
        pub responses_rejected: Count,
    }

    pub struct ProxyVersion {
        #[always]
        pub kuma_dp: LauncherVersion,
        #[always]
        pub envoy: EnvoyVersion,
        /// The versions of other programs that run with the proxy.
        pub dependencies: Labels,
    }

    /// The version of the program that runs Envoy.
    pub struct LauncherVersion {
        pub version: Str,
        pub git_tag: Str,
        pub git_commit: Str,
        pub build_date: Str,
        pub kuma_cp_compatible: bool,
    }

    pub struct EnvoyVersion {
        pub version: Str,
        pub build: Str,
        pub kuma_dp_compatible: bool,
    }

    /// The proxy's certificate.
    pub struct MtlsInsight {
        pub certificate_expiration_time: Option<Timestamp>,
        pub last_certificate_regeneration: Option<Timestamp>,
        /// How many it has been issued.
        pub certificate_regenerations: u32,
        /// The backend that issued it.
        pub issued_backend: Str,
        /// The backends whose certificates the proxy trusts.
        pub supported_backends: Vec<Str>,
    }

    /// How the proxy exports to each OpenTelemetry backend.
    pub struct OpenTelemetryInsight {
        pub backends: Vec<OpenTelemetryBackendInsight>,
    }

    pub struct OpenTelemetryBackendInsight {
        pub name: Str,
        pub traces: Option<SignalInsight>,
        pub logs: Option<SignalInsight>,
        pub metrics: Option<SignalInsight>,
    }

    pub struct SignalInsight {
        pub enabled: bool,
        pub env_allowed: bool,
        pub env_input_present: bool,
        pub state: Str,
        pub override_kinds: Vec<Str>,
        pub missing_fields: Vec<Str>,
        pub blocked_reasons: Vec<Str>,
    }
}

/// Response counts by resource type.
pub type StatsByType = BTreeMap<Str, ResponseStats>;

impl Subscription {
    pub fn is_open(&self) -> bool {
        self.connect_time.is_some() && self.disconnect_time.is_none()
    }
}

impl MtlsInsight {
    /// A certificate is renewed when a fifth of its lifetime is left, so with a tenth left something has gone wrong.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        let times = self.last_certificate_regeneration.zip(self.certificate_expiration_time);
        times.is_some_and(|(issued, end)| end.duration_since(now) < end.duration_since(issued) / 10)
    }
}

/// Those in the insight of a proxy of any type.
pub fn subscriptions(insight: &Resource) -> &[Subscription] {
    (insight.spec::<DataplaneInsight>().map(|spec| &spec.subscriptions))
        .or_else(|| insight.spec::<ZoneIngressInsight>().map(|spec| &spec.subscriptions))
        .or_else(|| insight.spec::<ZoneEgressInsight>().map(|spec| &spec.subscriptions))
        .map_or(&[], Vec::as_slice)
}

/// Whether a proxy with these subscriptions is connected.
pub fn is_online(subscriptions: &[Subscription]) -> bool {
    subscriptions.iter().any(Subscription::is_open)
}

impl Spec for DataplaneInsight {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        encoding: Encoding::Protobuf,
        flow: Flow::UP,
        read_only: true,
        ..Descriptor::of::<Self>("DataplaneInsight", "dataplane-insights", "")
    };
}

impl Spec for ZoneIngressInsight {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        flow: Flow::UP,
        read_only: true,
        ..Descriptor::of::<Self>("ZoneIngressInsight", "zone-ingress-insights", "")
    };
}

impl Spec for ZoneEgressInsight {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        flow: Flow::UP,
        read_only: true,
        ..Descriptor::of::<Self>("ZoneEgressInsight", "zoneegressinsights", "")
    };
}
