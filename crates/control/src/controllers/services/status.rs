//! Says of each of the zone's own MeshServices who serves it: how many, with which identities, and whether over TLS.

use std::collections::{BTreeSet, HashMap};

use ursa_model::{
    Dataplane, DataplaneInsight, Key, Labels, Mesh, MeshIdentity, MeshService, MeshTrust, Resource, Spec, Str,
    Timestamp, Typed,
    insight::is_online,
    label,
    service::{Identity, IdentityType, ProxyCounts, Selector, ServiceState, TlsStatus},
};
use ursa_store::{Commit, Snapshot};
use ursa_translate::{
    identity::{best_match, bundled, in_force, provides_ids, spiffe_id, trust_domain},
    service::selects,
};

use super::candidates::Candidates;
use crate::controllers::{
    runner::Controller,
    tally::Tally,
    unsettled::{Unsettled, Wanted, changed_proxies, is_local, with_status},
};

pub(super) struct Status {
    zone: Str,
    candidates: Candidates,
    members: HashMap<Key, Tally<Member>>,
    unsettled: Unsettled,
}

/// All that a service says about one of its Dataplanes. Most have the same.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    connected: bool,
    healthy: bool,
    takes_tls: bool,
    identities: BTreeSet<(IdentityType, Str)>,
}

impl Status {
    pub fn new(zone: &Str) -> Self {
        let (candidates, members, unsettled) = Default::default();
        Self { zone: zone.clone(), candidates, members, unsettled }
    }

    /// The services whose members must be counted afresh.
    fn refile_services(&mut self, before: &Snapshot, now: &Snapshot) -> BTreeSet<Key> {
        let mut recount = BTreeSet::new();
        for change in now.changes_of(MeshService::kind(), before) {
            let [old, new] = [&change.old, &change.new].map(|side| {
                let service = side.as_deref().filter(|service| is_local(service))?.spec::<MeshService>()?;
                Some((&service.selector, &service.ports))
            });
            if old != new {
                let [old, new] = [old, new].map(|side| needed_by(side?.0));
                self.candidates.refile_selector(change.key(), old.as_ref(), new.as_ref());
                recount.insert(change.key().clone());
            }
            self.unsettled.insert(change.key().clone());
        }
        let meshes = now.changes_of(Mesh::kind(), before).map(|change| change.key().name.clone());
        let issuers = now.changes_of(MeshIdentity::kind(), before).chain(now.changes_of(MeshTrust::kind(), before));
        for mesh in meshes.chain(issuers.map(|change| change.key().mesh.clone())).collect::<BTreeSet<_>>() {
            recount.extend(now.list_in(MeshService::kind(), &mesh).map(|service| service.key.clone()));
        }
        recount
    }

    fn member(&self, snapshot: &Snapshot, service: &Key, proxy: &Key) -> Option<Member> {
        let service = snapshot.typed::<MeshService>(&service.mesh, &service.name)?;
        let dataplane = snapshot.get(proxy).filter(|dataplane| selects(&service.selector, dataplane))?;
        let dataplane = Typed::<Dataplane>::new(dataplane)?;
        let insight = snapshot.typed::<DataplaneInsight>(&proxy.mesh, &proxy.name);
        let ready = || dataplane.networking.inbound.iter().filter(|inbound| inbound.is_ready());

        let workload = dataplane.labels().get(label::WORKLOAD).filter(|_| dataplane.services().next().is_none());
        let tags = dataplane.services().chain(workload).map(|tag| (IdentityType::ServiceTag, tag.clone()));
        let (spiffe_ids, is_trusted) = self.spiffe_ids(snapshot, &dataplane);
        let is_certified =
            insight.as_ref().and_then(|it| it.mtls.as_ref()).is_some_and(|it| !it.issued_backend.is_empty());
        Some(Member {
            connected: insight.is_some_and(|insight| is_online(&insight.subscriptions)),
            healthy: service.ports.iter().all(|port| ready().any(|inbound| port.leads_to(inbound))),
            takes_tls: if has_authority(snapshot, &proxy.mesh) { is_certified } else { is_trusted },
            identities: tags.chain(spiffe_ids.into_iter().map(|id| (IdentityType::SpiffeId, id))).collect(),
        })
    }

