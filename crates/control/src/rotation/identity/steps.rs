//! What the control plane that gave an order does next, and whom it waits for.

use std::{sync::Arc, time::Duration};

use ursa_model::{
    Blob, Body, DataplaneInsight, MeshIdentity, MeshTrust, Resource, Secret, Spec, Str, Timestamp, Typed, Zone,
    identity::Handover, label, rotation::Stage,
};
use ursa_store::{Commit, Expect, Snapshot};
use ursa_translate::identity;

use super::{Order, home, secrets_of, trusts};
use crate::rotation::{
    AUTHOR,
    laggards::{self, DEFAULT_CERT_LIFETIME, Laggard},
};

pub(in crate::rotation) struct Rotation {
    identity: Typed<MeshIdentity>,
    pub record: Arc<Resource>,
    order: Order,
    /// This zone's name. Empty on global.
    here: Str,
}

impl Rotation {
    /// `None` unless one is under way.
    pub fn of(snapshot: &Snapshot, identity: Typed<MeshIdentity>, here: &Str) -> Option<Self> {
        let (order, record) = Order::of(snapshot, &identity, here).filter(|(order, _)| order.stage != Stage::Done)?;
        Some(Self { identity, record, order, here: here.clone() })
    }

    pub fn stage(&self) -> Stage {
        self.order.stage
    }

    pub fn pause(&self) -> Duration {
        self.order.pause
    }

    /// Those that every proxy must have accepted before the next stage.
    pub fn revisions(&self) -> Vec<u64> {
        self.order.earlier.iter().copied().chain([self.record.version]).filter(|_| !self.order.force).collect()
    }

    /// Those of whom the store tells. Connected proxies answer for [`Self::revisions`].
    pub fn laggards<'a>(&'a self, snapshot: &'a Snapshot, now: Timestamp) -> Vec<Laggard<'a>> {
        if self.order.force {
            return Vec::new();
        }
        let mut laggards = Vec::from_iter(laggards::offline_zones(snapshot));
        if self.order.given.is_none() {
            let reports = self.reports(snapshot);
            let has_reported = |zone: &Str| reports.iter().any(|(trust, _)| self.home_of(trust) == zone);
            let silent =
                self.zones(snapshot).filter(|zone| !has_reported(zone) && !laggards::is_offline(snapshot, zone));
            laggards.extend(silent.map(Laggard::UnpreparedZone));
        }
        let handovers = self.handovers(snapshot);
        let is_lacking = |trust: &Typed<MeshTrust>| {
            handovers.iter().any(|(domain, it)| is_concerned(trust, domain, it) && !trusts::lists(trust, &it.next))
        };
        let theirs = self.followers(snapshot).filter(|trust| !self.may_edit(trust) && is_lacking(trust));
        laggards.extend(theirs.map(|trust| Laggard::Trust(trust.resource().clone())));

        let expiry = identity::bundled(&self.identity).and_then(|it| it.certificate_parameters.as_ref()?.expiry);
        let lifetime = expiry.map_or(DEFAULT_CERT_LIFETIME, |expiry| expiry.to_std());
        laggards.extend(snapshot.list_in(DataplaneInsight::kind(), &self.record.key.mesh).filter_map(|insight| {
            let certified = insight.spec::<DataplaneInsight>().filter(|it| it.mtls.is_some())?;
            let until = laggards::latest(&certified.subscriptions)?.disconnect_time?.checked_add(lifetime).ok()?;
            (now < until).then_some(Laggard::Proxy { insight, until: Some(until) })
        }));
        laggards
    }

    /// Adds new authorities to the MeshTrusts that were written here and lack them, if any does.
    pub fn spread(&self, snapshot: &Snapshot) -> Option<Commit> {
        let mut commit = Commit::new();
        self.edit_trusts(snapshot, &mut commit, |_, _| {});
        let earlier = self.order.earlier.iter().copied().chain([self.record.version]).collect();
        (!commit.is_empty()).then(|| self.with(commit, Order { earlier, ..self.order.clone() }))
    }

