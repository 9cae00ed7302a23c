//! What a policy is, which proxies and traffic it reaches, and how its entries combine.

mod context;
mod entry;
mod inbound;
mod merge;
mod outbound;
mod sections;
mod selector;
mod sender;

use std::sync::Arc;

pub(crate) use context::gather;
pub use context::{Context, Local, ProxyPlan};
pub use entry::{Applies, Entry, Role, Source};
pub(crate) use inbound::by_match;
pub use inbound::{Inbound, MatchedRule, PortRole};
pub use merge::merge;
pub use outbound::{Outbound, Routing, Upstream};
pub use sections::{Reading, Sections};
pub use selector::Selector;
pub(crate) use selector::{Side, matching_selectors, selectors_for_any_proxy};
pub(crate) use sender::{Sender, on_route};
use ursa_model::{Data, Kind, Labels, Resource, Spec};

use crate::{
    Fault,
    access::Permit,
    envoy::{cluster::Cluster, listener::Listener},
    inspect::RouteRule,
    plan::{ClusterPlan, EndpointsPlan, ListenerPlan, Origin},
};

/// A kind of policy. Each hook is called for every plan of its sort, whether or not any policy of the kind exists,
/// and may depend on nothing but its arguments.
pub trait Policy: Spec {
    /// What a `to` entry, a `from` entry or the top-level `default` configures.
    type Conf: Data;
    /// What a `rules` entry configures.
    type RuleConf: Data;

    /// Kinds work on a plan in ascending order: routes, then settings, then raw patches.
    const ORDER: u16;
    /// Whether it has the two `patch_` hooks. They are called only where it has a `default`.
    const PATCHES: bool = false;
    /// Whether it has the `permits` hook.
    const GUARDS: bool = false;

    fn sections(&self) -> Sections<Self>;

    /// Decides where a destination's traffic goes.
    fn routes(_cx: &Outbound<'_>, _routing: &mut Routing) {}

    /// For a kind that routes: the rules that its own among `entries` come to, for inspection to show.
    fn route_rules(_entries: &[Arc<Entry>]) -> Option<Vec<RouteRule>> {
        None
    }

    /// The listener has no name or address yet, since all that lead to the destination share the plan.
    fn outbound_listener(_cx: &Outbound<'_>, _plan: &mut ListenerPlan) {}

    fn outbound_cluster(_cx: &Outbound<'_>, _plan: &mut ClusterPlan) {}

    /// `caller` holds the calling proxy's tags and labels that [`Sections::caller_keys`] asked for.
    fn endpoints(_cx: &Outbound<'_>, _caller: &Labels, _plan: &mut EndpointsPlan) {}

    fn inbound(_cx: &Inbound<'_>, _plan: &mut ListenerPlan) {}

    /// For a kind that decides who may call: what `inbound` has Envoy enforce. `None` where it checks nobody.
    fn permits(_cx: &Inbound<'_>) -> Option<Vec<Permit>> {
        None
    }

    /// Works on the one chain and cluster by which a ZoneEgress leads to an external service.
    fn egress(_cx: &Outbound<'_>, _plan: &mut ListenerPlan) {}

    /// Works on a cluster by which a ZoneEgress leads to other zones' ingresses.
    fn relay_cluster(_cx: &Outbound<'_>, _plan: &mut ClusterPlan) {}

    /// Works on everything that is one Dataplane's own, after the inbounds.
    fn proxy(_cx: &Local<'_>, _plan: &mut ProxyPlan) {}

    /// Edits or removes a finished listener. A fault withholds it.
    fn patch_listener(_cx: &Context<'_>, _origin: Origin, _listener: &mut Option<Listener>) -> Result<(), Fault> {
        Ok(())
    }

    /// Edits or removes a finished cluster. A fault withholds it.
    fn patch_cluster(_cx: &Context<'_>, _origin: Origin, _cluster: &mut Option<Cluster>) -> Result<(), Fault> {
        Ok(())
    }
}

type RouteRules = fn(&[Arc<Entry>]) -> Option<Vec<RouteRule>>;
type Patch<T> = fn(&Context<'_>, Origin, &mut Option<T>) -> Result<(), Fault>;

/// A [`Policy`] with its type erased.
#[derive(Clone, Debug)]
pub struct PolicyKind {
    pub kind: Kind,
    pub(crate) order: u16,
    pub(crate) patches: bool,
    pub(crate) guards: bool,
    read: fn(&Resource) -> Option<Reading>,
    pub(crate) routes: fn(&Outbound<'_>, &mut Routing),
    pub(crate) route_rules: RouteRules,
    pub(crate) outbound_listener: fn(&Outbound<'_>, &mut ListenerPlan),
    pub(crate) outbound_cluster: fn(&Outbound<'_>, &mut ClusterPlan),
    pub(crate) endpoints: fn(&Outbound<'_>, &Labels, &mut EndpointsPlan),
    pub(crate) inbound: fn(&Inbound<'_>, &mut ListenerPlan),
    pub(crate) permits: fn(&Inbound<'_>) -> Option<Vec<Permit>>,
    pub(crate) egress: fn(&Outbound<'_>, &mut ListenerPlan),
    pub(crate) relay_cluster: fn(&Outbound<'_>, &mut ClusterPlan),
    pub(crate) proxy: fn(&Local<'_>, &mut ProxyPlan),
    pub(crate) patch_listener: Patch<Listener>,
    pub(crate) patch_cluster: Patch<Cluster>,
}

impl PolicyKind {
    pub fn of<P: Policy>() -> Self {
        Self {
            kind: P::kind(),
            order: P::ORDER,
            patches: P::PATCHES,
            guards: P::GUARDS,
            read: |resource| Some(resource.spec::<P>()?.sections().read(resource)),
            routes: P::routes,
            route_rules: P::route_rules,
            outbound_listener: P::outbound_listener,
            outbound_cluster: P::outbound_cluster,
            endpoints: P::endpoints,
            inbound: P::inbound,
            permits: P::permits,
            egress: P::egress,
            relay_cluster: P::relay_cluster,
            proxy: P::proxy,
            patch_listener: P::patch_listener,
            patch_cluster: P::patch_cluster,
        }
    }

    /// `None` for a resource of another kind.
    pub fn read(&self, resource: &Resource) -> Option<Reading> {
        (self.read)(resource)
    }

    pub(crate) fn is_for_routing(&self) -> bool {
        (self.route_rules)(&[]).is_some()
    }

    pub(crate) fn reads_from_as_rules(&self) -> bool {
        self.kind.policy.is_some_and(|shape| shape.from_as_rules)
    }
}

impl PartialEq for PolicyKind {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}
