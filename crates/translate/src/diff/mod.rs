//! What a change would do to a zone's proxies: they are translated before and after it, in a world of their own.
//!
//! Proxies share layers of resources, so each distinct pair of layers is compared once.

mod edits;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use edits::Edits;
use serde::{Deserialize, Serialize};
use ursa_model::{
    Key, Str,
    preview::{Effect, Named, Party, ProxyGroup, Setback},
};

use crate::{
    Fault, Hashed, Installation, Node, Proxy, Purpose, Translation, World,
    access::{Servers, Stances, Traffic},
    world::index::Bucket,
};

/// Beyond these, a diff is more than anyone reads, and could be as large as every proxy's configuration together.
const MOST_DETAILED_GROUPS: usize = 100;
const MOST_CHANGES_IN_A_GROUP: usize = 50;

/// One zone's part of a preview.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ZoneDiff {
    pub groups: Vec<ProxyGroup>,
    pub setbacks: Vec<Setback>,
    pub traffic: Traffic,
}

/// `proxies` are those that exist before or after `change`.
pub fn compare(mut world: World, proxies: Vec<(Key, Node)>, change: impl FnOnce(&mut World)) -> ZoneDiff {
    let zone = world.engine.inspect(|view| Installation::of(view).zone.clone());
    let meshes: BTreeSet<Str> = proxies.iter().map(|(key, _)| key.mesh.clone()).collect();
    let query = |(key, node)| Proxy { key, node: Hashed::new(node), purpose: Purpose::Show };
    let proxies: Hashed<Vec<Proxy>> = Hashed::new(proxies.into_iter().map(query).collect());

    let engine = &mut world.engine;
    let configs: Vec<_> = proxies.iter().map(|proxy| engine.watch(proxy)).collect();
    let servers: Vec<_> = meshes.iter().map(|mesh| engine.watch(&Servers(mesh.clone()))).collect();
    let stances = engine.watch(&Stances(proxies.clone()));
    let read = |World { engine, .. }: &World| {
        let configs: Vec<_> = configs.iter().map(|watch| engine.value(watch)).collect();
        let servers: Vec<_> = servers.iter().map(|watch| engine.value(watch)).collect();
        (configs, servers, engine.value(&stances))
    };
    let (configs_before, servers_before, stances_before) = read(&world);
    change(&mut world);
    world.engine.settle();
    let (configs_after, servers_after, stances_after) = read(&world);

    let mut traffic = Traffic::new(zone.clone());
    traffic.add_callers(&stances_before, &stances_after);
    for (mesh, (before, after)) in meshes.iter().zip(servers_before.iter().zip(&servers_after)) {
        traffic.add_servers(mesh, before, after);
    }
    let sides = proxies.iter().zip(configs_before.iter().zip(&configs_after));
    let changed: Vec<Changed<'_>> = sides
        .filter(|(_, (before, after))| !Arc::ptr_eq(before, after))
        .map(|(proxy, (before, after))| (&proxy.key, &**before, &**after))
        .collect();
    ZoneDiff { groups: group(&zone, &changed), setbacks: setbacks(&mut world, &zone, &changed), traffic }
}

type Changed<'a> = (&'a Key, &'a Option<Translation>, &'a Option<Translation>);

fn group(zone: &Str, changed: &[Changed<'_>]) -> Vec<ProxyGroup> {
    let mut edits = Edits::default();
    let mut groups: BTreeMap<_, (Vec<Party>, BTreeSet<usize>)> = BTreeMap::new();
    for &(key, before, after) in changed {
        let result = Effect::between(before, after);
        let batches = before.as_ref().zip(after.as_ref()).map(|(old, new)| edits.between(old, new)).unwrap_or_default();
        let effect = edits.distinct(&batches);
        if result != Effect::Changed || !effect.is_empty() {
            let (proxies, all_batches) = groups.entry((&key.mesh, key.kind, result, effect)).or_default();
            proxies.push(Party { zone: zone.clone(), name: key.name.clone() });
            all_batches.extend(batches);
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (proxies, _))| Reverse(proxies.len()));
    let mut described = Vec::new();
    for ((mesh, kind, result, effect), (proxies, batches)) in groups {
        let is_detailed = described.len() < MOST_DETAILED_GROUPS;
        let changes = if is_detailed { edits.describe(&batches, MOST_CHANGES_IN_A_GROUP) } else { Vec::new() };
        let omitted = effect.len() - changes.len();
        described.push(ProxyGroup { kind: kind.name.into(), mesh: mesh.clone(), result, proxies, changes, omitted });
    }
    described
}

fn setbacks(world: &mut World, zone: &Str, changed: &[Changed<'_>]) -> Vec<Setback> {
    let mut new = BTreeSet::new();
    for &(_, before, after) in changed {
        let is_new = |fault: &&Fault| !before.as_ref().is_some_and(|before| before.faults.contains(fault));
        new.extend(after.iter().flat_map(|it| &it.faults).filter(is_new).map(|it| (&it.culprit, &it.message)));
    }
    world.engine.inspect(|view| {
        let setback = |(culprit, message): (&Key, &String)| {
            let unknown = || Named { kind: culprit.kind.name.into(), name: culprit.name.clone(), ..Named::default() };
            let resource =
                view.read(&Bucket::One(culprit.clone())).values().next().map_or_else(unknown, |it| Named::of(it));
            Setback { zone: zone.clone(), mesh: culprit.mesh.clone(), resource, message: message.clone() }
        };
        new.into_iter().map(setback).collect()
    })
}
