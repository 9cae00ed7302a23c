//! Where Prometheus finds the pages that the policy opens.

use std::sync::Arc;

use ursa_model::{Dataplane, Resource, Typed};
use ursa_translate::{Installation, inspect::InForce, policy::merge};

use super::{BackendType, MeshMetric, Prometheus};

/// Each page that `policies`, a mesh's MeshMetrics, open on these Dataplanes.
pub fn pages(
    installation: &Installation,
    policies: &[&Arc<Resource>],
    dataplanes: impl Iterator<Item = Typed<Dataplane>>,
) -> Vec<(Typed<Dataplane>, Prometheus)> {
    let (in_force, mut pages) = (InForce::among(installation, policies), Vec::new());
    for dataplane in dataplanes {
        let applying = in_force.on(&dataplane);
        let conf = merge(applying.iter().filter_map(|policy| Some(&policy.spec::<MeshMetric>()?.default)));
        let backends = conf.and_then(|conf| conf.backends).into_iter().flatten();
        let own = backends.filter(|it| it.r#type == BackendType::Prometheus).filter_map(|it| it.prometheus);
        pages.extend(own.map(|page| (dataplane.clone(), page)));
    }
    pages
}
