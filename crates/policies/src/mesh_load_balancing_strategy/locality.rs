//! Sorts endpoints into localities, with their priorities and weights.

use std::collections::BTreeMap;

use ursa_model::{Labels, Str};
use ursa_translate::{
    plan::{Endpoint, EndpointsPlan},
    policy::Outbound,
};

use super::{AffinityTag, CrossZone, LocalityAwareness, ToZonesType, Topology, TopologyMode, topology};

const DEFAULT_THRESHOLD: f64 = 50.0;
/// Envoy adds up a priority's weights, each times 100, in 32 bits.
const HEAVIEST: u64 = 10_000_000;

/// Whether calls are split between localities by weight, which the cluster must be told.
pub(super) fn is_weighted(awareness: &LocalityAwareness) -> bool {
    !affinity_tags(awareness).is_empty()
        || topology_of(awareness).is_some_and(|each| each.mode == Some(TopologyMode::Balanced))
}

pub(super) fn arrange(cx: &Outbound<'_>, awareness: &LocalityAwareness, caller: &Labels, plan: &mut EndpointsPlan) {
    let zone = &cx.installation.zone;
    let (mut remote, mut local): (Vec<_>, Vec<_>) = plan.endpoints.drain(..).partition(|endpoint| endpoint.remote);
    let topology = topology_of(awareness);
    // A topology alone leaves failover as it is, where any other preference lists all the zones that may be used.
    let only_listed_zones =
        awareness.cross_zone.is_some() || awareness.local_zone.as_ref().is_some_and(|each| each.topology.is_none());

    if only_listed_zones || topology.is_some() {
        plan.overprovisioning_factor = Some(overprovisioning_factor(awareness.cross_zone.as_ref()));
        for endpoint in &mut local {
            (endpoint.locality.zone, endpoint.locality.weight) = (zone.clone(), 1);
        }
    }
    let local_priorities = match topology {
        Some(topology) => topology::arrange(cx, topology, caller, &mut local),
        None => {
            favour(affinity_tags(awareness), caller, &mut local);
            1
        }
    };

    remote.retain_mut(|endpoint| {
        let priority = if only_listed_zones {
            failover_rank(awareness.cross_zone.as_ref(), zone, &endpoint.locality.zone)
                .map(|rank| local_priorities + rank)
        } else {
            Some(if awareness.disabled == Some(true) { 0 } else { local_priorities })
        };
        priority.map(|priority| endpoint.locality.priority = priority).is_some()
    });
    if is_weighted(awareness) {
        weigh_by_instances(&mut remote);
    }
    plan.endpoints.extend(local.into_iter().chain(remote));
}

/// An endpoint's value of a tag, or else of its Dataplane's label.
pub(super) fn value_of<'a>(endpoint: &'a Endpoint, key: &str) -> Option<&'a Str> {
    endpoint.tags.get(key).or_else(|| endpoint.labels.get(key))
}

/// Gives each locality the weight of its endpoints together, so that calls spread as if there were no localities.
pub(super) fn weigh_by_instances<'a>(endpoints: impl IntoIterator<Item = &'a mut Endpoint>) {
    let mut localities: BTreeMap<_, Vec<&mut Endpoint>> = BTreeMap::new();
    for endpoint in endpoints {
        localities
            .entry((endpoint.locality.zone.clone(), endpoint.locality.sub_zone.clone()))
            .or_default()
            .push(endpoint);
    }
    for members in localities.values_mut() {
        let total = members.iter().map(|endpoint| u64::from(endpoint.weight.max(1))).sum::<u64>().min(HEAVIEST);
        members.iter_mut().for_each(|endpoint| endpoint.locality.weight = total as u32);
    }
}

fn affinity_tags(awareness: &LocalityAwareness) -> &[AffinityTag] {
    awareness.local_zone.as_ref().and_then(|zone| zone.affinity_tags.as_deref()).unwrap_or_default()
}

fn topology_of(awareness: &LocalityAwareness) -> Option<&Topology> {
    awareness.local_zone.as_ref()?.topology.as_ref().filter(|_| awareness.disabled != Some(true))
}

fn favour(tags: &[AffinityTag], caller: &Labels, local: &mut [Endpoint]) {
    let nine_tenths = |later_tags: usize| 10_u64.saturating_pow(later_tags.min(9) as u32).saturating_mul(9);
    let weights: Vec<u64> = tags
        .iter()
        .zip((0..tags.len()).rev())
        .map(|(tag, later)| tag.weight.map_or(nine_tenths(later), u64::from))
        .collect();
    let divisor = weights.iter().sum::<u64>().div_ceil(HEAVIEST).max(1);
    for endpoint in local {
        let shared = tags.iter().zip(&weights).find_map(|(tag, weight)| {
            let value = caller.get(&tag.key).filter(|own| value_of(endpoint, &tag.key) == Some(own))?;
            Some((format!("{}={value}", tag.key).into(), (weight / divisor).max(1) as u32))
        });
        if let Some(group) = shared {
            (endpoint.locality.sub_zone, endpoint.locality.weight) = group;
        }
    }
}

/// The position of the first rule that sends calls from one zone to another.
fn failover_rank(conf: Option<&CrossZone>, from: &Str, to: &Str) -> Option<u32> {
    let rules = (0..).zip(conf?.failover.iter().flatten());
    let own = rules.filter(|(_, rule)| rule.from.as_ref().is_none_or(|sources| sources.zones.contains(from)));
    own.take_while(|(_, rule)| rule.to.r#type != ToZonesType::None).find_map(|(rank, rule)| {
        let listed = rule.to.zones.as_ref().is_some_and(|zones| zones.contains(to));
        let sends = match rule.to.r#type {
            ToZonesType::Only => listed,
            ToZonesType::AnyExcept => !listed,
            ToZonesType::Any | ToZonesType::None => true,
        };
        sends.then_some(rank)
    })
}

/// Envoy takes a priority for fully healthy while its healthy share times this factor reaches 100%.
fn overprovisioning_factor(conf: Option<&CrossZone>) -> u32 {
    let threshold = conf.and_then(|conf| conf.failover_threshold.as_ref()?.percentage.as_ref()?.decimal());
    (10_000.0 / threshold.unwrap_or(DEFAULT_THRESHOLD).clamp(0.01, 100.0)).ceil() as u32
}
