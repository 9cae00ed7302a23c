//! The rejections that stand, by the resource that they are about.
//!
//! They are kept in the insights of proxies and zones. So they reach global and every replica, and those of a proxy end
//! with its connection.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::sleep;
use ursa_model::{
    Key, Kind, Resource, Spec, Str, ZoneInsight,
    status::{Rejection, Subject},
};
use ursa_store::{Snapshot, Store};

use super::{MOST_REJECTIONS, roster::proxy_kinds};
use crate::proxies::insight;

const AT_MOST_EVERY: Duration = Duration::from_secs(1);

/// Cloning it is cheap.
#[derive(Clone)]
pub struct Standing(Arc<Shared>);

pub type Rejections = Arc<BTreeMap<Subject, Vec<Rejection>>>;

struct Shared {
    store: Store,
    /// Empty on global.
    here: Str,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    seen: BTreeMap<Kind, Snapshot>,
    /// Only those insights that have any.
    by_insight: BTreeMap<Key, Vec<Rejection>>,
    by_resource: Rejections,
}

impl Standing {
    pub fn new(store: Store, zone: Option<&Str>) -> Self {
        Self(Arc::new(Shared { store, here: zone.cloned().unwrap_or_default(), index: Mutex::default() }))
    }

    /// Those for which `resource` is at fault and, if it is a proxy, those that keep it on old configuration.
    pub fn on(&self, resource: &Resource) -> Vec<Rejection> {
        let blamed = self.refresh();
        if blamed.is_empty() {
            return Vec::new();
        }
        let mut all = blamed.get(&Subject::of(resource, &self.0.here)).cloned().unwrap_or_default();
        if proxy_kinds().iter().any(|(kind, _)| *kind == resource.key.kind) {
            let suffered = self.0.index.lock().by_insight.get(&insight::key_of(&resource.key)).cloned();
            suffered.into_iter().flatten().for_each(|rejection| rejection.join(&mut all, MOST_REJECTIONS));
        }
        all
    }

    pub fn all(&self) -> Rejections {
        self.refresh()
    }

    /// Keeps up with the store, so that no old insight is held and no reader has much to catch up on. Returns when the store closes.
    pub async fn run(self) {
        let mut snapshots = self.0.store.watch();
        while snapshots.changed().await.is_ok() {
            self.refresh();
            sleep(AT_MOST_EVERY).await;
        }
    }

    fn refresh(&self) -> Rejections {
        let Index { seen, by_insight, by_resource } = &mut *self.0.index.lock();
        let (now, mut is_changed) = (self.0.store.snapshot(), false);
        for kind in proxy_kinds().map(|(_, insights)| insights).into_iter().chain([ZoneInsight::kind()]) {
            if seen.get(&kind).is_some_and(|seen| seen.revision() == now.revision()) {
                continue;
            }
            for change in now.changes_of(kind, &seen.insert(kind, now.only(kind)).unwrap_or_default()) {
                let found = change.new.as_deref().map(listed_in).unwrap_or_default();
                is_changed |= by_insight.remove(change.key()).unwrap_or_default() != found;
                by_insight.extend((!found.is_empty()).then(|| (change.key().clone(), found)));
            }
        }
        if is_changed {
            let mut blamed = BTreeMap::<Subject, Vec<Rejection>>::new();
            for rejection in by_insight.values().flatten() {
                rejection.clone().join(blamed.entry(rejection.resource.clone()).or_default(), MOST_REJECTIONS);
            }
            *by_resource = Arc::new(blamed);
        }
        by_resource.clone()
    }
}

/// The rejections that stand in the insight of a proxy or a zone.
pub fn listed_in(insight: &Resource) -> Vec<Rejection> {
    let Some(of_zone) = insight.spec::<ZoneInsight>() else {
        let open = insight::subscriptions(insight).iter().filter(|subscription| subscription.is_open());
        return open.flat_map(|subscription| subscription.rejections.iter().cloned()).collect();
    };
    let zone = &insight.key.name;
    let downward = of_zone.unsynced_in_zone.iter().map(|unsynced| Rejection::of_sync(unsynced, zone, ""));
    downward.chain(of_zone.unsynced_on_global.iter().map(|unsynced| Rejection::of_sync(unsynced, "", zone))).collect()
}