    /// Every ID that a MeshIdentity gives the proxy, so that callers accept it on both sides of a change, and whether
    /// the mesh trusts the one in use.
    fn spiffe_ids(&self, snapshot: &Snapshot, dataplane: &Typed<Dataplane>) -> (Vec<Str>, bool) {
        let (mesh, labels) = (&dataplane.key().mesh, dataplane.labels());
        let identities: Vec<_> = snapshot.all_in::<MeshIdentity>(mesh).collect();
        let giving = identities.iter().filter(|it| provides_ids(it) && best_match([*it], labels).is_some());
        let is_trusted = |identity: &Typed<MeshIdentity>| {
            let domain = trust_domain(identity, &self.zone);
            // Any other provider brings its own trust.
            bundled(identity).is_none()
                || snapshot.all_in::<MeshTrust>(mesh).any(|it| domain.as_ref() == Ok(&it.trust_domain))
        };
        let in_use = best_match(&identities, labels).filter(|best| in_force(best));
        (
            giving.filter_map(|identity| spiffe_id(identity, &self.zone, labels).ok()).collect(),
            in_use.is_some_and(is_trusted),
        )
    }
}

impl Controller for Status {
    const NAME: &str = "service status";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        let recount = self.refile_services(before, now);
        now.changes_of(Dataplane::kind(), before).for_each(|change| self.candidates.refile_member(&change));
        for proxy in changed_proxies(before, now) {
            let sides = [before, now].into_iter().filter_map(|snapshot| snapshot.get(&proxy));
            let services: BTreeSet<&Key> = sides.flat_map(|dataplane| self.candidates.selectors(dataplane)).collect();
            for service in services.into_iter().filter(|service| !recount.contains(service)) {
                let [old, new] = [before, now].map(|snapshot| Vec::from_iter(self.member(snapshot, service, &proxy)));
                if self.members.entry(service.clone()).or_default().replace(old, new) {
                    self.unsettled.insert(service.clone());
                }
            }
        }
        for key in recount {
            self.members.remove(&key);
            let service = now.get(&key).filter(|service| is_local(service)).and_then(Typed::<MeshService>::new);
            if let Some(needed) = service.and_then(|service| needed_by(&service.selector)) {
                let proxies = self.candidates.members(&key.mesh, &needed);
                let members = proxies.filter_map(|proxy| self.member(now, &key, proxy)).collect();
                self.members.entry(key.clone()).or_default().replace(Vec::new(), members);
            }
            self.unsettled.insert(key);
        }

        let nobody = Tally::default();
        self.unsettled.settle(now, time, |key, stored| {
            let Some(stored) = stored.filter(|stored| is_local(stored)) else { return Wanted::AsItIs };
            let has_tls =
                has_authority(now, &key.mesh) || now.list_in(MeshIdentity::kind(), &key.mesh).next().is_some();
            described((**stored).clone(), self.members.get(key).unwrap_or(&nobody), has_tls).into()
        })
    }
}

fn has_authority(snapshot: &Snapshot, mesh: &str) -> bool {
    snapshot.typed::<Mesh>("", mesh).is_some_and(|mesh| mesh.enabled_ca().is_some())
}

/// Pairs that every selected Dataplane has. `None` for a selector that picks nothing.
fn needed_by(selector: &Selector) -> Option<Labels> {
    (selector.dataplane_ref.as_ref().map(|reference| [(label::DISPLAY_NAME, reference.name.clone())].into()))
        .or_else(|| selector.dataplane_tags.clone())
        .or_else(|| Some(selector.dataplane_labels.as_ref()?.match_labels.clone().unwrap_or_default()))
}

fn described(mut resource: Resource, members: &Tally<Member>, has_tls: bool) -> Resource {
    let count = |holds: fn(&Member) -> bool| members.count(holds);
    let counts =
        ProxyCounts { connected: count(|it| it.connected), healthy: count(|it| it.healthy), total: count(|_| true) };
    let identities: BTreeSet<_> = members.iter().flat_map(|(member, _)| member.identities.iter().cloned()).collect();
    let identities: Vec<_> = identities.into_iter().map(|(r#type, value)| Identity { r#type, value }).collect();

    resource.spec = resource.spec.edited(|service: &mut MeshService| {
        service.state = if counts.healthy > 0 { ServiceState::Available } else { ServiceState::Unavailable };
        if service.identities.as_deref().unwrap_or_default() != identities {
            service.identities = Some(identities);
        }
    });
    with_status::<MeshService>(resource, |status| {
        // A proxy that joins later starts with TLS, so callers need not go back to plain text while it gets its certificate.
        let ready = status.tls.status == Some(TlsStatus::Ready) || members.iter().all(|(member, _)| member.takes_tls);
        status.tls.status = Some(if has_tls && ready { TlsStatus::Ready } else { TlsStatus::NotReady });
        status.dataplane_proxies = counts;
    })
}
