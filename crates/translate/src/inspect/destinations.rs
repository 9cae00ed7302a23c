//! Lists the destinations that a proxy's `to` entries single out.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;
use ursa_model::{Key, Labels, Str, TargetKind, label, mesh::MeshServicesMode};

use super::{Entries, Matched};
use crate::{
    MeshSettings,
    policy::{Applies, Entry, on_route},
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
        let policies = self.kinds().flat_map(|policy| {
            let resources = labelled(self.view, policy.kind, self.sender.mesh, &Labels::default());
            resources.iter().filter_map(|resource| policy.read(resource)).collect::<Vec<_>>()
        });
        let selecting = policies.filter(|policy| self.sender.selectors.contains(&policy.selector));
        let mut entries: Vec<Entry> = selecting.flat_map(|policy| policy.entries).collect();
        entries.sort_by(|a, b| a.precedence().cmp(&b.precedence()));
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
        let mut destinations = Vec::new();
        let mut add = |key: &Key, section: Str, entries: Entries, wider: &[Arc<Entry>]| {
            let own: Entries =
                entries.iter().filter(|it| !wider.iter().any(|other| Arc::ptr_eq(it, other))).cloned().collect();
            destinations.extend((!own.is_empty()).then(|| ResourceDestination {
                key: key.clone(),
                section,
                entries,
                own,
            }));
        };
        let mesh_wide = self.sender.to_whole_mesh();
        if self.resource(&self.mesh_key()).is_some() {
            add(&self.mesh_key(), Str::default(), mesh_wide.clone(), &[]);
        }
        for service in Service::all(self.view, self.sender.mesh) {
            let whole = self.sender.to_resource(&Addressable::new(service.kind, &service.resource));
            for port in service.ports() {
                add(
                    &service.resource.key,
                    port.section.clone(),
                    self.sender.to_resource(&service.addressable(&port)),
                    &whole,
                );
            }
            add(&service.resource.key, Str::default(), whole, &mesh_wide);
        }
        let route_kind = self.kinds().find(|policy| policy.kind.name == TargetKind::MeshHTTPRoute.to_string());
        for route in
            route_kind.iter().flat_map(|policy| labelled(self.view, policy.kind, self.sender.mesh, &Labels::default()))
        {
            add(
                &route.key,
                Str::default(),
                on_route(&mesh_wide, &self.sender.naming_route(&route.key), false),
                &mesh_wide,
            );
        }
        destinations.sort_by(|a, b| (&a.key.name, &a.key, &a.section).cmp(&(&b.key.name, &b.key, &b.section)));
        destinations
    }
}
