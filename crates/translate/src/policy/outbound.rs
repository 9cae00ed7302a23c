use std::{collections::BTreeSet, ops::Deref, sync::Arc};

use ursa_engine::{Query, View};
use ursa_model::{Key, Kind, Str, common::Protocol, policy::BackendRef};

use super::{Context, Entry, Policy, Sender, Source, context::confs_of, merge, on_route};
use crate::{
    Hashed, Scope,
    plan::RoutePlan,
    service::{Destination, Target},
};

/// What hooks may know of the traffic to one destination.
pub struct Outbound<'a> {
    context: Context<'a>,
    pub destination: Arc<Destination>,
    entries: Arc<Vec<Arc<Entry>>>,
}

/// Where one destination's traffic goes. If policies leave it empty, everything goes to the destination itself.
#[derive(Default)]
pub struct Routing {
    pub http: Vec<RoutePlan>,
    /// Used if there is no HTTP route.
    pub tcp: Vec<Upstream>,
    pub(crate) targets: BTreeSet<Target>,
}

/// A backend, resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    pub cluster: Str,
    pub weight: u32,
    pub protocol: Protocol,
    /// Whether it lies outside the mesh.
    pub external: bool,
    target: Target,
}

impl Routing {
    /// Gives the proxy the upstream's cluster.
    pub fn require(&mut self, upstream: &Upstream) {
        self.targets.insert(upstream.target.clone());
    }

    /// A route for all requests that splits them between `upstreams`.
    pub fn forward(&mut self, upstreams: &[Upstream]) -> RoutePlan {
        upstreams.iter().for_each(|upstream| self.require(upstream));
        RoutePlan::forward("/", &Upstream::shares(upstreams)).with_action(|action| {
            action.timeout = crate::envoy::build::seconds(0);
            if upstreams.iter().any(|upstream| upstream.external) {
                crate::plan::rewrite_host(action);
            }
        })
    }
}

impl Upstream {
    pub(crate) fn shares(upstreams: &[Self]) -> Vec<(&str, u32)> {
        upstreams.iter().map(|upstream| (upstream.cluster.as_str(), upstream.weight)).collect()
    }

    fn new(scope: &Scope, destination: &Destination, weight: u32) -> Self {
        let (protocol, external) = (destination.protocol, destination.is_external());
        Self {
            cluster: destination.cluster(scope.unified_names),
            weight,
            protocol,
            external,
            target: destination.target.clone(),
        }
    }
}

impl<'a> Outbound<'a> {
    /// `None` if the target is a service resource, or a port, that does not exist.
    pub(crate) fn new(view: &'a View<'a>, scope: &'a Hashed<Scope>, target: &Target) -> Option<Self> {
        let destination = Destination::of(view, &scope.mesh.name, target)?;
        let entries = view.get(&Reaching { scope: scope.clone(), target: destination.target.whole_service() });
        Some(Self { context: Context::new(view, scope), destination, entries })
    }

    /// The `to` entries that apply, lowest precedence first.
    pub fn entries<P: Policy>(&self) -> impl Iterator<Item = (&Entry, &P::Conf)> {
        confs_of::<P, _>(&self.entries)
    }

    /// Those entries, merged.
    pub fn conf<P: Policy>(&self) -> Option<P::Conf> {
        merge(self.entries::<P>().map(|(_, conf)| conf))
    }

    /// The merged entries for a route, if any entry names the route's policy.
    pub fn route_conf<P: Policy>(&self, route: &RoutePlan) -> Option<P::Conf> {
        let entries = self.route_entries(P::kind(), route.source.as_ref()?)?;
        merge(confs_of::<P, _>(&entries).map(|(_, conf)| conf))
    }

    /// The entries of every kind for a route, if any of `kind` names the route's policy.
    pub(crate) fn route_entries(&self, kind: Kind, route: &Key) -> Option<Vec<Arc<Entry>>> {
        let own = self.view.get(&ReachingRoute { scope: self.scope.clone(), route: route.clone() });
        let is_named = own.iter().any(|entry| entry.source.key.kind == kind);
        is_named.then(|| on_route(&self.entries, &own, self.destination.resource.is_none()))
    }

    /// The `to` entries of every kind that apply.
    pub(crate) fn reaching(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// The callers' tags and labels on which the destination's endpoints depend.
    pub(crate) fn caller_keys(&self) -> BTreeSet<Str> {
        self.entries.iter().flat_map(|entry| entry.source.caller_keys.iter().cloned()).collect()
    }

    /// The destination itself, as a backend.
    pub fn own_upstream(&self) -> Upstream {
        Upstream::new(self.scope, &self.destination, 100)
    }

    /// Resolves a backend that `policy` names. `None` if it does not exist.
    pub fn upstream(&self, policy: &Source, backend: &BackendRef) -> Option<Upstream> {
        let target = Target::of_backend(self.view, &policy.kri, backend)?;
        let destination = Destination::of(self.view, &self.scope.mesh.name, &target)?;
        Some(Upstream::new(self.scope, &destination, backend.weight))
    }
}

impl<'a> Deref for Outbound<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

/// The `to` entries of every kind that apply to a destination.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Reaching {
    scope: Hashed<Scope>,
    target: Target,
}

impl Query for Reaching {
    type Output = Vec<Arc<Entry>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let sender = Sender::of(view, &self.scope);
        if let Some(service) = self.target.service_tag() {
            return sender.to_tag(service);
        }
        let destination = Destination::of(view, sender.mesh, &self.target);
        destination.and_then(|each| Some(sender.to_resource(each.resource.as_ref()?))).unwrap_or_default()
    }
}

/// The `to` entries of every kind that name a route.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ReachingRoute {
    scope: Hashed<Scope>,
    route: Key,
}

impl Query for ReachingRoute {
    type Output = Vec<Arc<Entry>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        Sender::of(view, &self.scope).naming_route(&self.route)
    }
}
