//! Which `to` entries apply to the traffic that a proxy sends, and in which order. Each list is of every kind of
//! policy, lowest precedence first.

use std::sync::Arc;

use ursa_engine::View;
use ursa_model::{Key, Str, TargetKind};

use super::{Entry, Selector, gather};
use crate::{
    Scope,
    service::Addressable,
    world::index::{Anchor, Bucket},
};

/// Any proxy that policies with these selectors are for.
pub(crate) struct Sender<'a> {
    pub view: &'a View<'a>,
    pub mesh: &'a Str,
    pub selectors: &'a [Selector],
}

impl<'a> Sender<'a> {
    pub fn of(view: &'a View<'a>, scope: &'a Scope) -> Self {
        Self { view, mesh: &scope.mesh.name, selectors: &scope.selectors }
    }

    pub fn to_tag(&self, service: &Str) -> Vec<Arc<Entry>> {
        self.filed(&[Anchor::AnyDestination, Anchor::Name(service.clone())], |entry| entry.reaches_tag(service))
    }

    pub fn to_whole_mesh(&self) -> Vec<Arc<Entry>> {
        self.filed(&[Anchor::AnyDestination], Entry::is_for_whole_mesh)
    }

    pub fn to_resource(&self, resource: &Addressable) -> Vec<Arc<Entry>> {
        in_resource_order(self.naming(resource).into_iter().chain(self.to_whole_mesh()))
    }

    pub fn naming_route(&self, route: &Key) -> Vec<Arc<Entry>> {
        let routes = self.view.read(&Bucket::One(route.clone()));
        let route = routes.values().next().map(|route| Addressable::new(TargetKind::MeshHTTPRoute, route));
        route.map(|route| self.naming(&route)).unwrap_or_default()
    }

    fn naming(&self, resource: &Addressable) -> Vec<Arc<Entry>> {
        let labels = resource.labels.iter().map(|(key, value)| Anchor::Label((key.clone(), value.clone())));
        let anchors: Vec<_> = labels.chain([Anchor::Name(resource.kri.name.clone())]).collect();
        self.filed(&anchors, |entry| entry.names(resource))
    }

    fn filed(&self, anchors: &[Anchor], applies: impl Fn(&Entry) -> bool) -> Vec<Arc<Entry>> {
        gather(self.view, self.mesh, self.selectors, anchors).into_iter().filter(|entry| applies(entry)).collect()
    }
}

/// A route's `own` entries over its destination's. As in Kuma, a route to a service resource builds on the mesh-wide
/// entries alone.
pub(crate) fn on_route(destination: &[Arc<Entry>], own: &[Arc<Entry>], by_tag: bool) -> Vec<Arc<Entry>> {
    in_resource_order(destination.iter().filter(|entry| by_tag || entry.is_for_whole_mesh()).chain(own).cloned())
}

fn in_resource_order(entries: impl Iterator<Item = Arc<Entry>>) -> Vec<Arc<Entry>> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by(|a, b| a.resource_precedence().cmp(&b.resource_precedence()));
    entries
}
