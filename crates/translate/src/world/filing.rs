//! Where each resource goes in the indexes.

use std::{
    collections::{BTreeMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use foldhash::fast::FixedState;
use ursa_engine::{Engine, Input};
use ursa_model::{
    Dataplane, Key, Labels, Mesh, MeshZoneAddress, Resource, Str, Typed, ZoneEgress, ZoneIngress,
    dataplane::ListenerType, label, zone_proxy::AvailableService,
};

use super::{
    Installation, Lookup,
    index::{Anchor, Bucket, Counted, Entries, Names, Offer, Offers, Selectors, Subsets, Wanted},
};
use crate::{
    identity::{self, Material},
    policy::{Entry, PolicyKind, Selector, Side},
};

/// Everything that one resource puts in the indexes.
#[derive(Default)]
pub(super) struct Filings {
    buckets: Vec<(Bucket, Str, Arc<Resource>)>,
    entries: Vec<(Entries, (Key, usize), Arc<Entry>)>,
    offers: Vec<(Offers, Str, Offer)>,
    selectors: Vec<(Selectors, (Side, Selector))>,
    names: Vec<(Names, Str)>,
    subsets: Vec<(Subsets, Labels)>,
    lookups: Vec<(Wanted, Lookup)>,
}

impl Filings {
    /// `other` is the version that this one replaces, or is replaced by. What both file alike may be left out.
    pub fn of(resource: &Arc<Resource>, other: Option<&Arc<Resource>>, installation: &Installation) -> Self {
        let mut filings = Self::default();
        let Key { kind, mesh, .. } = &resource.key;
        filings.file(Bucket::One(resource.key.clone()), resource);
        filings.file(Bucket::All(*kind, mesh.clone()), resource);
        // Only what has a KRI can be referred to by its labels.
        if !kind.short.is_empty() {
            for (key, value) in resource.labels.with(label::DISPLAY_NAME, resource.display_name().clone()).iter() {
                filings.file(Bucket::Labelled(*kind, mesh.clone(), (key.clone(), value.clone())), resource);
            }
        }

        if let Some(dataplane) = resource.spec::<Dataplane>() {
            filings.dataplane(resource, dataplane);
        } else if let Some(ingress) = resource.spec::<ZoneIngress>() {
            filings.ingress(&resource.key.name, ingress, other.and_then(|other| other.spec()), &installation.zone);
        } else if let Some(egress) = resource.spec::<ZoneEgress>() {
            filings.host(&egress.networking.address);
        } else if let Some(address) = resource.spec::<MeshZoneAddress>() {
            filings.host(&address.address);
        } else if let Some(mesh) = resource.spec::<Mesh>() {
            let provided = mesh.enabled_ca().and_then(|ca| ca.provided()).unwrap_or_default();
            let files = [provided.cert, provided.key].into_iter().filter_map(|source| source?.file);
            filings.lookups.extend(files.map(|path| (Wanted, Lookup::File(path))));
        } else if let Some(identity) = Typed::new(resource) {
            for material in identity::authority(&identity).into_iter().flatten() {
                if let Material::Outside(lookup) = material {
                    filings.lookups.push((Wanted, lookup));
                }
            }
        } else if let Some(policy) = installation.policy(*kind) {
            filings.policy(resource, policy);
        }
        filings
    }

    /// Puts these in place of `old`. A bucket whose content ends up the same dirties nobody.
    pub fn replace(self, old: Self, engine: &mut Engine) {
        refile(engine, old.buckets, self.buckets);
        refile(engine, old.entries, self.entries);
        refile(engine, old.offers, self.offers);
        recount(engine, old.selectors, self.selectors);
        recount(engine, old.names, self.names);
        recount(engine, old.subsets, self.subsets);
        recount(engine, old.lookups, self.lookups);
    }

    fn file(&mut self, bucket: Bucket, resource: &Arc<Resource>) {
        self.buckets.push((bucket, resource.key.name.clone(), resource.clone()));
    }

    fn host(&mut self, address: &Str) {
        self.lookups.extend(Lookup::host(address).map(|lookup| (Wanted, lookup)));
    }

    fn dataplane(&mut self, resource: &Arc<Resource>, dataplane: &Dataplane) {
        let (mesh, networking) = (&resource.key.mesh, &dataplane.networking);
        self.host(&networking.address);
        self.host(&networking.advertised_address);
        for listener in &networking.listeners {
            self.host(&listener.address);
            if listener.r#type == ListenerType::ZoneEgress {
                self.file(Bucket::Egresses(mesh.clone()), resource);
            }
        }
        for (key, value) in dataplane.tag_sets().flat_map(Labels::iter) {
            self.file(Bucket::Tagged(mesh.clone(), (key.clone(), value.clone())), resource);
        }
        for inbound in &networking.inbound {
            self.host(&inbound.address);
            let service = inbound.tags.get(label::SERVICE);
            self.names.extend(service.map(|service| (Names::LocalServices(mesh.clone()), service.clone())));
        }
    }

    fn ingress(&mut self, name: &Str, ingress: &ZoneIngress, other: Option<&ZoneIngress>, local_zone: &Str) {
        self.host(&ingress.networking.address);
        let Some((address, port)) = crate::service::remote_gate(ingress, local_zone) else { return };
        self.host(address);
        let same_gate = other.filter(|other| (&other.zone, &other.networking) == (&ingress.zone, &ingress.networking));
        let changed = same_gate.map(|other| differing(&ingress.available_services, &other.available_services));
        let mut by_service: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for offered in ingress.available_services.iter().filter(|offered| offered.instances > 0) {
            let service = service_of(offered);
            if changed.as_ref().is_none_or(|changed| changed.contains(&service)) {
                by_service.entry(service).or_default().push((offered.tags.clone(), offered.instances));
            }
        }
        for ((mesh, service), instances) in by_service {
            self.names.push((Names::RemoteServices(mesh.clone()), service.clone()));
            let offer = Offer { zone: ingress.zone.clone(), address: address.clone(), port, instances };
            self.offers.push((Offers { mesh, service }, name.clone(), offer));
        }
    }

    fn policy(&mut self, resource: &Resource, kind: &PolicyKind) {
        let Some(policy) = kind.read(resource) else { return };
        let mesh = &resource.key.mesh;
        for tags in policy.subsets() {
            self.subsets.push((Subsets { mesh: mesh.clone(), service: tags.value(label::SERVICE) }, tags));
        }
        let selector = policy.selector;
        let written = policy.entries.into_iter().map(|entry| (entry.anchors(), entry));
        let implied = policy.implied.into_iter().map(|entry| (vec![Anchor::Implied], entry));
        for (position, (anchors, entry)) in written.chain(implied).enumerate() {
            let needing = selector.needs();
            self.selectors.push((Selectors { mesh: mesh.clone(), needing }, (entry.side(), selector.clone())));
            let entry = Arc::new(entry);
            for anchor in anchors {
                let bucket = Entries { mesh: mesh.clone(), selector: selector.clone(), anchor };
                self.entries.push((bucket, (resource.key.clone(), position), entry.clone()));
            }
        }
        self.names.push((Names::PolicyKinds(mesh.clone()), kind.kind.name.into()));
        self.names.extend(policy.source.caller_keys.iter().map(|key| (Names::CallerKeys(mesh.clone()), key.clone())));
    }
}

fn service_of(offered: &AvailableService) -> (Str, Str) {
    (offered.mesh.clone(), offered.tags.value(label::SERVICE))
}

/// The services that are named between the two lists' common start and their common end.
fn differing(mut one: &[AvailableService], mut other: &[AvailableService]) -> HashSet<(Str, Str), FixedState> {
    let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    (one, other) = (&one[start..], &other[start..]);
    let end = one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
    one[..one.len() - end].iter().chain(&other[..other.len() - end]).map(service_of).collect()
}

fn refile<I, Slot, Item>(engine: &mut Engine, old: Vec<(I, Slot, Item)>, new: Vec<(I, Slot, Item)>)
where
    I: Input<Value = BTreeMap<Slot, Item>>,
    Slot: Ord + Hash,
    Item: PartialEq,
{
    if !old.is_empty() {
        let kept: HashSet<_, FixedState> = new.iter().map(|(bucket, slot, _)| (bucket, slot)).collect();
        for (bucket, slot, _) in old.iter().filter(|(bucket, slot, _)| !kept.contains(&(bucket, slot))) {
            engine.update(bucket, |items| items.remove(slot).is_some());
        }
    }
    for (bucket, slot, item) in new {
        engine.update(&bucket, |items| {
            let changed = items.get(&slot) != Some(&item);
            items.insert(slot, item);
            changed
        });
    }
}

/// Adds before it removes, so that a member which stays is never seen to go.
fn recount<I: Input<Value = Counted<T>>, T: Ord>(engine: &mut Engine, old: Vec<(I, T)>, new: Vec<(I, T)>) {
    for (set, member) in new {
        engine.update(&set, |members| members.add(member));
    }
    for (set, member) in old {
        engine.update(&set, |members| members.remove(&member));
    }
}
