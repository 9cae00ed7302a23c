use std::collections::BTreeSet;

use ursa_engine::{Query, View};
use ursa_model::{Dataplane, Labels, Str, label};

use crate::{
    service::Via,
    world::index::{Bucket, Offers, Subsets},
};

/// The tag by which routes nearly always split a service.
const VERSION: &str = "version";

/// The subsets of a `kuma.io/service` that a zone proxy has a way through for.
///
/// A new route reaches its callers and the zone proxies at the same time, so a way that only the route opens may come
/// a moment too late. The subsets that a route is likely to name next are therefore there already: the instances'
/// versions, and their other values of the tags that routes split by now.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Variants {
    pub mesh: Str,
    pub service: Str,
    pub via: Via,
}

impl Query for Variants {
    type Output = BTreeSet<Labels>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Self { mesh, service, via } = self.clone();
        let routed = view.read(&Subsets { mesh: mesh.clone(), service: service.clone() });
        let usual = Labels::from([(label::SERVICE, ""), (VERSION, "")]);
        let mut subsets: BTreeSet<Labels> = routed.iter().cloned().collect();
        let mut add_like_these = |tags: &Labels| {
            for shape in routed.iter().chain([&usual]) {
                subsets.extend(
                    Some(tags.filtered(|key, _| shape.contains(key))).filter(|subset| subset.len() == shape.len()),
                );
            }
        };
        if via == Via::Ingress {
            let dataplanes = view.read(&Bucket::Tagged(mesh, (label::SERVICE.into(), service.clone())));
            let inbounds = dataplanes
                .values()
                .filter_map(|each| each.spec::<Dataplane>())
                .flat_map(|each| &each.networking.inbound);
            inbounds
                .filter(|inbound| inbound.tags.has(label::SERVICE, &service))
                .for_each(|inbound| add_like_these(&inbound.tags));
        } else {
            let offers = view.read(&Offers { mesh, service });
            offers.values().flat_map(|offer| &offer.instances).for_each(|(tags, _)| add_like_these(tags));
        }
        subsets
    }
}
