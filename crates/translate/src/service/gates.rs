//! The zone proxies through which traffic leaves this zone and enters others.

use std::collections::BTreeSet;

use ursa_engine::{Query, View};
use ursa_model::{MeshZoneAddress, Str, ZoneEgress, ZoneIngress, label};

use crate::{
    Installation,
    world::{addresses, all},
};

pub(super) type Gates = BTreeSet<(Str, u32)>;

/// Where another zone's ingress can be reached. `None` for this zone's, and for one with no address yet.
pub(crate) fn remote_gate<'a>(ingress: &'a ZoneIngress, local_zone: &Str) -> Option<(&'a Str, u32)> {
    let networking = &ingress.networking;
    let remote = !ingress.zone.is_empty() && ingress.zone != *local_zone;
    (remote && !networking.advertised_address.is_empty() && networking.advertised_port != 0)
        .then_some((&networking.advertised_address, networking.advertised_port))
}

pub(super) fn resolve<'a>(view: &View<'_>, gates: impl IntoIterator<Item = (&'a Str, u32)>) -> Gates {
    gates
        .into_iter()
        .flat_map(|(address, port)| addresses(view, address).into_iter().map(move |ip| (ip, port)))
        .collect()
}

/// The ways into another zone for service resources: the mesh's own addresses there, else the zone's ingresses.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Ingresses {
    pub mesh: Str,
    pub zone: Str,
}

impl Query for Ingresses {
    type Output = Gates;

    fn compute(&self, view: &View<'_>) -> Gates {
        let mut own = all::<MeshZoneAddress>(view, &self.mesh);
        own.retain(|address| address.labels().has(label::ZONE, &self.zone));
        if !own.is_empty() {
            return resolve(view, own.iter().map(|each| (&each.address, each.port)));
        }
        let (ingresses, local_zone) = (all::<ZoneIngress>(view, ""), &Installation::of(view).zone);
        resolve(
            view,
            ingresses.iter().filter(|each| each.zone == self.zone).filter_map(|each| remote_gate(each, local_zone)),
        )
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Egresses;

impl Query for Egresses {
    type Output = Gates;

    fn compute(&self, view: &View<'_>) -> Gates {
        let egresses = all::<ZoneEgress>(view, "");
        resolve(view, egresses.iter().map(|egress| (&egress.networking.address, egress.networking.port)))
    }
}
