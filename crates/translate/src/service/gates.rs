//! The zone proxies through which traffic leaves this zone and enters others.

use std::{collections::BTreeSet, net::SocketAddr};

use ursa_engine::{Query, View};
use ursa_model::{
    Config, Dataplane, Labels, MeshZoneAddress, Spec, Str, Typed, ZoneEgress, ZoneIngress,
    dataplane::{ListenerState, ListenerType},
    label,
};

use crate::{
    Installation,
    mtls::Identified,
    world::{addresses, all, index::Bucket, labelled, object},
};

pub(super) type Gates = BTreeSet<(Str, u32)>;

/// Where another zone's ingress can be reached. `None` for this zone's, and for one with no address yet.
pub fn remote_gate<'a>(ingress: &'a ZoneIngress, local_zone: &Str) -> Option<(&'a Str, u32)> {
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

/// The Config that lists, as `address:port`, the other zones' ingresses that have stopped answering.
pub const LOST_INGRESSES: &str = "ursa-lost-ingresses";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct LostIngresses;

impl Query for LostIngresses {
    type Output = BTreeSet<SocketAddr>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let record = object::<Config>(view, "", LOST_INGRESSES);
        record.iter().flat_map(|record| record.config.split_whitespace()).filter_map(|word| word.parse().ok()).collect()
    }
}

pub(super) fn without(lost: &BTreeSet<SocketAddr>, gates: &Gates) -> Gates {
    let socket = |(address, port): &(Str, u32)| Some(SocketAddr::new(address.parse().ok()?, (*port).try_into().ok()?));
    gates.iter().filter(|gate| socket(gate).is_none_or(|socket| !lost.contains(&socket))).cloned().collect()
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
        let own = zone_addresses(view, &self.mesh, &self.zone);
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

/// Where a zone's mesh-scoped ingress can be reached, if it has one.
pub(super) fn zone_addresses(view: &View<'_>, mesh: &Str, zone: &Str) -> Vec<Typed<MeshZoneAddress>> {
    let in_zone = Labels::from([(label::ZONE, zone.clone())]);
    labelled(view, MeshZoneAddress::kind(), mesh, &in_zone).iter().filter_map(Typed::new).collect()
}

/// A mesh's own egresses, which take the place of the zone's for its external services.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct MeshEgresses(pub Str);

#[derive(Default, PartialEq)]
pub(super) struct Pool {
    /// Those that are ready.
    pub gates: Gates,
    /// Of all, so that one that comes and goes changes no cluster.
    pub identities: BTreeSet<Str>,
}

impl Query for MeshEgresses {
    type Output = Option<Pool>;

    fn compute(&self, view: &View<'_>) -> Option<Pool> {
        let mut pool = Pool::default();
        for dataplane in view.read(&Bucket::Egresses(self.0.clone())).values().filter_map(Typed::<Dataplane>::new) {
            // Without an identity it has no listener.
            let Some(Ok(id)) = Identified::of(view, &dataplane).map(|identified| identified.id) else { continue };
            let networking = &dataplane.networking;
            let ready = networking
                .listeners
                .iter()
                .filter(|each| each.r#type == ListenerType::ZoneEgress && each.state == ListenerState::Ready);
            pool.gates.extend(resolve(
                view,
                ready
                    .map(|each| (if each.address.is_empty() { &networking.address } else { &each.address }, each.port)),
            ));
            pool.identities.insert(id);
        }
        (!pool.identities.is_empty()).then_some(pool)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Egresses;

impl Query for Egresses {
    type Output = Gates;

    fn compute(&self, view: &View<'_>) -> Gates {
        let mut egresses = all::<ZoneEgress>(view, "");
        let is_ready = |egress: &Typed<ZoneEgress>| !egress.labels().contains(label::NOT_READY);
        if egresses.iter().any(is_ready) {
            egresses.retain(is_ready);
        }
        resolve(view, egresses.iter().map(|egress| (&egress.networking.address, egress.networking.port)))
    }
}
