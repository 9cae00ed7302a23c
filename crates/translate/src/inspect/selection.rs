//! Which policies are for which Dataplanes.

use std::sync::Arc;

use ursa_model::{Dataplane, Resource, TargetKind, Typed};

use crate::{Installation, policy::Reading};

/// Some policies, read once for any number of Dataplanes.
pub struct InForce<'a>(Vec<(&'a Arc<Resource>, Reading)>);

impl<'a> InForce<'a> {
    pub fn among(installation: &Installation, policies: &[&'a Arc<Resource>]) -> Self {
        let mut read = read(installation, policies.iter().copied());
        read.retain(|(_, reading)| !reading.selector.is_shadow());
        read.sort_by(|(_, a), (_, b)| a.source.precedence().cmp(&b.source.precedence()));
        Self(read)
    }

    /// Lowest precedence first.
    pub fn on(&self, dataplane: &Typed<Dataplane>) -> Vec<Arc<Resource>> {
        let own: Vec<_> = self.0.iter().filter(|(_, reading)| reading.selector.selects(dataplane)).collect();
        let in_force = own.iter().filter(|(_, policy)| has_its_route(policy, own.iter().map(|(_, route)| route)));
        in_force.map(|(resource, _)| (*resource).clone()).collect()
    }
}

/// Those of `policies` that are in force on a Dataplane, lowest precedence first.
pub fn policies_selecting(
    installation: &Installation,
    dataplane: &Typed<Dataplane>,
    policies: &[&Arc<Resource>],
) -> Vec<Arc<Resource>> {
    InForce::among(installation, policies).on(dataplane)
}

/// Those of `dataplanes` that a policy is for, even a shadow one. `policies` are its mesh's.
pub fn selected_by<'a>(
    installation: &Installation,
    policy: &Arc<Resource>,
    policies: &[&Arc<Resource>],
    dataplanes: impl Iterator<Item = &'a Arc<Resource>>,
) -> Vec<Arc<Resource>> {
    let Some((_, policy)) = read(installation, [policy]).pop() else { return Vec::new() };
    let namesakes = policies.iter().copied().filter(|each| Some(each.display_name()) == policy.source.route());
    let routes = read(installation, namesakes);
    let selected = dataplanes.filter_map(Typed::<Dataplane>::new).filter(|dataplane| {
        let routes = routes.iter().map(|(_, route)| route).filter(|route| route.selector.selects(dataplane));
        policy.selector.selects(dataplane) && has_its_route(&policy, routes)
    });
    selected.map(|dataplane| dataplane.resource().clone()).collect()
}

fn read<'a>(
    installation: &Installation,
    policies: impl IntoIterator<Item = &'a Arc<Resource>>,
) -> Vec<(&'a Arc<Resource>, Reading)> {
    policies.into_iter().filter_map(|each| Some((each, installation.policy(each.key.kind)?.read(each)?))).collect()
}

/// A policy whose top-level reference names a route acts only where that route does.
fn has_its_route<'a>(policy: &Reading, mut selecting: impl Iterator<Item = &'a Reading>) -> bool {
    policy.source.route().is_none_or(|name| {
        let kind = TargetKind::MeshHTTPRoute.to_string();
        selecting.any(|route| route.source.key.kind.name == kind && route.source.kri.name == *name)
    })
}
