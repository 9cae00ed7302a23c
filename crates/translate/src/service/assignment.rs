//! Encoded endpoints, shared by every proxy that sees a destination alike.

use std::sync::Arc;

use ursa_engine::{Query, View};
use ursa_envoy::{Encoded, Layer};
use ursa_model::{Labels, Str};

use super::{Members, Target, Via};
use crate::{Hashed, Scope, plan::EndpointsPlan, policy::Outbound};

/// A cluster that gets its endpoints by EDS.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Cluster {
    pub scope: Hashed<Scope>,
    pub name: Str,
    pub target: Target,
    pub via: Via,
}

/// The endpoints of some clusters, as a caller with these tags and labels gets them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Assignments {
    pub clusters: Hashed<Vec<Cluster>>,
    pub caller: Labels,
}

impl Query for Assignments {
    type Output = Layer;

    fn compute(&self, view: &View<'_>) -> Layer {
        Layer::new(self.clusters.iter().map(|cluster| view.get(&Assignment(cluster.clone(), self.caller.clone()))))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Assignment(Cluster, Labels);

impl Query for Assignment {
    type Output = Encoded;

    fn compute(&self, view: &View<'_>) -> Encoded {
        let Self(Cluster { scope, name, target, via }, caller) = self;
        let members = view.get(&Members { mesh: scope.mesh.clone(), target: target.clone(), via: *via });
        let mut plan = EndpointsPlan::new(Arc::unwrap_or_clone(members));
        if *via != Via::Ingress
            && let Some(cx) = Outbound::new(view, scope, target)
        {
            cx.policies().for_each(|policy| (policy.endpoints)(&cx, caller, &mut plan));
        }
        Encoded::new(name.clone(), &plan.lower(name))
    }
}
