//! The calls that a change would deny or allow. A zone knows only its own callers and servers, so each describes
//! both, before and after, and the descriptions are then joined.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use ursa_engine::{Query, View};
use ursa_envoy::Hole;
use ursa_model::{
    Dataplane, Key, Kri, Labels, Str, TargetKind, label,
    preview::{CallChange, Party},
};

use super::{Credentials, Decision, Guard, Leg, certified_names, doors_to, shown_name};
use crate::{
    Hashed, MeshSettings, Proxy,
    service::{self, Destination, Service, Target},
    sidecar::{Describe, outbounds_of},
    world::index::Names,
};

/// One zone's distinct callers and servers. What they share is listed once, and referred to by position.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    pub(super) zone: Str,
    guards: Vec<Guard>,
    pub(super) reaches: Vec<Vec<Way>>,
    pub(super) servers: BTreeSet<Server>,
    pub(super) callers: BTreeSet<Caller>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Server {
    mesh: Str,
    /// See [`Way::service`].
    pub service: Str,
    pub name: Str,
    tags: Labels,
    guard_before: Option<usize>,
    pub guard: usize,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Caller {
    mesh: Str,
    pub name: Str,
    /// The names in its certificate, and its reach.
    before: Option<(Vec<Str>, usize)>,
    pub after: (Vec<Str>, usize),
}

/// A destination that a caller has a cluster for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Way {
    /// A `kuma.io/service`, or the KRI of a service's port by its number.
    pub service: Str,
    /// What the caller asks for: the same, or a multi-zone service that it is part of.
    #[serde(default)]
    pub called: Str,
    subset: Labels,
    pub zones: BTreeSet<Str>,
    server_name: Option<Str>,
}

/// The guard of each port that serves a destination of a mesh, by destination, proxy and port.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Servers(pub Str);

type Served = BTreeMap<(Str, Str, u32), (Str, Labels, Hashed<Guard>)>;

impl Query for Servers {
    type Output = Served;

    fn compute(&self, view: &View<'_>) -> Served {
        let Some(mesh) = MeshSettings::of(view, &self.0) else { return Served::new() };
        let tags = view.read(&Names::LocalServices(self.0.clone()));
        let mut targets: Vec<(Str, Target)> = tags.iter().map(|it| (it.clone(), Target::service(it.clone()))).collect();
        for service in Service::all(view, &self.0).iter().filter(|it| it.kind != TargetKind::MeshMultiZoneService) {
            let kri = service.resource.kri();
            let target = |section| Target::port(kri.with_section(section));
            targets.extend(service.ports().into_iter().map(|it| (port_name(&kri, it.number), target(it.section))));
        }
        let mut served = Served::new();
        for (service, target) in targets {
            let Some(destination) = Destination::of(view, &self.0, &target) else { continue };
            for door in doors_to(view, &mesh, &destination) {
                served.insert((service.clone(), door.proxy, door.port), (shown_name(&target), door.tags, door.guard));
            }
        }
        served
    }
}

fn port_name(service: &Kri, port: u32) -> Str {
    service.with_section(port.to_string()).to_string().into()
}

/// How each of some Dataplanes calls others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Stances(pub Hashed<Vec<Proxy>>);

#[derive(Clone, PartialEq)]
pub(crate) struct Stance {
    pub(super) service: Str,
    names: Vec<Str>,
    ways: Hashed<Vec<Way>>,
}

impl Query for Stances {
    type Output = BTreeMap<Key, Stance>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let stance = |proxy: &Proxy| {
            let subject = view.get(&Describe(proxy.clone()));
            let subject = subject.as_ref().as_ref()?;
            let ways = Ways(outbounds_of(view, subject).clusters.clone(), subject.place.clone());
            let has_service = subject.dataplane.services().next().is_some() || subject.scope.traits.has_workload;
            let service = if has_service { subject.caller.get(Hole::Service).into() } else { proxy.key.name.clone() };
            let stance = Stance { service, names: certified_names(subject), ways: (*view.get(&ways)).clone() };
            Some((proxy.key.clone(), stance))
        };
        self.0.iter().filter(|proxy| proxy.key.kind.is::<Dataplane>()).filter_map(stance).collect()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Ways(Hashed<Vec<service::Cluster>>, Labels);

impl Query for Ways {
    type Output = Hashed<Vec<Way>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let through = |cluster: &service::Cluster| {
            view.get(&WaysThrough(cluster.clone(), cluster.known_of(view, &self.1))).to_vec()
        };
        Hashed::new(self.0.iter().flat_map(through).collect())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct WaysThrough(service::Cluster, Labels);

impl Query for WaysThrough {
    type Output = Vec<Way>;

