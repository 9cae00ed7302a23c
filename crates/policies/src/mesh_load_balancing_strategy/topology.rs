//! Routing by the localities within one zone.

use std::collections::BTreeMap;

use ursa_model::{Labels, Str};
use ursa_translate::{plan::Endpoint, policy::Outbound, service::Census};

use super::{
    Topology, TopologyMode,
    locality::{value_of, weigh_by_instances},
};

const DEFAULT_KEY: &str = "topology.kubernetes.io/zone";

type Counts = BTreeMap<Str, u32>;

pub(super) fn key(topology: &Topology) -> Str {
    topology.key.clone().unwrap_or(Str::new_static(DEFAULT_KEY))
}

/// Places the zone's own endpoints, and returns how many priorities they take.
pub(super) fn arrange(cx: &Outbound<'_>, topology: &Topology, caller: &Labels, local: &mut [Endpoint]) -> u32 {
    let key = key(topology);
    let mut endpoints = Counts::new();
    for endpoint in local.iter_mut() {
        endpoint.locality.sub_zone = value_of(endpoint, &key).cloned().unwrap_or_default();
        *endpoints.entry(endpoint.locality.sub_zone.clone()).or_default() += 1;
    }
    weigh_by_instances(local.iter_mut());
    let enough = u32::try_from(local.len()).unwrap_or(u32::MAX) >= topology.min_endpoints.unwrap_or(1);
    let Some(home) = caller.get(&key).filter(|_| enough) else { return 1 };

    let shares = match topology.mode.unwrap_or_default() {
        TopologyMode::Priority => {
            endpoints.get_key_value(home).map(|(home, count)| (home.clone(), *count)).into_iter().collect()
        }
        TopologyMode::Balanced => balance(home, &Census::of(cx.view, &cx.scope.mesh.name, caller, &key), &endpoints),
    };
    if shares.is_empty() {
        return 1;
    }
    for endpoint in local.iter_mut() {
        match shares.get(&endpoint.locality.sub_zone) {
            Some(share) => endpoint.locality.weight = *share,
            None => endpoint.locality.priority = 1,
        }
    }
    if shares.len() == endpoints.len() { 1 } else { 2 }
}

/// The whole percents of its calls that a caller in `home` sends to each locality that gets any.
///
/// Each locality first serves its own callers, up to its share of the endpoints. What is left over goes to the
/// localities with room to spare, in proportion to that room.
fn balance(home: &Str, callers: &Counts, endpoints: &Counts) -> Counts {
    // A caller that is not ready yet is in no count, but is calling all the same.
    let mut callers = callers.clone();
    callers.entry(home.clone()).or_insert(1);
    let total = |counts: &Counts| counts.values().map(|count| u128::from(*count)).sum::<u128>();
    let count = |counts: &Counts, locality: &Str| u128::from(counts.get(locality).copied().unwrap_or(0));
    // Both are shares, over a common denominator.
    let (all_callers, all_endpoints) = (total(&callers), total(endpoints));
    let demand = |locality: &Str| count(&callers, locality) * all_endpoints;
    let supply = |locality: &Str| count(endpoints, locality) * all_callers;

    let room = |locality: &Str| supply(locality).saturating_sub(demand(locality));
    let all_room = endpoints.keys().map(room).sum::<u128>().max(1);
    let kept = supply(home).min(demand(home));
    let exact =
        |locality: &Str| if locality == home { kept * all_room } else { (demand(home) - kept) * room(locality) };
    whole_percents(endpoints.keys().map(|locality| (locality.clone(), exact(locality))).collect())
}

/// Rounds by largest remainder, so that the percents add up to 100.
fn whole_percents(mut parts: Vec<(Str, u128)>) -> Counts {
    let whole: u128 = parts.iter().map(|(_, part)| part).sum();
    if whole == 0 {
        return Counts::new();
    }
    parts.sort_by_key(|(_, part)| std::cmp::Reverse(part * 100 % whole));
    let missing = 100 - parts.iter().map(|(_, part)| part * 100 / whole).sum::<u128>();
    let rounded = (0..)
        .zip(parts)
        .map(|(rank, (locality, part))| (locality, (part * 100 / whole + u128::from(rank < missing)) as u32));
    rounded.filter(|(_, percent)| *percent > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn balanced_shares_load_every_endpoint_equally() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let mut counts = || -> Counts {
                ["a", "b", "c", "d"]
                    .map(|name| (name.into(), random.u32(0..6)))
                    .into_iter()
                    .filter(|(_, count)| *count > 0)
                    .collect()
            };
            let (callers, endpoints) = (counts(), counts());
            if callers.is_empty() || endpoints.is_empty() {
                continue;
            }
            let mut received = Counts::new();
            for (home, count) in &callers {
                let shares = balance(home, &callers, &endpoints);
                assert_eq!(shares.values().sum::<u32>(), 100);
                shares.into_iter().for_each(|(to, percent)| *received.entry(to).or_default() += percent * count);
            }
            let [all_callers, all_endpoints] =
                [&callers, &endpoints].map(|counts| f64::from(counts.values().sum::<u32>()));
            for (locality, count) in &endpoints {
                let (got, fair) =
                    (f64::from(received[locality]) / all_callers, 100.0 * f64::from(*count) / all_endpoints);
                assert!((got - fair).abs() <= 1.0, "{locality} gets {got}%, not {fair}%: {callers:?} to {endpoints:?}");
            }
        }
    }

    #[test]
    fn a_locality_with_enough_endpoints_keeps_all_its_calls() {
        let counts = |a, b| Counts::from([("a".into(), a), ("b".into(), b)]);
        assert_eq!(balance(&"b".into(), &counts(1, 1), &counts(1, 3)), Counts::from([("b".into(), 100)]));
        assert_eq!(balance(&"a".into(), &counts(1, 1), &counts(1, 3)), counts(50, 50));
    }
}
