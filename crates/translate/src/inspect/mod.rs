//! Says what applies to a proxy, and why.
//!
//! The resources are filed in a world of their own and read with translation's own matching, ordering and merging. So
//! the answers cannot differ from what Envoy is sent, global can give them too, and a question delays no change.

mod config;
mod destinations;
mod layout;
mod older;
mod ports;
mod rules;
mod selection;
mod shapes;
mod subsets;

use std::sync::Arc;

pub use config::config_json;
pub use selection::{InForce, policies_selecting, selected_by};
use serde::Serialize;
use serde_json::Value;
use shapes::Section;
use ursa_engine::View;
use ursa_model::{
    Dataplane, Key, Kind, Labels, Mesh, MeshIdentity, Resource, ServiceAddress, ServiceVip, Spec, Str, Typed,
};

use crate::{
    Installation, World,
    policy::{Entry, PolicyKind, Selector, Sender, Source, gather, matching_selectors, merge},
    service::service_kinds,
    world::index::{Anchor, Bucket},
};

/// One of the rules by which a kind of policy routes, as inspection shows it.
pub struct RouteRule {
    /// The policy with the last word on it.
    pub source: Arc<Source>,
    /// The requests that it is for, with their hash. `None` for all traffic.
    pub matches: Option<(String, Value)>,
    pub default: Value,
}

/// One Dataplane, with the policies that select it.
pub struct Inspector {
    world: World,
    dataplane: Typed<Dataplane>,
    outbound: Vec<Selector>,
    inbounds: Vec<(Section, Vec<Selector>)>,
}

impl Inspector {
    /// The kinds of which it needs a mesh's resources, beside the Mesh.
    pub fn kinds(installation: &Installation) -> impl Iterator<Item = Kind> {
        let services = service_kinds().map(|(_, kind)| kind);
        let policies = installation.policies.iter().map(|policy| policy.kind);
        policies.chain(services).chain([MeshIdentity::kind(), ServiceAddress::kind(), ServiceVip::kind()])
    }

    pub fn new<'a>(
        installation: Installation,
        dataplane: Typed<Dataplane>,
        resources: impl IntoIterator<Item = &'a Arc<Resource>>,
    ) -> Self {
        let mut world = World::new(installation);
        resources.into_iter().for_each(|resource| world.apply(None, Some(resource)));
        let [inbound, outbound] = world.engine.inspect(|view| matching_selectors(view, &dataplane, false));
        let for_port = |port: Section| {
            let selectors = inbound.iter().filter(|each| each.selects_port(&port.name, port.port, &port.tags));
            let selectors = selectors.cloned().collect();
            (port, selectors)
        };
        let inbounds = Section::all(&dataplane).into_iter().map(for_port).collect();
        Self { world, dataplane, outbound, inbounds }
    }

    /// Takes the policies with these selectors, and no others, to be for the proxy and all its ports.
    #[must_use]
    pub fn supposing(mut self, mut selectors: Vec<Selector>) -> Self {
        selectors.sort();
        selectors.dedup();
        self.inbounds.iter_mut().for_each(|(_, own)| own.clone_from(&selectors));
        Self { outbound: selectors, ..self }
    }

    fn read<T>(&mut self, read: impl FnOnce(&Matched<'_>) -> T) -> T {
        let Self { world, dataplane, outbound, inbounds } = self;
        world.engine.inspect(|view| {
            let sender = Sender { view, mesh: &dataplane.key().mesh, selectors: outbound };
            read(&Matched { view, dataplane, sender, inbounds, installation: Installation::of(view) })
        })
    }
}

struct Matched<'a> {
    view: &'a View<'a>,
    dataplane: &'a Typed<Dataplane>,
    sender: Sender<'a>,
    inbounds: &'a [(Section, Vec<Selector>)],
    installation: Arc<Installation>,
}

/// Entries of any kinds, lowest precedence first.
type Entries = Vec<Arc<Entry>>;

impl Matched<'_> {
    fn kinds(&self) -> impl Iterator<Item = &PolicyKind> {
        self.installation.policies.iter()
    }

    fn proxy_wide(&self) -> Entries {
        gather(self.view, self.sender.mesh, self.sender.selectors, &[Anchor::Proxy])
    }

    fn received(&self) -> impl Iterator<Item = (&Section, Entries)> {
        let entries = |selectors| gather(self.view, self.sender.mesh, selectors, &[Anchor::Inbound]);
        self.inbounds.iter().map(move |(section, selectors)| (section, entries(selectors)))
    }

    fn resource(&self, key: &Key) -> Option<Arc<Resource>> {
        self.view.read(&Bucket::One(key.clone())).values().next().cloned()
    }

    fn named(&self, key: &Key) -> Named {
        let labels = self.resource(key).map(|resource| resource.labels.clone()).unwrap_or_default();
        Named::new(key, labels)
    }

    fn mesh_key(&self) -> Key {
        Key::global::<Mesh>(self.sender.mesh.clone())
    }
}

/// A resource, without its content.
#[derive(Serialize)]
pub struct Named {
    r#type: &'static str,
    mesh: Str,
    name: Str,
    labels: Labels,
}

impl Named {
    fn new(key: &Key, labels: Labels) -> Self {
        Self { r#type: key.kind.name, mesh: key.mesh.clone(), name: key.name.clone(), labels }
    }
}

pub(crate) fn of_kind(policy: &PolicyKind, entries: &[Arc<Entry>]) -> Entries {
    entries.iter().filter(|entry| entry.source.key.kind == policy.kind).cloned().collect()
}

/// Their policies, each once, in the order that they were merged.
fn sources(entries: &[Arc<Entry>]) -> impl Iterator<Item = &Source> {
    let mut seen = std::collections::BTreeSet::new();
    entries.iter().map(|entry| &*entry.source).filter(move |source| seen.insert(&source.key))
}

/// What entries of one kind come to.
pub(crate) fn conf(policy: &PolicyKind, entries: &[Arc<Entry>]) -> Value {
    let Some(rules) = (policy.route_rules)(entries) else {
        let confs: Vec<Value> = entries.iter().filter_map(|entry| entry.conf.to_value().ok()).collect();
        return merge(&confs).unwrap_or_default();
    };
    let show = |RouteRule { matches, default, .. }: &RouteRule| match matches {
        Some((_, matches)) => serde_json::json!({"matches": matches, "default": default}),
        None => serde_json::json!({"default": default}),
    };
    match &rules[..] {
        [only] if only.matches.is_none() => show(only),
        _ => serde_json::json!({"rules": rules.iter().map(show).collect::<Value>()}),
    }
}
