//! Encoded endpoints, shared by every proxy that sees a destination alike.

use std::{collections::BTreeSet, sync::Arc};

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

impl Cluster {
    /// What its own policies look at in a caller. Callers that agree on that share an assignment.
    pub fn known_of(&self, view: &View<'_>, caller: &Labels) -> Labels {
        let keys = (!caller.is_empty()).then(|| view.get(&CallerKeys(self.clone())));
        keys.map(|keys| caller.filtered(|key, _| keys.contains(key))).unwrap_or_default()
    }

    pub fn endpoints(&self, view: &View<'_>, caller: &Labels) -> EndpointsPlan {
        let Self { scope, target, via, .. } = self;
        let members = view.get(&Members { mesh: scope.mesh.clone(), target: target.clone(), via: *via });
        let mut plan = EndpointsPlan::new(Arc::unwrap_or_clone(members));
        if *via != Via::Ingress
            && let Some(cx) = Outbound::new(view, scope, target)
        {
            cx.policies().for_each(|policy| (policy.endpoints)(&cx, caller, &mut plan));
        }
        plan
    }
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
        Layer::new(self.clusters.iter().map(|it| view.get(&Assignment(it.clone(), it.known_of(view, &self.caller)))))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct CallerKeys(Cluster);

impl Query for CallerKeys {
    type Output = BTreeSet<Str>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        Outbound::new(view, &self.0.scope, &self.0.target).map(|cx| cx.caller_keys()).unwrap_or_default()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Assignment(Cluster, Labels);

impl Query for Assignment {
    type Output = Encoded;

    fn compute(&self, view: &View<'_>) -> Encoded {
        let Self(cluster, caller) = self;
        Encoded::new(cluster.name.clone(), &cluster.endpoints(view, caller).lower(&cluster.name))
    }
}
