//! Whether a policy has a say anywhere. Proxies that match the same policies are looked at once.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use ursa_engine::View;
use ursa_model::{Dataplane, Key, Labels, Str, TargetKind, Typed, label, mesh::MeshServicesMode, preview::Named};

use crate::{
    Installation, MeshSettings,
    access::Permit,
    explain::attribute,
    inspect::{conf, of_kind},
    policy::{Applies, Entry, PolicyKind, Reading, Selector, Sender, gather, matching_selectors},
    service::{Addressable, Service, tags_of},
    sidecar::Door,
    world::{
        index::{Anchor, Names},
        labelled,
    },
};

#[derive(PartialEq)]
pub(super) enum Usage {
    InForce,
    NoProxy,
    NoPort,
    NoDestination,
    NoMtls,
    Overridden(BTreeSet<Named>),
}

pub(super) struct Audiences<'a> {
    view: &'a View<'a>,
    mesh: &'a Str,
    selected: HashSet<Selector>,
    /// The distinct lists of outbound selectors that each selector is in.
    senders: HashMap<Selector, Vec<Arc<[Selector]>>>,
    /// The distinct ports that each policy has entries for.
    doors: HashMap<&'a Key, Vec<&'a Door>>,
    tags: BTreeSet<Str>,
    ports: Vec<Addressable>,
    routes: Vec<(Key, Addressable)>,
}

impl<'a> Audiences<'a> {
    pub fn new(view: &'a View<'a>, mesh: &'a Str, dataplanes: &[Typed<Dataplane>], all_doors: &'a [Door]) -> Self {
        // A policy for the whole mesh is not at fault when the mesh has no proxy yet.
        let (mut selected, mut lists) = (HashSet::from_iter([Selector::default()]), BTreeSet::new());
        for [inbound, outbound] in dataplanes.iter().map(|dataplane| matching_selectors(view, dataplane, false)) {
            selected.extend(inbound.into_iter().chain(outbound.iter().cloned()));
            lists.insert(Arc::<[Selector]>::from(outbound));
        }
        let mut senders: HashMap<_, Vec<_>> = HashMap::new();
        for list in &lists {
            list.iter().for_each(|selector| senders.entry(selector.clone()).or_default().push(list.clone()));
        }
        let (mut doors, mut seen) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for door in all_doors.iter().filter(|door| seen.insert((Arc::as_ptr(&door.entries), door.guard.clone()))) {
            let policies: BTreeSet<&Key> = door.entries.iter().map(|entry| &entry.source.key).collect();
            policies.into_iter().for_each(|policy| doors.entry(policy).or_default().push(door));
        }

        let mut tags = BTreeSet::new();
        let is_exclusive = MeshSettings::of(view, mesh).is_some_and(|it| it.services == MeshServicesMode::Exclusive);
        for names in [Names::LocalServices(mesh.clone()), Names::RemoteServices(mesh.clone())] {
            tags.extend(view.read(&names).iter().filter(|_| !is_exclusive).cloned());
        }
        let outbounds = dataplanes.iter().flat_map(|dataplane| &dataplane.networking.outbound);
        tags.extend(outbounds.filter_map(|outbound| outbound.tags.get(label::SERVICE).cloned()));
        let services = Service::all(view, mesh);
        let ports = services.iter().flat_map(|it| it.ports().into_iter().map(move |port| it.addressable(&port)));
        let installation = Installation::of(view);
        let kinds = installation.policies.iter().filter(|it| it.kind.name == TargetKind::MeshHTTPRoute.to_string());
        let routes = kinds.flat_map(|policy| labelled(view, policy.kind, mesh, &Labels::default()));
        let routes = routes.map(|it| (it.key.clone(), Addressable::new(TargetKind::MeshHTTPRoute, &it))).collect();
        Self { view, mesh, selected, senders, doors, tags, ports: ports.collect(), routes }
    }

