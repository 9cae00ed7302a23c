//! On global, shows the proxies of a zone that has gone silent as offline. Its next sync brings the truth back.

use std::{collections::BTreeMap, time::Duration};

use ursa_model::{
    DataplaneInsight, Key, Resource, Spec, Str, Timestamp, Zone, ZoneEgressInsight, ZoneIngressInsight, ZoneInsight,
    insight::{Subscription, is_online},
};
use ursa_store::{Commit, Expect, Snapshot};

use super::runner::Controller;
use crate::proxies::insight::subscriptions;

/// Longer than a zone waits between attempts, so that a restart of global rewrites nothing.
const GRACE: Duration = Duration::from_secs(7);

#[derive(Default)]
pub(super) struct SilentZones {
    due: BTreeMap<Str, Timestamp>,
}

impl Controller for SilentZones {
    const NAME: &str = "silent zones";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        for change in now.changes_of(ZoneInsight::kind(), before) {
            let zone = &change.key().name;
            let insight = change.new.as_ref().and_then(|new| new.spec::<ZoneInsight>());
            let is_unsettled = insight.is_some_and(|insight| !insight.is_online() && !insight.upload_id.is_empty());
            match time.checked_add(GRACE).ok().filter(|_| is_unsettled) {
                Some(due) => self.due.insert(zone.clone(), due),
                None => self.due.remove(zone),
            };
        }
        let mut commit = Commit::new();
        for (zone, _) in self.due.iter().filter(|(_, due)| **due <= time) {
            let Some(insight) = now.typed::<ZoneInsight>("", zone) else { continue };
            let left = insight.subscriptions.iter().filter_map(|it| it.disconnect_time).max().unwrap_or(time);
            let copies = now.owned_by(&Key::global::<Zone>(zone.clone())).filter_map(|key| now.get(key));
            for copy in copies.filter(|copy| is_online(subscriptions(copy))) {
                commit.put_if(closed(copy, left), Expect::Version(copy.version));
            }
            // This ends the zone's stream if it is in fact still there, so that it sends everything again.
            let stored = insight.resource();
            let spec = stored.spec.clone().edited(|insight: &mut ZoneInsight| {
                (insight.upload_id, insight.proxies_unknown) = (Str::default(), true);
            });
            commit.put_if(Resource { spec, ..Resource::clone(stored) }, Expect::Version(stored.version));
        }
        commit
    }

    fn next_deadline(&self) -> Option<Timestamp> {
        self.due.values().min().copied()
    }
}

fn closed(insight: &Resource, time: Timestamp) -> Resource {
    let close = |all: &mut [Subscription]| all.iter_mut().for_each(|it| _ = it.disconnect_time.get_or_insert(time));
    let spec = (insight.spec.clone())
        .edited(|it: &mut DataplaneInsight| close(&mut it.subscriptions))
        .edited(|it: &mut ZoneIngressInsight| close(&mut it.subscriptions))
        .edited(|it: &mut ZoneEgressInsight| close(&mut it.subscriptions));
    Resource { spec, ..insight.clone() }
}

#[cfg(test)]
mod tests {
    use ursa_model::zone::KdsSubscription;

    use super::*;

    #[test]
    fn only_the_proxies_of_a_zone_that_stays_away_go_offline() {
        let start = Timestamp::UNIX_EPOCH;
        let zone = |name: &str, disconnect_time| {
            let subscriptions =
                vec![KdsSubscription { connect_time: Some(start), disconnect_time, ..Default::default() }];
            Resource::new("", name, ZoneInsight { subscriptions, upload_id: "id".into(), ..Default::default() })
        };
        let proxy = |zone: &str| {
            let subscriptions = vec![Subscription { connect_time: Some(start), ..Default::default() }];
            Resource::new("m", zone, DataplaneInsight { subscriptions, ..Default::default() })
                .with_owner(Key::global::<Zone>(zone))
        };
        let everything = |name| [Resource::new("", name, Zone::default()), zone(name, Some(start)), proxy(name)];
        let first: Snapshot = ["back", "dead"].into_iter().flat_map(everything).collect();
        let mut controller = SilentZones::default();
        assert!(controller.plan(&Snapshot::default(), &first, start).is_empty());

        let second = first.preview(Commit::new().put(zone("back", None))).unwrap();
        let third = second.preview(controller.plan(&first, &second, start + GRACE)).unwrap();
        let online = third.all::<DataplaneInsight>().filter(|it| is_online(&it.subscriptions));
        assert_eq!(Vec::from_iter(online.map(|it| it.key().name.clone())), ["back"]);
        assert!(controller.plan(&second, &third, start + GRACE).is_empty());
        assert_eq!(controller.next_deadline(), None);
    }
}
