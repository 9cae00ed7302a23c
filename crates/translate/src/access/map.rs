//! The service map. Each zone charts its own callers and servers, and the charts are then joined.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use ursa_engine::View;
use ursa_model::{
    Key, Kri, MeshExternalService, Spec, Str,
    preview::{MapCall, MapRequest, MapService, NotPreviewed, Party, ServiceMap, Verdict},
};

use super::{
    Decision, Servers, Stances, Traffic, shown_name,
    traffic::{Server, Way, judge},
};
use crate::{Hashed, Installation, MeshSettings, Node, Proxy, Purpose, service::Target};

/// More than anyone can follow in a drawing. A mesh in which all may call all has millions.
const MOST_CALLS: usize = 300;

/// One zone's part of one mesh's map.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Chart {
    traffic: Traffic,
    services: Vec<MapService>,
    /// Calls by tag leave the zone through its egress.
    through_egress: bool,
}

impl Chart {
    pub fn of(view: &View<'_>, mesh: &Str, dataplanes: Vec<(Key, Node)>) -> Self {
        let zone = Installation::of(view).zone.clone();
        let query = |(key, node)| Proxy { key, node: Hashed::new(node), purpose: Purpose::Show };
        let proxies = Hashed::new(dataplanes.into_iter().map(query).collect::<Vec<_>>());
        let (served, mut stances) = (view.get(&Servers(mesh.clone())), (*view.get(&Stances(proxies))).clone());

        let mut members = BTreeMap::<(Str, bool), BTreeSet<Str>>::new();
        let mut offered = BTreeMap::<&Str, BTreeSet<&Str>>::new();
        for ((service, proxy, _), (name, ..)) in served.iter() {
            let is_external = is_external(service);
            members.entry((name.clone(), is_external)).or_default().insert(proxy.clone());
            if !is_external {
                offered.entry(proxy).or_default().insert(name);
            }
        }
        // A caller is drawn as a service that it stands behind, whatever its certificate calls it.
        for (key, stance) in &mut stances {
            let others = offered.get(&key.name).filter(|names| !names.contains(&stance.service));
            if let Some(name) = others.and_then(BTreeSet::first) {
                stance.service = Str::clone(name);
            }
            members.entry((stance.service.clone(), false)).or_default().insert(key.name.clone());
        }

        let mut traffic = Traffic::new(zone.clone());
        traffic.add_servers(mesh, &BTreeMap::new(), &served);
        let none = BTreeMap::new();
        traffic.add_callers(&none, &stances);
        let service = |((name, external), proxies): (_, BTreeSet<Str>)| MapService {
            zone: zone.clone(),
            name,
            proxies: proxies.len(),
            external,
        };
        let through_egress = MeshSettings::of(view, mesh).is_some_and(|mesh| mesh.through_egress);
        Self { traffic, services: members.into_iter().map(service).collect(), through_egress }
    }
}

fn is_external(service: &str) -> bool {
    service.parse::<Kri>().is_ok_and(|kri| kri.short == MeshExternalService::DESCRIPTOR.short)
}

/// Where one of a caller's ways leads.
struct Stop<'a> {
    way: &'a Way,
    to: Party,
    /// `None` in a zone that has no chart.
    server: Option<(&'a Traffic, &'a Server)>,
    egress: bool,
}

/// The distinct decisions between the proxies of two services. `None` is one that is not known.
#[derive(Default)]
struct Judged<'a> {
    decisions: Vec<Option<Decision<'a>>>,
    called: Str,
    egress: bool,
}

type ByService<'a> = HashMap<&'a Str, Vec<(&'a Traffic, &'a Server)>>;