    pub fn usage(&self, policy: &PolicyKind, reading: &Reading) -> Usage {
        if !reading.entries.is_empty() && !self.selected.contains(&reading.selector) {
            return Usage::NoProxy;
        }
        if reading.entries.is_empty() || self.senders.is_empty() {
            return Usage::InForce;
        }
        let key = &reading.source.key;
        let doors = self.doors.get(key).map_or(&[][..], Vec::as_slice);
        if policy.guards && !doors.is_empty() {
            return of_permission(&reading.source.named(), doors);
        }
        let mut winners = BTreeSet::new();
        let mut has_a_say = |entries: Vec<Arc<Entry>>| {
            let entries = of_kind(policy, &entries);
            let Some(last) = entries.iter().rposition(|entry| entry.source.key == *key) else { return false };
            let has_a_say = last + 1 == entries.len() || contributes(policy, key, &entries);
            winners.extend(entries[last + 1..].iter().filter(|_| !has_a_say).map(|entry| entry.source.named()));
            has_a_say
        };
        let mut senders = self.senders.get(&reading.selector).into_iter().flatten();
        let outbound = senders.any(|selectors| {
            let sender = Sender { view: self.view, mesh: self.mesh, selectors };
            reading
                .entries
                .iter()
                .chain(&reading.implied)
                .any(|entry| self.situations(&sender, entry).any(&mut has_a_say))
        });
        let in_force = outbound
            || doors.iter().any(|door| {
                reading.entries.iter().any(|own| match &own.applies {
                    // The entries of other kinds add up, instead of being merged.
                    Applies::From(_) | Applies::Rule(_) if !policy.reads_from_as_rules() => true,
                    Applies::Rule(_) => {
                        has_a_say(door.entries.iter().filter(|it| it.applies == own.applies).cloned().collect())
                    }
                    _ => false,
                })
            });
        match in_force {
            true => Usage::InForce,
            false if !winners.is_empty() => Usage::Overridden(winners),
            false if reading.entries.iter().any(|it| matches!(it.applies, Applies::To(_))) => Usage::NoDestination,
            false => Usage::NoPort,
        }
    }

    /// For each place where an outbound entry applies, all the entries that do.
    fn situations<'b>(
        &'b self,
        sender: &'b Sender<'b>,
        entry: &'b Entry,
    ) -> Box<dyn Iterator<Item = Vec<Arc<Entry>>> + 'b> {
        let only = |entries| Box::new(std::iter::once(entries));
        let target = match &entry.applies {
            Applies::From(_) | Applies::Rule(_) => return Box::new(std::iter::empty()),
            Applies::Proxy => {
                return only(gather(self.view, self.mesh, sender.selectors, &[Anchor::Proxy, Anchor::Implied]));
            }
            Applies::To(_) if entry.is_for_whole_mesh() => return only(sender.to_whole_mesh()),
            Applies::To(target) => target,
        };
        let tag = tags_of(target).and_then(|tags| self.tags.get(tags.get(label::SERVICE)?));
        let ports = self.ports.iter().filter(|port| entry.names(port)).map(|port| sender.to_resource(port));
        let routes =
            self.routes.iter().filter(|(_, route)| entry.names(route)).map(|(key, _)| sender.naming_route(key));
        Box::new(tag.map(|tag| sender.to_tag(tag)).into_iter().chain(ports).chain(routes))
    }
}

/// Whether any of what `entries` come to is the policy's.
fn contributes(policy: &PolicyKind, key: &Key, entries: &[Arc<Entry>]) -> bool {
    let Some(rules) = (policy.route_rules)(entries) else {
        return attribute(entries).iter().any(|(.., entry)| entry.source.key == *key);
    };
    let others: Vec<_> = entries.iter().filter(|entry| entry.source.key != *key).cloned().collect();
    rules.iter().any(|rule| rule.source.key == *key) || conf(policy, entries) != conf(policy, &others)
}

fn of_permission(policy: &Named, doors: &[&Door]) -> Usage {
    let (mut winners, mut is_checked) = (BTreeSet::new(), false);
    for permits in doors.iter().filter_map(|door| door.guard.permits.as_ref()) {
        is_checked = true;
        let own: Vec<(usize, &Permit)> = permits.iter().enumerate().filter(|(_, it)| it.policy == *policy).collect();
        // `rules` anywhere on a port put all its `from` entries aside.
        winners.extend(permits.iter().filter(|_| own.is_empty()).map(|permit| permit.policy.clone()));
        for (position, permit) in own {
            let Some(earlier) = permits[..position].iter().find(|it| it.covers(permit)) else { return Usage::InForce };
            winners.extend(Some(earlier.policy.clone()).filter(|winner| winner != policy));
        }
    }
    if is_checked { Usage::Overridden(winners) } else { Usage::NoMtls }
}
