//! What the store is to hold, and what that would undo.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use ursa_kds::hashed_name;
use ursa_model::{
    Config, Dataplane, DataplaneInsight, Key, Kind, Mesh, MeshInsight, Resource, ServiceInsight, Spec, Zone,
    ZoneEgress, ZoneEgressInsight, ZoneIngress, ZoneIngressInsight, ZoneInsight, history::IMPORTER, label,
    mesh::MeshServicesMode,
};
use ursa_store::{Change, Commit, Expect, Snapshot};

/// Refuses one control plane's resources for another. `zone` is `None` on global.
pub(super) fn check_origin(resources: &[Resource], zone: Option<&str>) -> Result<()> {
    let of_zones: Vec<&Resource> =
        resources.iter().filter(|it| it.key.kind.flow.up && it.labels.has(label::ORIGIN, label::ORIGIN_ZONE)).collect();
    let is_copy = |it: &&Resource| {
        let [home, namespace] = [label::ZONE, label::NAMESPACE].map(|key| it.labels.value(key));
        it.key.name.starts_with(hashed_name(&it.key.mesh, it.display_name(), &home, &namespace).as_str())
    };
    let Some(zone) = zone else {
        let is_global = of_zones.is_empty() || of_zones.iter().any(is_copy);
        ensure!(is_global, "this Kuma is a zone, and the settings are global's; nothing was written");
        return Ok(());
    };
    ensure!(!of_zones.iter().any(is_copy), "this Kuma is global; set URSA_MODE=global. Nothing was written");
    let homes: BTreeSet<_> = of_zones.iter().filter_map(|it| it.labels.get(label::ZONE)).collect();
    if let Some(other) = homes.first().filter(|_| !homes.iter().any(|home| *home == zone)) {
        anyhow::bail!("this Kuma is zone {other:?}, not {zone:?}; set URSA_MULTIZONE_ZONE_NAME. Nothing was written");
    }
    Ok(())
}

/// Whether any proxy may be reaching a `kuma.io/service` by its virtual address.
pub(super) fn uses_tag_addresses(resources: &[Resource]) -> bool {
    let has_tags = |mesh: &Mesh| mesh.mesh_services_mode() != MeshServicesMode::Exclusive;
    let meshes: BTreeSet<_> =
        resources.iter().filter(|it| it.spec().is_some_and(has_tags)).map(|it| &it.key.name).collect();
    let mut dataplanes =
        resources.iter().filter(|it| meshes.contains(&it.key.mesh)).filter_map(Resource::spec::<Dataplane>);
    dataplanes.any(|it| it.networking.transparent_proxying.is_some())
}

/// The resources that are kept, each with the owner that Ursa would have given it.
pub(super) fn with_owners(mut resources: Vec<Resource>, zone: Option<&str>) -> Vec<Resource> {
    resources.retain(|it| is_imported(&it.key));
    let keys: BTreeSet<Key> = resources.iter().map(|it| it.key.clone()).collect();
    let owned = |resource: Resource| {
        let Resource { key, labels, .. } = &resource;
        let owner = match (zone, labels.value(label::ORIGIN).as_str(), proxy_of(key.kind)) {
            (None, label::ORIGIN_ZONE, _) if key.kind.flow.up => Some(Key::global::<Zone>(labels.value(label::ZONE))),
            (Some(_), label::ORIGIN_GLOBAL, _) => None,
            (_, _, Some(kind)) => Some(Key { kind, ..key.clone() }),
            _ => Some(Key::global::<Mesh>(key.mesh.clone())),
        };
        let owner = owner.filter(|owner| keys.contains(owner));
        // An insight may be listed just after its proxy has gone.
        (owner.is_some() || proxy_of(key.kind).is_none()).then_some(Resource { owner, ..resource })
    };
    resources.into_iter().filter_map(owned).collect()
}

/// The commit after which the store has just `resources`, beside what Ursa keeps for itself.
pub(super) fn mirror(resources: &[Resource], now: &Snapshot) -> Commit {
    let (mut commit, wanted) = (Commit::new(), BTreeSet::from_iter(resources.iter().map(|it| &it.key)));
    for resource in resources {
        commit.put_if(resource.clone(), Expect::still(now.get(&resource.key)));
    }
    for stale in now.iter().filter(|it| is_imported(&it.key) && !wanted.contains(&it.key)) {
        commit.delete_if(stale.key.clone(), Expect::Version(stale.version));
    }
    commit.keeping_creation_times().by(IMPORTER).into()
}

/// What `changes` would take from a store that is more than the result of an earlier import from the same Kuma.
pub(super) fn undone<'a>(now: &Snapshot, changes: &'a [Change]) -> Vec<&'a Key> {
    let replaced = || changes.iter().filter(|change| change.old.is_some()).map(Change::key);
    let is_another_mesh = replaced().any(|key| *key == Key::global::<Config>(Config::CLUSTER_ID));
    let is_untouched = now.last_authored().is_some_and(|it| it.author == IMPORTER && it.revision == now.revision());
    replaced().filter(|key| (is_another_mesh || !is_untouched) && !key.kind.read_only).collect()
}

fn is_imported(key: &Key) -> bool {
    let is_shared = key.name == Config::CLUSTER_ID || Config::mesh_of_kumas_addresses(&key.name).is_some();
    let is_derived = [MeshInsight::kind(), ServiceInsight::kind(), ZoneInsight::kind()].contains(&key.kind);
    !is_derived && (!key.kind.internal || key.kind.is::<Config>() && is_shared)
}

fn proxy_of(insight: Kind) -> Option<Kind> {
    let pairs = [
        (DataplaneInsight::kind(), Dataplane::kind()),
        (ZoneIngressInsight::kind(), ZoneIngress::kind()),
        (ZoneEgressInsight::kind(), ZoneEgress::kind()),
    ];
    pairs.into_iter().find(|(kind, _)| *kind == insight).map(|(_, proxy)| proxy)
}
