//! Gives each service a virtual address of its own, which it keeps for as long as it exists.

use std::{collections::BTreeSet, net::IpAddr};

use ursa_model::{
    Key, Mesh, MeshExternalService, MeshMultiZoneService, MeshService, Resource, ServiceVip, Spec, Str, Timestamp,
    mesh::MeshServicesMode, service::Vip,
};
use ursa_store::{Commit, Snapshot};
use ursa_translate::service::virtual_addresses;

use super::{
    Settings, addresses,
    inherited::Inherited,
    service_kinds,
    tag_services::{self, TagServices},
};
use crate::controllers::{
    runner::Controller,
    tally::Tally,
    unsettled::{Unsettled, Wanted, with_status},
};

pub(super) struct Vips {
    zone: Str,
    settings: Settings,
    tag_services: TagServices,
    inherited: Inherited,
    /// Of every kind and mesh, as the ranges may overlap.
    taken: Tally<IpAddr>,
    /// Those whose range is full.
    waiting: BTreeSet<Key>,
    unsettled: Unsettled,
}

impl Vips {
    pub fn new(zone: &Str, settings: &Settings) -> Self {
        let (tag_services, inherited, taken, waiting, unsettled) = Default::default();
        Self { zone: zone.clone(), settings: settings.clone(), tag_services, inherited, taken, waiting, unsettled }
    }

    fn take_in(&mut self, before: &Snapshot, now: &Snapshot) {
        self.inherited.update(before, now);
        let holders = service_kinds().into_iter().chain([ServiceVip::kind()]);
        for change in holders.flat_map(|kind| now.changes_of(kind, before)) {
            let [old, new] = [&change.old, &change.new].map(|side| side.as_deref().map(held_by).unwrap_or_default());
            if new.len() < old.len() {
                self.unsettled.extend(self.waiting.iter().cloned());
            }
            if change.new.is_none() || !new.is_empty() {
                self.waiting.remove(change.key());
            }
            self.taken.replace(old, new);
            self.unsettled.insert(change.key().clone());
        }
        self.unsettled.extend(self.tag_services.update(&self.zone, before, now));
        for change in now.changes_of(Mesh::kind(), before) {
            self.unsettled.extend(self.tag_services.in_mesh(&change.key().name));
        }
    }
}

impl Controller for Vips {
    const NAME: &str = "virtual addresses";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        self.take_in(before, now);
        let (settings, mut proposed) = (&self.settings, BTreeSet::new());
        let mut pick = |range, key: &Key| {
            let is_taken = |address| self.taken.contains(&address) || proposed.contains(&address);
            let inherited = self.inherited.of(key).filter(|address| !is_taken(*address));
            let address = inherited.or_else(|| addresses::pick(range, &key.to_string(), is_taken));
            if address.is_none() && self.waiting.insert(key.clone()) {
                tracing::warn!(%key, %range, "no virtual address is left in the range; set a larger one");
            }
            proposed.extend(address);
            address.map(|address| Str::from(address.to_string()))
        };

        self.unsettled.settle(now, time, |key, stored| {
            if key.kind.is::<ServiceVip>() {
                let mesh = now
                    .typed::<Mesh>("", &key.mesh)
                    .filter(|it| it.mesh_services_mode() != MeshServicesMode::Exclusive);
                let wanted = settings.tag_addresses.as_ref().filter(|_| self.tag_services.contains(key));
                let Some((mesh, tags)) = mesh.zip(wanted) else { return Wanted::Nothing };
                let held = stored.and_then(|stored| stored.spec::<ServiceVip>()).map(|held| held.ip.clone());
                let Some(ip) = held.or_else(|| pick(tags.range, key)) else { return Wanted::AsItIs };
                let record = tag_services::record(&key.name, ip, tags);
                return Resource::new(key.mesh.clone(), key.name.clone(), record).with_owner(mesh.key().clone()).into();
            }
            let Some(stored) = stored.filter(|stored| virtual_addresses(stored).is_empty()) else {
                return Wanted::AsItIs;
            };
            let range = match key.kind {
                kind if kind.is::<MeshService>() => settings.service_range,
                kind if kind.is::<MeshExternalService>() => settings.external_range,
                _ => settings.multi_zone_range,
            };
            pick(range, key).map_or(Wanted::AsItIs, |ip| with_vip((**stored).clone(), &Vip { ip }).into())
        })
    }
}

fn held_by(resource: &Resource) -> Vec<IpAddr> {
    let of_tag = resource.spec::<ServiceVip>().map(|record| record.ip.clone());
    virtual_addresses(resource).into_iter().chain(of_tag).filter_map(|ip| ip.parse().ok()).collect()
}

fn with_vip(service: Resource, vip: &Vip) -> Resource {
    let service = with_status::<MeshService>(service, |status| status.vips = vec![vip.clone()]);
    let service = with_status::<MeshMultiZoneService>(service, |status| status.vips = vec![vip.clone()]);
    with_status::<MeshExternalService>(service, |status| status.vip = vip.clone())
}
