//! Puts the replicas' reports together, with the insights to tell which replica speaks for each proxy.

use std::{collections::BTreeMap, sync::Arc};

use ursa_model::{
    Dataplane, DataplaneInsight, Key, Kind, Registry, Resource, Spec, Str, Timestamp, ZoneEgress, ZoneEgressInsight,
    ZoneIngress, ZoneIngressInsight,
    insight::Subscription,
    label,
    status::{Lag, Laggard, MOST_NAMED, State, Subject, ZoneStatus},
};
use ursa_store::Snapshot;

use super::{
    MOST_REJECTIONS,
    replica::{Report, key_of},
};
use crate::{driver::RETURNS_WITHIN, proxies::insight};

/// Each kind of proxy, with the kind of its insights.
pub fn proxy_kinds() -> [(Kind, Kind); 3] {
    [
        (Dataplane::kind(), DataplaneInsight::kind()),
        (ZoneIngress::kind(), ZoneIngressInsight::kind()),
        (ZoneEgress::kind(), ZoneEgressInsight::kind()),
    ]
}

/// `roster` must be from before the replicas were asked: only then does a report cover the connections in it.
/// A replica that gave none has `None`.
pub(super) fn judge(
    (zone, registry): (&Str, &Registry),
    roster: &Snapshot,
    reports: &BTreeMap<Str, Option<Report>>,
    time: Timestamp,
) -> ZoneStatus {
    let mut status = ZoneStatus { zone: zone.clone(), ..ZoneStatus::default() };
    let (mut behind, mut silent, mut is_stuck) = (BTreeMap::<Key, Lag>::new(), Vec::new(), false);
    for (instance, report) in reports {
        let Some(report) = report.as_ref().filter(|report| !report.is_late) else {
            silent.push(instance.as_str());
            continue;
        };
        for (key, lag) in report.behind.iter().filter_map(|(name, lag)| Some((key_of(registry, name)?, *lag))) {
            if lag != Lag::Disconnected {
                behind.insert(key, lag);
            } else if roster.contains(&key) && !has_moved(roster, &key, instance, reports) {
                behind.entry(key).or_insert(lag);
            }
        }
        report.rejections.iter().for_each(|it| it.clone().join(&mut status.rejections, MOST_REJECTIONS));
        status.behind_count += report.unnamed;
        is_stuck |= report.is_stuck;
    }

    for (proxy, subscriptions) in proxies(roster) {
        let is_accounted = |each: &Subscription| reports.contains_key(&each.control_plane_instance_id);
        if subscriptions.iter().any(|each| each.is_open() && is_accounted(each)) || behind.contains_key(&proxy.key) {
            continue;
        }
        let is_recent = |each: &Subscription| {
            each.disconnect_time
                .is_none_or(|left| left.duration_until(time).as_secs_f64() < RETURNS_WITHIN.as_secs_f64())
        };
        let latest = subscriptions.iter().max_by_key(|each| (each.is_open(), each.disconnect_time));
        // Only the replica that has gone knew whether the change concerns it.
        if latest.is_some_and(|latest| !is_accounted(latest) && is_recent(latest)) {
            behind.insert(proxy.key.clone(), Lag::Disconnected);
        } else {
            status.offline_count += 1;
            status.offline.extend((status.offline_count <= MOST_NAMED).then(|| Subject::of(proxy, zone)));
        }
    }

    status.behind_count += behind.len();
    let laggard = |(key, lag): (Key, Lag)| Some(Laggard { proxy: Subject::of(roster.get(&key)?, zone), lag });
    status.behind = behind.into_iter().filter_map(laggard).take(MOST_NAMED).collect();
    if !silent.is_empty() {
        status.reason = format!("waiting for replica {}", silent.join(", "));
    }
    status.state = match status.behind_count + silent.len() {
        _ if is_stuck => State::Rejected,
        0 => State::Live,
        _ => State::Pending,
    };
    status
}

/// Whether another replica has had the proxy since `instance` did, and so knows better.
fn has_moved(roster: &Snapshot, proxy: &Key, instance: &Str, reports: &BTreeMap<Str, Option<Report>>) -> bool {
    let subscriptions = roster.get(&insight::key_of(proxy)).map_or(&[][..], |stored| insight::subscriptions(stored));
    let latest = subscriptions.iter().max_by_key(|each| (each.is_open(), each.disconnect_time));
    latest.map(|it| &it.control_plane_instance_id).is_some_and(|other| other != instance && reports.contains_key(other))
}

/// The zone's own proxies, each with its connections. Both lists are in the same order, which spares a search for each.
fn proxies(roster: &Snapshot) -> impl Iterator<Item = (&Arc<Resource>, &[Subscription])> {
    fn place(resource: &Resource) -> (&Str, &Str) {
        (&resource.key.mesh, &resource.key.name)
    }
    proxy_kinds().into_iter().flat_map(move |(kind, insight_kind)| {
        let mut insights = roster.list(insight_kind).peekable();
        roster.list(kind).filter_map(move |proxy| {
            while insights.next_if(|insight| place(insight) < place(proxy)).is_some() {}
            match insights.next_if(|insight| place(insight) == place(proxy)) {
                Some(found) => Some((proxy, insight::subscriptions(found))),
                None => (!proxy.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL)).then_some((proxy, &[][..])),
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use ursa_model::core_kinds;

    use super::{super::replica::name_of, *};

    /// Each connection is a replica, and how many seconds ago it ended.
    fn verdict(connections: &[(&str, Option<i64>)], away_from_a: bool) -> (State, usize, usize) {
        let second = |second| Timestamp::from_second(second).ok();
        let subscription = |(instance, ended): &(&str, Option<i64>)| Subscription {
            control_plane_instance_id: (*instance).into(),
            connect_time: second(0),
            disconnect_time: ended.and_then(|ago| second(1000 - ago)),
            ..Subscription::default()
        };
        let insight =
            DataplaneInsight { subscriptions: connections.iter().map(subscription).collect(), ..Default::default() };
        let proxy = Resource::new("demo", "web", Dataplane::default());
        let behind = Vec::from_iter(away_from_a.then(|| (name_of(&proxy.key), Lag::Disconnected)));
        let reports =
            [("a".into(), Some(Report { behind, ..Report::default() })), ("b".into(), Some(Report::default()))];
        let roster = Snapshot::from_iter([proxy, Resource::new("demo", "web", insight)]);
        let status =
            judge((&"east".into(), &Registry::new(core_kinds())), &roster, &reports.into(), second(1000).unwrap());
        (status.state, status.behind.len(), status.offline.len())
    }

    #[test]
    fn a_proxy_that_has_just_left_is_waited_for_unless_a_replica_knows_better() {
        let (pending, live, offline) = ((State::Pending, 1, 0), (State::Live, 0, 0), (State::Live, 0, 1));
        assert_eq!(verdict(&[("a", Some(1))], true), pending);
        assert_eq!(verdict(&[("a", Some(1))], false), offline, "the change does not concern it");
        assert_eq!(verdict(&[("a", Some(1)), ("b", None)], true), live);
        assert_eq!(verdict(&[("a", Some(1)), ("new", None)], true), pending);
        assert_eq!(verdict(&[("dead", None)], false), pending);
        assert_eq!(verdict(&[("dead", Some(5))], false), pending);
        assert_eq!(verdict(&[("dead", Some(500))], false), offline);
        assert_eq!(verdict(&[], false), offline);
    }
}
