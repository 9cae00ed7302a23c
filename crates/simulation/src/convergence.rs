//! What must be true, with no restart, some time after the last fault.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use ursa_model::{
    Dataplane, DataplaneInsight, Mesh, MeshService, Resource, Spec, Str, ZoneInsight, label, mesh::MeshServicesMode,
};

use crate::{
    operator::{self, SERVICES},
    scenario::Fleet,
    site::{GLOBAL, Site},
    world::World,
};

/// Longer than a proxy stays registered, or its counters wait to be written.
const QUIET_FOR: Duration = Duration::from_secs(12);

pub fn check(world: &World, Fleet { sites, proxies }: &Fleet) -> Result<()> {
    sites.iter().try_for_each(|site| is_at_rest(site))?;
    let (global, zones) = (sites[0].database.resources(), &sites[1..]);
    let latest = |name: &str| world.model(|model| model.latest(name));
    for zone in zones {
        let (name, stored) = (zone.name, zone.database.resources());
        for (home, copies) in [(GLOBAL, &stored), (name, &global)] {
            for register in operator::registers_at(home) {
                let copy = copies.iter().find(|it| operator::register_of(it) == Some(&register));
                let (value, latest) = (copy.and_then(|copy| operator::value_of(copy)), latest(&register));
                ensure!(value == latest, "between global and {name}, {register} is {value:?} and not {latest:?}");
            }
        }
        ensure!(find::<ZoneInsight>(&global, name).is_some_and(ZoneInsight::is_online), "{name} shows as offline");
        let (own, copied) = (names::<Dataplane>(&stored, None), names::<Dataplane>(&global, Some(name)));
        ensure!(own == copied, "{name} has the Dataplanes {own:?}, and global thinks {copied:?}");

        if find::<Mesh>(&global, operator::MESH).is_some_and(|it| it.mesh_services_mode() != MeshServicesMode::Disabled)
        {
            for home in zones {
                let services = names::<MeshService>(&stored, Some(home.name));
                ensure!(services.len() == SERVICES.len() + 1, "of {}'s services, {name} has {services:?}", home.name);
            }
        }
    }
    for (zone, proxy) in proxies {
        let (name, values) = (&proxy.name, proxy.values.lock());
        for register in [GLOBAL, zone.name].into_iter().flat_map(operator::registers_at) {
            let (value, latest) = (values.get(&register), latest(&register));
            ensure!(value == Some(&latest), "{name} has {register} at {value:?} and not {latest:?}");
        }
        for (site, stored) in [(zone.name, &zone.database.resources()), (GLOBAL, &global)] {
            let insight = find::<DataplaneInsight>(stored, name).with_context(|| format!("{site} knows no {name}"))?;
            let open = insight.subscriptions.iter().filter(|subscription| subscription.is_open()).count();
            ensure!(open == 1, "{site} shows {name} with {open} connections");
        }
    }
    Ok(())
}

fn is_at_rest(Site { name, database, replicas, .. }: &Site) -> Result<()> {
    ensure!(database.idle_for() > QUIET_FOR, "{name} is still writing");
    for replica in replicas {
        let process = replica.process.lock().clone().filter(|process| process.router.is_some());
        let revision = process.with_context(|| format!("{} is not ready", replica.name))?.store.snapshot().revision();
        ensure!(revision == database.revision(), "{} is behind its database", replica.name);
    }
    let leaders = replicas.iter().filter(|replica| replica.leads()).count();
    ensure!(leaders == 1, "{name} has {leaders} leaders");
    Ok(())
}

pub fn find<'a, S: Spec>(stored: &'a [Arc<Resource>], name: &str) -> Option<&'a S> {
    stored.iter().filter(|it| it.display_name() == name).find_map(|it| it.spec())
}

fn names<'a, S: Spec>(stored: &'a [Arc<Resource>], zone: Option<&str>) -> BTreeSet<&'a Str> {
    let from_there = stored.iter().filter(|it| zone.is_none_or(|zone| it.labels.has(label::ZONE, zone)));
    from_there.filter(|it| it.key.kind.is::<S>()).map(|it| it.display_name()).collect()
}