pub fn service_map(request: &MapRequest, charts: &[Chart], not_mapped: Vec<NotPreviewed>) -> ServiceMap {
    let mut servers = ByService::new();
    for zone in charts.iter().map(|chart| &chart.traffic) {
        zone.servers.iter().for_each(|server| servers.entry(&server.service).or_default().push((zone, server)));
    }
    let fits = |wanted: &Str, one: &Str, other: &Str| wanted.is_empty() || wanted == one || wanted == other;
    let (mut calls, mut truncated) = (Vec::new(), false);
    'zones: for home in charts {
        let (mut stops, mut by_name) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
        home.traffic.callers.iter().for_each(|caller| by_name.entry(&caller.name).or_default().push(&caller.after));
        for (name, stances) in by_name {
            let from = Party { zone: home.traffic.zone.clone(), name: name.clone() };
            let mut judged = BTreeMap::<Party, Judged<'_>>::new();
            for (names, reach) in stances {
                // Callers share their reach, and all but the service that is asked about keep the same part of it.
                let stops = stops.entry((*reach, *name == request.service)).or_insert_with(|| {
                    let ways = home.traffic.reaches.get(*reach).into_iter().flatten();
                    let all = ways.flat_map(|way| stops_of(home, way, charts, &servers));
                    all.filter(|it| fits(&request.service, name, &it.to.name))
                        .filter(|it| fits(&request.zone, &from.zone, &it.to.zone))
                        .collect::<Vec<_>>()
                });
                for Stop { way, to, server, egress } in stops.iter().filter(|stop| stop.to != from) {
                    let decision = server.map(|(zone, server)| judge(zone, server, Some(server.guard), names, way));
                    if decision == Some(None) {
                        continue;
                    }
                    let entry = judged
                        .entry(to.clone())
                        .or_insert_with(|| Judged { called: way.called.clone(), ..Judged::default() });
                    entry.egress |= egress;
                    if !entry.decisions.contains(&decision.flatten()) {
                        entry.decisions.push(decision.flatten());
                    }
                }
            }
            let drawn = judged.into_iter().filter(|(_, it)| request.denied || it.verdict() != Verdict::Denied);
            calls.extend(drawn.map(|(to, judged)| judged.describe(from.clone(), to)));
            if calls.len() > MOST_CALLS {
                calls.truncate(MOST_CALLS);
                truncated = true;
                break 'zones;
            }
        }
    }

    let ends: BTreeSet<_> = calls.iter().flat_map(|it| [&it.from, &it.to]).map(|it| (&it.zone, &it.name)).collect();
    let is_shown =
        |it: &&MapService| request.zone.is_empty() || it.zone == request.zone || ends.contains(&(&it.zone, &it.name));
    let services = charts.iter().flat_map(|chart| &chart.services).filter(is_shown).cloned().collect();
    ServiceMap { services, calls, truncated, not_mapped }
}

fn stops_of<'a>(home: &Chart, way: &'a Way, charts: &[Chart], servers: &ByService<'a>) -> Vec<Stop<'a>> {
    let kri = way.service.parse::<Kri>().ok();
    let stop = |zone: &Str, name: Str, server| {
        let leaves_by_tag = home.through_egress && kri.is_none() && *zone != home.traffic.zone;
        Stop { way, to: Party { zone: zone.clone(), name }, server, egress: leaves_by_tag || is_external(&way.service) }
    };
    let known = servers.get(&way.service).into_iter().flatten();
    let known = known.map(|&(zone, server)| stop(&zone.zone, server.name.clone(), Some((zone, server))));
    // A port's KRI names its zone, though a multi-zone service's way lists the zones of all its parts.
    let is_there = |zone: &&Str| kri.as_ref().is_none_or(|kri| kri.zone.is_empty() || kri.zone == **zone);
    let uncharted = way.zones.iter().filter(is_there).filter(|zone| charts.iter().all(|it| it.traffic.zone != **zone));
    let name = || kri.clone().map_or_else(|| way.service.clone(), |kri| shown_name(&Target::port(kri)));
    known.chain(uncharted.map(|zone| stop(zone, name(), None))).collect()
}

impl Judged<'_> {
    fn verdict(&self) -> Verdict {
        let known = || self.decisions.iter().flatten();
        match (known().any(|it| it.allows()), known().any(|it| !it.allows())) {
            (true, true) => Verdict::Mixed,
            (true, false) => Verdict::Allowed,
            (false, true) => Verdict::Denied,
            (false, false) => Verdict::Unknown,
        }
    }

    fn describe(self, from: Party, to: Party) -> MapCall {
        let unknown = || format!("zone {} could not be asked", to.zone);
        let reasons = BTreeSet::from_iter(self.decisions.iter().map(|it| it.map_or_else(unknown, Decision::reason)));
        let policies = BTreeSet::from_iter(self.decisions.iter().flatten().filter_map(|it| it.policy()));
        MapCall {
            verdict: self.verdict(),
            called: self.called.clone(),
            egress: self.egress,
            ingress: from.zone != to.zone,
            policies: Vec::from_iter(policies),
            reason: Vec::from_iter(reasons).join("; "),
            from,
            to,
        }
    }
}