    fn compute(&self, view: &View<'_>) -> Vec<Way> {
        let Some(Leg { destination, server_name, endpoints }) = Leg::of(view, &self.0, &self.1) else {
            return Vec::new();
        };
        let zones: BTreeSet<Str> = endpoints.into_iter().map(|endpoint| endpoint.locality.zone).collect();
        let called: Str = match &destination.target {
            Target::Tags(tags) => tags.value(label::SERVICE),
            Target::Port(kri) => kri.to_string().into(),
        };
        let way = |service, subset| Way {
            service,
            called: called.clone(),
            subset,
            zones: zones.clone(),
            server_name: server_name.clone(),
        };
        match (&destination.target, &destination.resource) {
            (Target::Tags(tags), _) => vec![way(tags.value(label::SERVICE), tags.without(label::SERVICE))],
            (_, Some(port)) if port.kind == TargetKind::MeshMultiZoneService => {
                let parts = Service::find(view, &port.kri).map(|service| service.parts(view)).unwrap_or_default();
                parts.iter().map(|part| way(port_name(&part.resource.kri(), port.port), Labels::default())).collect()
            }
            (_, port) => port.iter().map(|port| way(port_name(&port.kri, port.port), Labels::default())).collect(),
        }
    }
}

impl Traffic {
    pub(crate) fn new(zone: Str) -> Self {
        Self { zone, ..Self::default() }
    }

    pub(crate) fn add_servers(&mut self, mesh: &Str, before: &Served, after: &Served) {
        let mut positions = HashMap::new();
        for (place, (name, tags, guard)) in after {
            let mut position = |guard| intern(&mut self.guards, &mut positions, guard);
            let (guard_before, guard) = (before.get(place).map(|(.., guard)| position(guard)), position(guard));
            let (mesh, service, name, tags) = (mesh.clone(), place.0.clone(), name.clone(), tags.clone());
            self.servers.insert(Server { mesh, service, name, tags, guard_before, guard });
        }
    }

    pub(crate) fn add_callers<'a>(&mut self, before: &'a BTreeMap<Key, Stance>, after: &'a BTreeMap<Key, Stance>) {
        let mut positions = HashMap::new();
        for (key, stance) in after {
            let mut brief = |it: &'a Stance| (it.names.clone(), intern(&mut self.reaches, &mut positions, &it.ways));
            let (before, after) = (before.get(key).map(&mut brief), brief(stance));
            self.callers.insert(Caller { mesh: key.mesh.clone(), name: stance.service.clone(), before, after });
        }
    }
}

fn intern<T: Clone + Eq>(list: &mut Vec<T>, positions: &mut HashMap<Hashed<T>, usize>, value: &Hashed<T>) -> usize {
    *positions.entry(value.clone()).or_insert_with(|| {
        list.push((**value).clone());
        list.len() - 1
    })
}

/// A zone and a service.
type End<'a> = (&'a Str, &'a Str);

/// The calls that would turn from allowed to denied or back, and those that would be new and denied.
pub fn changed_calls(zones: &[Traffic]) -> Vec<CallChange> {
    let mut servers: HashMap<(&Str, &Str), Vec<(&Traffic, &Server)>> = HashMap::new();
    for zone in zones {
        zone.servers.iter().for_each(|it| servers.entry((&it.mesh, &it.service)).or_default().push((zone, it)));
    }
    let mut turned: HashMap<(&Str, Decision<'_>, End<'_>), BTreeSet<End<'_>>> = HashMap::new();
    for home in zones {
        let mut earlier = HashMap::new();
        for caller in &home.callers {
            let ways = |reach: usize| home.reaches.get(reach).into_iter().flatten();
            let before = caller.before.as_ref().map(|(names, reach)| {
                let by_service =
                    || ways(*reach).map(|way| ((&way.service, &way.subset), way)).collect::<HashMap<_, _>>();
                (names, &*earlier.entry(*reach).or_insert_with(by_service))
            });
            let is_same = caller.before.as_ref() == Some(&caller.after);
            for way in ways(caller.after.1) {
                for &(zone, server) in servers.get(&(&caller.mesh, &way.service)).into_iter().flatten() {
                    if is_same && server.guard_before == Some(server.guard) {
                        continue;
                    }
                    let Some(now) = judge(zone, server, Some(server.guard), &caller.after.0, way) else { continue };
                    let was = before.and_then(|(names, ways)| {
                        judge(zone, server, server.guard_before, names, ways.get(&(&way.service, &way.subset))?)
                    });
                    if now.allows() != was.is_none_or(Decision::allows) {
                        let callers = turned.entry((&caller.mesh, now, (&zone.zone, &server.name))).or_default();
                        callers.insert((&home.zone, &caller.name));
                    }
                }
            }
        }
    }

    let mut alike: BTreeMap<_, BTreeSet<End<'_>>> = BTreeMap::new();
    for ((mesh, decision, to), from) in turned {
        alike.entry((decision.allows(), mesh, decision.policy(), decision.reason(), from)).or_default().insert(to);
    }
    let parties = |ends: BTreeSet<End<'_>>| {
        ends.into_iter().map(|(zone, name)| Party { zone: zone.clone(), name: name.clone() }).collect()
    };
    let mut changes = Vec::new();
    for ((allowed, mesh, policy, reason, from), to) in alike {
        changes.push(CallChange { mesh: mesh.clone(), allowed, from: parties(from), to: parties(to), policy, reason });
    }
    changes
}

/// `None` if the way does not lead to the server.
pub(super) fn judge<'a>(
    zone: &'a Traffic,
    server: &Server,
    guard: Option<usize>,
    names: &[Str],
    way: &Way,
) -> Option<Decision<'a>> {
    let leads_there = way.zones.contains(&zone.zone) && service::tags_match(&way.subset, &server.tags);
    let guard = zone.guards.get(guard?).filter(|_| leads_there)?;
    Some(guard.decide(Credentials { names, server_name: way.server_name.as_deref() }))
}
