//! Keeps a Workload for each `kuma.io/workload` label on the zone's Dataplanes, with their numbers.

use std::{collections::HashMap, time::Duration};

use ursa_model::{
    Dataplane, DataplaneInsight, Key, Mesh, Resource, Spec, Str, Timestamp, Workload, insight::is_online, label,
    syntax, workload::WorkloadProxies,
};
use ursa_store::{Commit, Snapshot};

use super::{
    generated_labels,
    runner::Controller,
    tally::Tally,
    unsettled::{Unsettled, Wanted, changed_proxies, is_local, with_status},
};

const MANAGER: &str = "workload-generator";
/// How long a Workload that was written by hand waits for its first Dataplane.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Workloads {
    zone: Str,
    /// Without it, Workloads are counted but neither made nor deleted.
    generate: bool,
    proxies: HashMap<Key, Tally<Proxy>>,
    unsettled: Unsettled,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Proxy {
    connected: bool,
    healthy: bool,
}

impl Workloads {
    pub fn new(zone: &Str, generate: bool) -> Self {
        Self { zone: zone.clone(), generate, proxies: HashMap::new(), unsettled: Unsettled::default() }
    }

    fn count(&mut self, workload: Key, old: Option<Proxy>, new: Option<Proxy>) {
        let proxies = self.proxies.entry(workload.clone()).or_default();
        proxies.replace(Vec::from_iter(old), Vec::from_iter(new));
        if proxies.is_empty() {
            self.proxies.remove(&workload);
        }
        self.unsettled.insert(workload);
    }
}

impl Controller for Workloads {
    const NAME: &str = "workloads";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        for key in changed_proxies(before, now) {
            let [old, new] = [before, now].map(|snapshot| facts(snapshot, &key));
            if old != new {
                old.into_iter().for_each(|(workload, proxy)| self.count(workload, Some(proxy), None));
                new.into_iter().for_each(|(workload, proxy)| self.count(workload, None, Some(proxy)));
            }
        }
        self.unsettled.extend(now.changes_of(Workload::kind(), before).map(|change| change.key().clone()));
        for change in now.changes_of(Mesh::kind(), before).filter(|change| change.old.is_none()) {
            self.unsettled.extend(self.proxies.keys().filter(|key| key.mesh == change.key().name).cloned());
        }

        self.unsettled.settle(now, time, |key, stored| {
            let (mesh, proxies) = (Key::global::<Mesh>(key.mesh.clone()), self.proxies.get(key));
            let workload = match (stored, proxies) {
                (Some(stored), _) if !is_local(stored) => return Wanted::AsItIs,
                (Some(stored), None) if self.generate => {
                    let due = stored.created.checked_add(PATIENCE).unwrap_or(time);
                    let waits = time < due && !stored.labels.has(label::MANAGED_BY, MANAGER);
                    return if waits { Wanted::AsItIsUntil(due) } else { Wanted::Nothing };
                }
                (Some(stored), _) => (**stored).clone(),
                (None, Some(_)) if self.generate && syntax::is_strict_dns_label(&key.name) && now.contains(&mesh) => {
                    let workload = Resource::new(key.mesh.clone(), key.name.clone(), Workload {});
                    workload.with_labels(generated_labels(key, &self.zone, MANAGER)).with_owner(mesh)
                }
                (None, _) => return Wanted::AsItIs,
            };
            let count = |holds: fn(&Proxy) -> bool| proxies.map_or(0, |proxies| proxies.count(holds));
            let (connected, healthy, total) = (count(|it| it.connected), count(|it| it.healthy), count(|_| true));
            with_status::<Workload>(workload, |it| it.dataplane_proxies = WorkloadProxies { connected, healthy, total })
                .into()
        })
    }

    fn next_deadline(&self) -> Option<Timestamp> {
        self.unsettled.next_deadline()
    }
}

fn facts(snapshot: &Snapshot, Key { mesh, name, .. }: &Key) -> Option<(Key, Proxy)> {
    let dataplane = snapshot.typed::<Dataplane>(mesh, name)?;
    let proxy = Proxy {
        connected: snapshot.typed::<DataplaneInsight>(mesh, name).is_some_and(|it| is_online(&it.subscriptions)),
        healthy: dataplane.networking.inbound.iter().any(|inbound| inbound.is_ready()),
    };
    let labels = dataplane.labels();
    let name = match (labels.get(label::WORKLOAD)?, labels.get(label::NAMESPACE)) {
        (name, Some(namespace)) if labels.has(label::ENV, "kubernetes") => format!("{name}.{namespace}").into(),
        (name, _) => name.clone(),
    };
    Some((Key::of::<Workload>(mesh.clone(), name), proxy))
}
