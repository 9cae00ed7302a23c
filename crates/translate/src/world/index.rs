//! The indexes. Each bucket is one input of the engine, so a change dirties only the readers of its buckets.

use std::{collections::BTreeMap, sync::Arc};

use ursa_engine::{Input, View};
use ursa_model::{Key, Kind, Labels, Resource, Spec, Str, Typed, label};

use super::Lookup;
use crate::policy::{Entry, Selector, Side};

/// A set whose members each stay while any resource still names them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Counted<T>(BTreeMap<T, u32>);

impl<T> Default for Counted<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord> Counted<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.keys()
    }

    pub fn contains(&self, member: &T) -> bool {
        self.0.contains_key(member)
    }

    /// Returns whether the member is new.
    pub(super) fn add(&mut self, member: T) -> bool {
        let count = self.0.entry(member).or_default();
        *count += 1;
        *count == 1
    }

    /// Returns whether the member is gone.
    pub(super) fn remove(&mut self, member: &T) -> bool {
        let Some(count) = self.0.get_mut(member) else { return false };
        *count -= 1;
        *count == 0 && self.0.remove(member).is_some()
    }
}

/// Resources of one kind and mesh, by name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Bucket {
    One(Key),
    All(Kind, Str),
    Labelled(Kind, Str, (Str, Str)),
    /// Dataplanes with an inbound or a gateway that has the tag.
    Tagged(Str, (Str, Str)),
    /// Dataplanes with a zone egress listener.
    Egresses(Str),
}

impl Input for Bucket {
    type Value = BTreeMap<Str, Arc<Resource>>;
}

/// The policy entries of every kind that share a selector and an anchor.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Entries {
    pub mesh: Str,
    pub selector: Selector,
    pub anchor: Anchor,
}

impl Input for Entries {
    type Value = BTreeMap<(Key, usize), Arc<Entry>>;
}

/// Where an entry is filed: by something that all the traffic it can apply to has in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    Inbound,
    Proxy,
    /// As `Proxy`, for settings that the author wrote in another section.
    Implied,
    AnyDestination,
    Name(Str),
    Label((Str, Str)),
}

/// The selectors that can only match a proxy with this tag or label, or with `None` those that need none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Selectors {
    pub mesh: Str,
    pub needing: Option<(Str, Str)>,
}

impl Input for Selectors {
    type Value = Counted<(Side, Selector)>;
}

/// What other zones' ingresses offer of one `kuma.io/service`, by ingress.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Offers {
    pub mesh: Str,
    pub service: Str,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Offer {
    pub zone: Str,
    pub address: Str,
    pub port: u32,
    pub instances: Vec<(Labels, u32)>,
}

impl Input for Offers {
    type Value = BTreeMap<Str, Offer>;
}

/// Sets of names in a mesh.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Names {
    LocalServices(Str),
    RemoteServices(Str),
    PolicyKinds(Str),
    /// The callers' tags and labels on which some policy makes endpoints depend.
    CallerKeys(Str),
}

impl Input for Names {
    type Value = Counted<Str>;
}

/// The tag sets by which routes split one `kuma.io/service`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subsets {
    pub mesh: Str,
    pub service: Str,
}

impl Input for Subsets {
    type Value = Counted<Labels>;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Wanted;

impl Input for Wanted {
    type Value = Counted<Lookup>;
}

pub fn object<S: Spec>(view: &View<'_>, mesh: &str, name: &str) -> Option<Typed<S>> {
    Typed::new(view.read(&Bucket::One(Key::of::<S>(mesh, name))).values().next()?)
}

pub fn all<S: Spec>(view: &View<'_>, mesh: &str) -> Vec<Typed<S>> {
    view.read(&Bucket::All(S::kind(), mesh.into())).values().filter_map(Typed::new).collect()
}

/// The resources that have all of `labels`. Every resource counts as having its display name as a label.
pub fn labelled(view: &View<'_>, kind: Kind, mesh: &str, labels: &Labels) -> Vec<Arc<Resource>> {
    let bucket =
        rarest(labels).map_or(Bucket::All(kind, mesh.into()), |pair| Bucket::Labelled(kind, mesh.into(), pair));
    view.read(&bucket).values().filter(|resource| has_labels(resource, labels)).cloned().collect()
}

pub fn has_labels(resource: &Resource, labels: &Labels) -> bool {
    labels.iter().all(|(key, value)| match key.as_str() {
        label::DISPLAY_NAME => resource.display_name() == value,
        _ => resource.labels.has(key, value),
    })
}

/// The pair that the fewest resources are likely to share. It is a guess, since counting would mean reading every
/// candidate bucket, and a wrong one costs only time.
pub fn rarest(labels: &Labels) -> Option<(Str, Str)> {
    let commonness = |key: &str| match key {
        label::DISPLAY_NAME | label::SERVICE | label::WORKLOAD | "k8s.kuma.io/service-name" => 0,
        "app" | "app.kubernetes.io/name" => 1,
        _ if !key.contains("kuma.io/") => 2,
        label::NAMESPACE => 3,
        _ => 4,
    };
    let exact = labels.iter().filter(|(_, value)| *value != "*");
    exact.min_by_key(|(key, _)| commonness(key)).map(|(key, value)| (key.clone(), value.clone()))
}
