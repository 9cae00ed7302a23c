use std::collections::BTreeMap;

use ursa_engine::{Query, View};
use ursa_model::{Dataplane, Labels, Resource, Spec, Str, label};

use crate::world::index::Bucket;

/// Counts the ready proxies of one service by their value of a tag or label. Those without it count under "".
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Census {
    proxies: Bucket,
    key: Str,
}

impl Census {
    /// The service is the caller's `kuma.io/service`, or without one its workload.
    pub fn of(view: &View<'_>, mesh: &Str, caller: &Labels, key: &Str) -> std::sync::Arc<BTreeMap<Str, u32>> {
        let proxies = match caller.get(label::SERVICE) {
            Some(service) => Bucket::Tagged(mesh.clone(), (label::SERVICE.into(), service.clone())),
            None => Bucket::Labelled(
                Dataplane::kind(),
                mesh.clone(),
                (label::WORKLOAD.into(), caller.value(label::WORKLOAD)),
            ),
        };
        view.get(&Self { proxies, key: key.clone() })
    }

    fn locality(&self, resource: &Resource) -> Option<Str> {
        let dataplane = resource.spec::<Dataplane>()?;
        let inbounds = &dataplane.networking.inbound;
        let ready = inbounds.is_empty() || inbounds.iter().any(|inbound| inbound.is_ready());
        let value = dataplane.tag_sets().chain([&resource.labels]).find_map(|pairs| pairs.get(&self.key));
        ready.then(|| value.cloned().unwrap_or_default())
    }
}

impl Query for Census {
    type Output = BTreeMap<Str, u32>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let mut counts = BTreeMap::new();
        for locality in view.read(&self.proxies).values().filter_map(|resource| self.locality(resource)) {
            *counts.entry(locality).or_default() += 1;
        }
        counts
    }
}
