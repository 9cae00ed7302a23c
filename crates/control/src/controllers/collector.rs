//! Deletes proxies that have been offline for a long time. One that never connected is left alone.

use std::{collections::BTreeSet, time::Duration};

use ursa_model::{
    Dataplane, DataplaneInsight, Key, Kind, Resource, Spec, Timestamp, ZoneEgress, ZoneEgressInsight, ZoneIngress,
    ZoneIngressInsight, insight::is_online,
};
use ursa_store::{Commit, Expect, Snapshot};

use super::runner::Controller;

pub(super) const PACE: Duration = Duration::from_secs(1);

pub(super) struct Collector {
    /// Each kind of insight, with the kind of its proxy and how long that may be offline.
    kinds: [(Kind, Kind, Duration); 3],
    /// When each offline proxy is due, with its key and its insight's.
    due: BTreeSet<(Timestamp, Key, Key)>,
}

impl Collector {
    pub fn new(dataplane_age: Duration, zone_proxy_age: Duration) -> Self {
        let kinds = [
            (DataplaneInsight::kind(), Dataplane::kind(), dataplane_age),
            (ZoneIngressInsight::kind(), ZoneIngress::kind(), zone_proxy_age),
            (ZoneEgressInsight::kind(), ZoneEgress::kind(), zone_proxy_age),
        ];
        Self { kinds, due: BTreeSet::new() }
    }
}

impl Controller for Collector {
    const NAME: &str = "offline proxies";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        for (insight_kind, proxy_kind, age) in self.kinds {
            for change in now.changes_of(insight_kind, before) {
                let entry = |insight: &Resource| {
                    let proxy = Key { kind: proxy_kind, ..insight.key.clone() };
                    Some((offline_since(insight)?.checked_add(age).ok()?, proxy, insight.key.clone()))
                };
                if let Some(old) = change.old.as_deref().and_then(entry) {
                    self.due.remove(&old);
                }
                self.due.extend(change.new.as_deref().and_then(entry));
            }
        }
        let mut commit = Commit::new();
        for (_, proxy, insight) in self.due.iter().take_while(|(due, ..)| *due <= time) {
            commit.delete(proxy.clone()).delete_if(insight.clone(), Expect::still(now.get(insight)));
        }
        commit
    }

    fn next_deadline(&self) -> Option<Timestamp> {
        self.due.first().map(|(due, ..)| *due)
    }
}

fn offline_since(insight: &Resource) -> Option<Timestamp> {
    let subscriptions = (insight.spec::<DataplaneInsight>().map(|it| &it.subscriptions))
        .or(insight.spec::<ZoneIngressInsight>().map(|it| &it.subscriptions))
        .or(insight.spec::<ZoneEgressInsight>().map(|it| &it.subscriptions))?;
    subscriptions.iter().filter_map(|it| it.disconnect_time).max().filter(|_| !is_online(subscriptions))
}
