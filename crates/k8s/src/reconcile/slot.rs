//! One object's place, and what is to be written there when several want it or somebody else has it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ursa_model::{
    Body, Dataplane, Key, Kind, Mesh, MeshService, Resource, ServiceAddress, Str, Workload,
    dataplane::{Health, InboundState},
    label,
    service::MeshServiceStatus,
};
use ursa_store::{Commit, Expect, Snapshot};

use super::plan::Admit;
use crate::{
    convert::{Converted, MANAGER, objects::Id},
    object::SOURCE_UID,
};

const PROXIES: [&str; 3] = ["Dataplane", "ZoneIngress", "ZoneEgress"];
const OTHERS: [&str; 5] = ["MeshService", "MeshZoneAddress", "MeshHTTPRoute", "ServiceAddress", "Workload"];
/// On the MeshHTTPRoutes that Kuma made for HTTPRoutes.
const KUMAS_ROUTE: &str = "gateways.kuma.io/gateway.networking.k8s.io-owner";

pub(super) fn generated_kinds(snapshot: &Snapshot) -> impl Iterator<Item = Kind> {
    snapshot.kinds().filter(|kind| PROXIES.contains(&kind.name) || OTHERS.contains(&kind.name))
}

/// A namespace has room for one object of a kind and name, whatever its mesh.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot(Key);

impl Slot {
    pub fn of(key: &Key) -> Self {
        Self(if key.kind.internal { key.clone() } else { Key { mesh: Str::default(), ..key.clone() } })
    }

    pub fn of_address(&self) -> Option<&Key> {
        self.0.kind.is::<ServiceAddress>().then_some(&self.0)
    }
}

/// What one source wants of a slot.
#[derive(Default, PartialEq)]
pub(super) struct Claim {
    resource: Option<Resource>,
    /// For a proxy, whether its pod is ready.
    ready: Option<bool>,
}

impl Claim {
    pub fn all_of(converted: &Converted) -> BTreeMap<Slot, Self> {
        let claim =
            |resource: &Resource| (Slot::of(&resource.key), Self { resource: Some(resource.clone()), ready: None });
        let mut claims: BTreeMap<_, _> = converted.resources.iter().map(claim).collect();
        if let Some(proxy) = &converted.proxy {
            claims.entry(Slot(Key::new(proxy.kind, "", proxy.name.clone()))).or_default().ready = Some(proxy.ready);
        }
        claims
    }
}

/// The write that the slot needs, if any, and what each source that goes without is told.
pub(super) fn settle<'a>(
    now: &Snapshot,
    stored: Option<&Arc<Resource>>,
    claims: &'a BTreeMap<Id, Claim>,
    admit: &Admit,
) -> (Option<Commit>, Vec<(&'a Id, String)>) {
    let is_ours = stored.is_none_or(|stored| stored.labels.has(label::MANAGED_BY, MANAGER));
    let delete =
        || stored.map(|stored| Commit::new().delete_if(stored.key.clone(), Expect::Version(stored.version)).into());
    let put = |resource: Resource| {
        let differs = !stored.is_some_and(|stored| stored.same_content(&resource)) && !now.is_unreadable(&resource.key);
        differs.then(|| Commit::new().put_if(resource, Expect::still(stored)).into())
    };
    let last_good = || put(with_readiness(stored?, claims.values().find_map(|claim| claim.ready)?));

    let wanted: Vec<(&Id, &Resource)> =
        claims.iter().filter_map(|(id, claim)| Some((id, claim.resource.as_ref()?))).collect();
    // The mesh that has the slot keeps it.
    let holder = wanted.iter().find(|(_, resource)| stored.is_some_and(|stored| stored.key == resource.key));
    let Some(&(winner, resource)) = holder.or(wanted.first()) else {
        let in_doubt = stored.is_some_and(|it| now.is_unreadable(&Key::global::<Mesh>(it.key.mesh.clone())));
        return (if claims.is_empty() && is_ours && !in_doubt { delete() } else { last_good() }, Vec::new());
    };
    let key = &resource.key;
    let is_shared = key.kind.is::<Workload>() || key.kind.is::<ServiceAddress>();
    let losers = wanted.iter().filter(|(id, other)| if is_shared { other.key != *key } else { *id != winner });
    let taken = |(id, _): &(&'a Id, _)| {
        (*id, format!("{key} is made for {}/{} already; rename one", winner.namespace, winner.name))
    };
    let mut refusals: Vec<_> = losers.map(taken).collect();

    let adopts = PROXIES.contains(&key.kind.name) || stored.is_some_and(|stored| stored.labels.contains(KUMAS_ROUTE));
    let commit = if !is_ours && !adopts {
        refusals.extend(
            (!is_shared).then(|| (winner, format!("{key} was written by hand, and stays; delete it to have it made"))),
        );
        None
    } else if stored.is_some_and(|stored| stored.key != *key) {
        // It has moved to another mesh. The deletion brings the slot up again.
        delete()
    } else if key.kind.is::<ServiceAddress>() {
        put(merged(resource, wanted.iter().map(|(_, part)| *part)))
    } else {
        match admit(now, resource.clone()) {
            Ok(admitted) => put(completed(admitted, resource)),
            Err(reason) => {
                refusals.push((winner, format!("{key} is refused: {reason}")));
                last_good()
            }
        }
    };
    (commit, refusals)
}

fn merged<'a>(first: &Resource, parts: impl Iterator<Item = &'a Resource>) -> Resource {
    let addresses: BTreeSet<_> =
        parts.filter_map(Resource::spec::<ServiceAddress>).flat_map(|it| &it.addresses).collect();
    let spec =
        first.spec.clone().edited(|all: &mut ServiceAddress| all.addresses = addresses.into_iter().cloned().collect());
    Resource { spec, ..first.clone() }
}

/// Of a status, only the addresses are ours. What its source owns has no second owner, which would keep it alive.
fn completed(mut admitted: Resource, wanted: &Resource) -> Resource {
    if let Some(MeshServiceStatus { vips, .. }) = wanted.status::<MeshService>() {
        let stored = admitted.status::<MeshService>().cloned().unwrap_or_default();
        admitted.status = Some(Body::new(MeshServiceStatus { vips: vips.clone(), ..stored }));
    }
    admitted.owner = admitted.owner.filter(|_| !wanted.labels.contains(SOURCE_UID));
    admitted
}

fn with_readiness(stored: &Resource, ready: bool) -> Resource {
    let spec = stored.spec.clone().edited(|dataplane: &mut Dataplane| {
        for inbound in dataplane.networking.inbound.iter_mut().filter(|it| it.state != InboundState::Ignored) {
            inbound.state = if ready { InboundState::Ready } else { InboundState::NotReady };
            inbound.health = Some(Health { ready });
        }
    });
    Resource { spec, ..stored.clone() }
}
