mod validate;

use crate::{Check, Descriptor, Encoding, Flow, Key, Labels, NoStatus, Scope, Spec, Str, common::EnvoyAdmin};

records! {
    /// A proxy through which other zones reach this one's services.
    pub struct ZoneIngress {
        /// The zone that it serves. The control plane sets it.
        pub zone: Str,
        pub networking: IngressNetworking,
        /// What can be reached through it. The control plane keeps the list.
        pub available_services: Vec<AvailableService>,
    }

    pub struct IngressNetworking {
        /// The address at which it listens.
        pub address: Str,
        /// The address that other zones dial.
        pub advertised_address: Str,
        /// The port on which it listens.
        pub port: u32,
        /// The port that other zones dial.
        pub advertised_port: u32,
        pub admin: Option<EnvoyAdmin>,
    }

    pub struct AvailableService {
        pub tags: Labels,
        /// How many ready inbounds have these tags.
        pub instances: u32,
        pub mesh: Str,
        /// Whether the service lies outside the mesh.
        pub external_service: bool,
    }

    /// A proxy through which traffic leaves the zone.
    pub struct ZoneEgress {
        /// The zone that it serves. The control plane sets it.
        pub zone: Str,
        pub networking: EgressNetworking,
    }

    pub struct EgressNetworking {
        /// The address at which it listens.
        pub address: Str,
        /// The port on which it listens.
        pub port: u32,
        pub admin: Option<EnvoyAdmin>,
    }

    /// Where other zones reach one mesh's ingress in this zone.
    pub struct MeshZoneAddress {
        /// An IP address or a host name.
        #[required]
        #[schemars(length(min = 1))]
        pub address: Str,
        #[required]
        #[schemars(range(min = 1, max = 65535))]
        pub port: u32,
    }
}

impl Spec for ZoneIngress {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        aliases: &["zone-ingresses"],
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        flow: Flow::UP_AND_ACROSS,
        ..Descriptor::of::<Self>("ZoneIngress", "zoneingresses", "zi")
    };

    fn validate(&self, _: &Key, _: &Labels, check: &mut Check<'_>) {
        validate::ingress(self, check);
    }
}

impl Spec for ZoneEgress {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        flow: Flow::UP,
        ..Descriptor::of::<Self>("ZoneEgress", "zoneegresses", "ze")
    };

    fn validate(&self, _: &Key, _: &Labels, check: &mut Check<'_>) {
        validate::egress(self, check);
    }
}

impl Spec for MeshZoneAddress {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::UP_AND_ACROSS,
        ..Descriptor::of::<Self>("MeshZoneAddress", "meshzoneaddresses", "mza")
    };

    fn validate(&self, _: &Key, _: &Labels, check: &mut Check<'_>) {
        check.field("address").address(&self.address);
    }
}
