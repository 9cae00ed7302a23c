//! Lists the destinations that a proxy's `to` entries single out.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;
use ursa_model::{Key, Labels, Str, TargetKind, label, mesh::MeshServicesMode};

use super::{Entries, Matched};
use crate::{
    MeshSettings,
    policy::{Applies, Entry, PolicyKind, on_route},
    service::{Addressable, Service, tags_of},
    world::labelled,
};

/// A `kuma.io/service` that some entry names, or with an empty name any other.
pub(super) struct TagDestination {
    pub service: Str,
    pub entries: Entries,
    /// The hash of each HTTP rule, with the entries that name its route.
    pub routes: Vec<(String, Entries)>,
}

/// The mesh, a service, a port or a route.
pub(super) struct ResourceDestination {
    pub key: Key,
    pub section: Str,
    pub entries: Entries,
    /// The entries that are for it alone, and not for what it is part of.
    pub own: Entries,
}

impl Matched<'_> {
    /// Each with its route.
    pub(super) fn http_rules(&self, entries: &[Arc<Entry>]) -> Vec<(Key, (String, Value))> {
        let rules = self.kinds().filter_map(|policy| (policy.route_rules)(entries)).flatten();
        rules.filter_map(|rule| Some((rule.source.key.clone(), rule.matches?))).collect()
    }

    /// The named ones in the order of their first entries, and then the rest.
    pub(super) fn tag_destinations(&self) -> Vec<TagDestination> {
        if MeshSettings::of(self.view, self.sender.mesh)
            .is_some_and(|mesh| mesh.services == MeshServicesMode::Exclusive)
        {
            return Vec::new();
        }
        let entries_of = |policy: &PolicyKind| {
            let resources = labelled(self.view, policy.kind, self.sender.mesh, &Labels::default());
            let read = resources.iter().filter_map(|resource| policy.read(resource));
            let selecting = read.filter(|policy| self.sender.selectors.contains(&policy.selector));
            let mut entries: Vec<Entry> = selecting.flat_map(|policy| policy.entries).collect();
            entries.sort_by(|a, b| a.precedence().cmp(&b.precedence()));
            entries
        };
        let entries: Vec<Entry> = self.kinds().flat_map(entries_of).collect();
        let named = entries.iter().filter_map(|entry| match &entry.applies {
            Applies::To(target) => tags_of(target)?.get(label::SERVICE).filter(|name| !name.is_empty()).cloned(),
            _ => None,
        });
        let describe = |service: Str| {
            let entries = self.sender.to_tag(&service);
            let routes = self
                .http_rules(&entries)
                .into_iter()
                .map(|(route, (hash, _))| (hash, self.sender.naming_route(&route)));
            TagDestination { routes: routes.collect(), service, entries }
        };
        let mut seen = BTreeSet::new();
        named.filter(|service| seen.insert(service.clone())).chain([Str::default()]).map(describe).collect()
    }

    pub(super) fn resource_destinations(&self) -> Vec<ResourceDestination> {
        let mesh_wide = self.sender.to_whole_mesh();
        let mesh = self.resource(&self.mesh_key());
        let mut destinations = Vec::from_iter(mesh.and_then(|mesh| singled_out(&mesh.key, "", mesh_wide.clone(), &[])));
        for service in Service::all(self.view, self.sender.mesh) {
            let whole = self.sender.to_resource(&Addressable::new(service.kind, &service.resource));
            for port in service.ports() {
                let entries = self.sender.to_resource(&service.addressable(&port));
                destinations.extend(singled_out(&service.resource.key, &port.section, entries, &whole));
            }
            destinations.extend(singled_out(&service.resource.key, "", whole, &mesh_wide));
        }

        let in_use: BTreeSet<Key> =
            destinations.iter().flat_map(|each| self.http_rules(&each.entries)).map(|(route, _)| route).collect();
        let route_kinds = self.kinds().filter(|policy| policy.kind.name == TargetKind::MeshHTTPRoute.to_string());
        for route in
            route_kinds.flat_map(|policy| labelled(self.view, policy.kind, self.sender.mesh, &Labels::default()))
        {
            let mut own = self.sender.naming_route(&route.key);
            // A policy that names its route at the top level is shown with the tags, unless resources use the route too.
            own.retain(|entry| entry.source.route().is_none() || in_use.contains(&route.key));
            destinations.extend(singled_out(&route.key, "", on_route(&mesh_wide, &own, false), &mesh_wide));
        }
        destinations.sort_by(|a, b| (&a.key.name, &a.key, &a.section).cmp(&(&b.key.name, &b.key, &b.section)));
        destinations
    }
}

/// `None` if it has no entries but those of what it is part of.
fn singled_out(key: &Key, section: &str, entries: Entries, wider: &[Arc<Entry>]) -> Option<ResourceDestination> {
    let own: Entries = entries.iter().filter(|it| !wider.iter().any(|other| Arc::ptr_eq(it, other))).cloned().collect();
    (!own.is_empty()).then(|| ResourceDestination { key: key.clone(), section: section.into(), entries, own })
}
