use std::collections::{BTreeMap, BTreeSet};

use ursa_engine::{Query, View};
use ursa_model::{Dataplane, Labels, Str, label};

use crate::{
    service::Via,
    world::index::{Bucket, Offers, Subsets},
};

/// The tag by which routes nearly always split a service.
const VERSION: &str = "version";
/// A tag that differs for each instance must not cost a cluster for each.
const MOST_GROUPS: usize = 16;

/// The subsets of a `kuma.io/service` that a zone proxy has a way through for.
///
/// A new route reaches its callers and the zone proxies at the same time, so a way that only the route opens may come
/// a moment too late. The subsets that a route is likely to name next are therefore there already: the instances'
/// versions, and their other values of the tags that routes split by now. Any other subset has a [`Group`] to stand in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Variants {
    pub mesh: Str,
    pub service: Str,
    pub via: Via,
}

#[derive(PartialEq)]
pub(super) struct Ways {
    /// Each narrows the service.
    pub subsets: BTreeSet<Labels>,
    /// The best stand-in comes first.
    pub groups: Vec<Group>,
}

/// Instances with the same tags. They belong to every subset that names only some of those.
#[derive(PartialEq)]
pub(super) struct Group {
    pub tags: Labels,
    /// The service, or one of [`Ways::subsets`], that leads to them.
    pub way: Labels,
}

/// Each set of tags that an instance has, and whether any such instance is ready.
type Instances = BTreeMap<Labels, bool>;

impl Query for Variants {
    type Output = Ways;

    fn compute(&self, view: &View<'_>) -> Ways {
        let routed = view.read(&Subsets { mesh: self.mesh.clone(), service: self.service.clone() });
        let instances = self.instances(view);
        let usual = Labels::from([(label::SERVICE, ""), (VERSION, "")]);
        let mut subsets: BTreeSet<Labels> = routed.iter().cloned().collect();
        for shape in routed.iter().chain([&usual]) {
            let alike = instances.keys().map(|tags| tags.filtered(|key, _| shape.contains(key)));
            subsets.extend(alike.filter(|subset| subset.len() == shape.len()));
        }
        let groups = groups(instances);
        subsets.extend(groups.iter().map(|group| group.way.clone()));
        subsets.retain(|subset| subset.len() > 1);
        Ways { subsets, groups }
    }
}

impl Variants {
    fn instances(&self, view: &View<'_>) -> Instances {
        let Self { mesh, service, via } = self.clone();
        // A server name has the mesh's name under this key, so no subset can be told by it.
        let telling = |tags: &Labels| tags.without("mesh");
        if via != Via::Ingress {
            let offers = view.read(&Offers { mesh, service });
            return offers.values().flat_map(|offer| &offer.instances).map(|(tags, _)| (telling(tags), true)).collect();
        }
        let dataplanes = view.read(&Bucket::Tagged(mesh, (label::SERVICE.into(), service.clone())));
        let inbounds =
            dataplanes.values().filter_map(|each| each.spec::<Dataplane>()).flat_map(|each| &each.networking.inbound);
        let own = inbounds.filter(|inbound| inbound.tags.has(label::SERVICE, &service));
        joined(own.map(|inbound| (telling(&inbound.tags), inbound.is_ready())))
    }
}

fn joined(instances: impl Iterator<Item = (Labels, bool)>) -> Instances {
    let mut all = Instances::new();
    instances.for_each(|(tags, is_ready)| *all.entry(tags).or_default() |= is_ready);
    all
}

fn groups(mut instances: Instances) -> Vec<Group> {
    while instances.len() > MOST_GROUPS
        && let Some(key) = most_varied(&instances)
    {
        instances = joined(instances.into_iter().map(|(tags, is_ready)| (tags.without(&key), is_ready)));
    }
    // Nearly every service has these two, and would otherwise need one more cluster for them.
    let is_shared = |key: &str, value: &str| {
        [label::ZONE, label::PROTOCOL].contains(&key) && instances.keys().all(|tags| tags.has(key, value))
    };
    let mut ranked: Vec<_> = instances.iter().collect();
    ranked.sort_by_key(|(tags, is_ready)| (!**is_ready, tags.len()));
    let group = |tags: &Labels| Group { tags: tags.clone(), way: tags.filtered(|key, value| !is_shared(key, value)) };
    ranked.into_iter().map(|(tags, _)| group(tags)).collect()
}

fn most_varied(instances: &Instances) -> Option<Str> {
    let mut values: BTreeMap<&Str, BTreeSet<&Str>> = BTreeMap::new();
    for (key, value) in instances.keys().flat_map(Labels::iter).filter(|(key, _)| *key != label::SERVICE) {
        values.entry(key).or_default().insert(value);
    }
    values.into_iter().max_by_key(|(_, values)| values.len()).map(|(key, _)| key.clone())
}
