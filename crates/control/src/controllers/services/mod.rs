//! A zone's services: generating them, and giving them their members, addresses and names.

mod addresses;
mod candidates;
mod generate;
mod hostnames;
mod inherited;
mod multi_zone;
mod propagation;
mod status;
mod tag_services;
#[cfg(test)]
mod tests;
mod vips;

use std::time::Duration;

use ipnet::IpNet;
use ursa_model::{Kind, MeshExternalService, MeshMultiZoneService, MeshService, Spec, Str, Timestamp};
use ursa_store::Snapshot;

use super::{chain::then, runner::Controller};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether MeshServices are made from Dataplanes.
    pub generate: bool,
    /// Makes one for each `kuma.io/workload` label, instead of each `kuma.io/service` tag.
    pub by_workload: bool,
    /// How long a generated MeshService outlives its last Dataplane.
    pub grace_period: Duration,
    /// The Dataplanes' labels and tags that a generated MeshService takes: none, or these, or all if it is empty.
    pub propagated_labels: Option<Vec<Str>>,
    pub service_range: IpNet,
    pub external_range: IpNet,
    pub multi_zone_range: IpNet,
    /// Without it, `kuma.io/service` tags get no virtual addresses.
    pub tag_addresses: Option<TagAddresses>,
}

#[derive(Clone, Debug)]
pub struct TagAddresses {
    pub range: IpNet,
    pub domain: Str,
    pub port: u16,
}

/// One commit takes a service through every step, so a caller never sees one that lacks its identities or address.
pub(super) fn controller(zone: &Str, settings: &Settings) -> impl Controller + use<> {
    let named = then(vips::Vips::new(zone, settings), hostnames::Hostnames::new(zone));
    let described = then(status::Status::new(zone), then(multi_zone::MultiZone::default(), named));
    then(generate::Generator::new(zone, settings), described)
}

/// `snapshot` as the controller would leave it.
pub(crate) fn settled(zone: &Str, settings: &Settings, snapshot: &Snapshot) -> ursa_store::Result<Snapshot> {
    snapshot.preview(controller(zone, settings).plan(&Snapshot::default(), snapshot, Timestamp::now()))
}

fn service_kinds() -> [Kind; 3] {
    [MeshService::kind(), MeshExternalService::kind(), MeshMultiZoneService::kind()]
}
