use crate::{
    Descriptor, Encoding, NoStatus, Scope, Spec, Str, Timestamp,
    insight::{ResponseStats, StatsByType},
};

records! {
    /// A zone that has joined global.
    pub struct Zone {
        /// Whether other zones may send it traffic. True by default.
        pub enabled: Option<bool>,
    }

    /// The connections of the Zone with the same name.
    pub struct ZoneInsight {
        /// Its recent connections, oldest first.
        pub subscriptions: Vec<KdsSubscription>,
        pub envoy_admin_streams: Option<EnvoyAdminStreams>,
        pub health_check: Option<HealthCheck>,
        pub kds_streams: Option<KdsStreams>,
        /// Why the zone takes nothing from global, while it waits for `ursactl accept-global`.
        pub held_back: String,
        /// Global's resources that the zone lacks, or has in another form. The list is cut at 100.
        pub unsynced_in_zone: Vec<Unsynced>,
        /// The same for the zone's resources on global.
        pub unsynced_on_global: Vec<Unsynced>,
        /// The one stream whose resources global takes.
        pub upload_id: Str,
        /// The zone went silent. Until it has synced again, global shows its proxies as offline without knowing.
        pub proxies_unknown: bool,
    }

    /// A resource that did not sync as it was written.
    pub struct Unsynced {
        #[serde(rename = "type")]
        pub kind: Str,
        pub mesh: Str,
        /// Empty if the fault is the whole kind's.
        pub name: Str,
        pub reason: String,
    }

    /// One KDS connection.
    pub struct KdsSubscription {
        pub id: Str,
        /// The replica of global that holds it.
        pub global_instance_id: Str,
        /// Where the other replicas reach that one.
        pub global_instance_address: Str,
        pub connect_time: Option<Timestamp>,
        /// Absent while it is open.
        pub disconnect_time: Option<Timestamp>,
        #[always]
        pub status: KdsSubscriptionStatus,
        #[always]
        pub version: ZoneVersion,
        /// Grows each time the record is written.
        pub generation: u32,
        /// The zone's settings, as JSON.
        pub config: String,
        pub auth_token_provided: bool,
        /// The zone's replica that opened it.
        pub zone_instance_id: Str,
        /// Whether the zone says how far each revision has got. A Kuma zone does not.
        pub tracks_revisions: bool,
    }

    pub struct KdsSubscriptionStatus {
        /// When resources were last sent or answered.
        pub last_update_time: Option<Timestamp>,
        #[always]
        pub total: ResponseStats,
        pub stat: StatsByType,
    }

    pub struct ZoneVersion {
        #[always]
        pub kuma_cp: ControlPlaneVersion,
    }

    pub struct ControlPlaneVersion {
        pub version: Str,
        pub git_tag: Str,
        pub git_commit: Str,
        pub build_date: Str,
        pub kuma_cp_global_compatible: bool,
    }

    /// The replicas of global that can forward each Envoy admin request.
    pub struct EnvoyAdminStreams {
        pub config_dump_global_instance_id: Str,
        pub stats_global_instance_id: Str,
        pub clusters_global_instance_id: Str,
    }

    /// The replicas of global that hold each of the zone's streams.
    pub struct KdsStreams {
        pub clusters: Option<KdsStream>,
        pub config_dump: Option<KdsStream>,
        pub stats: Option<KdsStream>,
        pub global_to_zone: Option<KdsStream>,
        pub zone_to_global: Option<KdsStream>,
    }

    pub struct KdsStream {
        pub global_instance_id: Str,
        pub connect_time: Option<Timestamp>,
    }

    pub struct HealthCheck {
        /// When the zone last said that it was alive.
        pub time: Option<Timestamp>,
    }
}

impl Zone {
    pub fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(true)
    }
}

impl KdsSubscription {
    pub fn is_open(&self) -> bool {
        self.connect_time.is_some() && self.disconnect_time.is_none()
    }
}

impl ZoneInsight {
    pub fn is_online(&self) -> bool {
        self.subscriptions.iter().any(KdsSubscription::is_open)
    }
}

impl Spec for Zone {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        ..Descriptor::of::<Self>("Zone", "zones", "z")
    };
}

impl Spec for ZoneInsight {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        read_only: true,
        ..Descriptor::of::<Self>("ZoneInsight", "zone-insights", "")
    };
}