    pub fn next_stage(&self, snapshot: &Snapshot) -> Result<Commit, String> {
        let (mut commit, mut order) = (Commit::new(), Order { earlier: Vec::new(), ..self.order.clone() });
        if order.stage == Stage::Reissuing {
            self.edit_trusts(snapshot, &mut commit, |trust, handover| trusts::remove(trust, &handover.retired));
            return Ok(self.with(commit, Order { stage: Stage::Done, ..order }));
        }
        if let Some(given) = &mut order.given {
            let secrets = secrets_of(snapshot, &self.identity).ok_or("its authority is no longer in two Secrets")?;
            for (stored, data) in secrets.iter().zip([Blob::new(&given.handover.next), given.key.clone()]) {
                let secret = Resource { spec: Body::new(Secret { data }), ..Resource::clone(stored) };
                commit.put_if(secret, Expect::Version(stored.version));
            }
        }
        Ok(self.with(commit, Order { stage: Stage::Reissuing, ..order }))
    }

    fn with(&self, mut commit: Commit, mut order: Order) -> Commit {
        order.given.iter_mut().filter(|_| order.stage == Stage::Done).for_each(|given| given.key = Blob::default());
        let record = Resource { spec: Body::new(order.secret()), ..Resource::clone(&self.record) };
        commit.put_if(record, Expect::Version(self.record.version)).by(AUTHOR).into()
    }

    /// Gives each MeshTrust that was written here the next of each authority that it depends on, and then `edit`.
    fn edit_trusts(&self, snapshot: &Snapshot, commit: &mut Commit, edit: impl Fn(&mut MeshTrust, &Handover)) {
        let handovers = self.handovers(snapshot);
        for stored in self.followers(snapshot).filter(|trust| self.may_edit(trust)) {
            let mut trust = MeshTrust::clone(&stored);
            for (_, handover) in handovers.iter().filter(|(domain, it)| is_concerned(&stored, domain, it)) {
                trusts::add(&mut trust, &handover.next);
                edit(&mut trust, handover);
            }
            if trust != *stored {
                let stored = stored.resource();
                let edited = Resource { spec: Body::new(trust), ..Resource::clone(stored) };
                commit.put_if(edited, Expect::Version(stored.version));
            }
        }
    }

    /// Each with its trust domain.
    fn handovers(&self, snapshot: &Snapshot) -> Vec<(Str, Handover)> {
        let Some(given) = &self.order.given else {
            return self.reports(snapshot).into_iter().map(|(trust, it)| (trust.trust_domain.clone(), it)).collect();
        };
        let domains = self.zones(snapshot).filter_map(|zone| identity::trust_domain(&self.identity, zone).ok());
        domains.map(|domain| (domain, given.handover.clone())).collect()
    }

    /// The zones' own MeshTrusts, of those that have taken up the order. A zone speaks for no other's trust domain.
    fn reports(&self, snapshot: &Snapshot) -> Vec<(Typed<MeshTrust>, Handover)> {
        let report = |trust: Typed<MeshTrust>| {
            let handover = trust.status()?.rotation.clone().filter(|it| it.id == self.order.id)?;
            let domain = identity::trust_domain(&self.identity, self.home_of(&trust)).ok()?;
            (trust.trust_domain == domain).then_some((trust, handover))
        };
        snapshot.all_in::<MeshTrust>(&self.record.key.mesh).filter_map(report).collect()
    }

    fn home_of<'a>(&'a self, trust: &'a Typed<MeshTrust>) -> &'a Str {
        trust.labels().get(label::ZONE).filter(|_| self.here.is_empty()).unwrap_or(&self.here)
    }

    /// The mesh's MeshTrusts that no zone keeps up by itself.
    fn followers<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = Typed<MeshTrust>> + 'a {
        let is_generated = |trust: &Typed<MeshTrust>| trust.status().is_some_and(|status| status.origin.is_some());
        snapshot.all_in::<MeshTrust>(&self.record.key.mesh).filter(move |trust| !is_generated(trust))
    }

    fn may_edit(&self, trust: &Typed<MeshTrust>) -> bool {
        !self.here.is_empty() || !trust.labels().has(label::ORIGIN, label::ORIGIN_ZONE)
    }

    /// Those that have the identity.
    fn zones<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Str> {
        let home = home(&self.identity, &self.here);
        let joined = snapshot.list(Zone::kind()).map(|zone| &zone.key.name);
        joined.filter(move |zone| home.is_empty() || *zone == home).chain(Some(&self.here).filter(|it| !it.is_empty()))
    }
}

fn is_concerned(trust: &MeshTrust, domain: &str, handover: &Handover) -> bool {
    trust.trust_domain == domain && trusts::depends_on(trust, handover)
}
