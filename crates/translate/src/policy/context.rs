use std::{ops::Deref, sync::Arc};

use ipnet::IpNet;
use ursa_engine::{Query, View};
use ursa_model::{Dataplane, Str, Typed, preview::Named};

use super::{Entry, Outbound, Policy, PolicyKind, Selector, merge};
use crate::{
    Hashed, Installation, Node, Scope, Withheld,
    envoy::{cluster::Cluster, listener::Listener},
    plan::{ClusterPlan, HttpPlan, ListenerPlan},
    service::Target,
    world::index::{Anchor, Entries, Names},
};

/// What every hook may know.
pub struct Context<'a> {
    pub view: &'a View<'a>,
    pub scope: &'a Hashed<Scope>,
    pub installation: Arc<Installation>,
    proxy_wide: Arc<Vec<Arc<Entry>>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(view: &'a View<'a>, scope: &'a Hashed<Scope>) -> Self {
        Self { view, scope, installation: Installation::of(view), proxy_wide: view.get(&ProxyWide(scope.clone())) }
    }

    /// The top-level `default`s of the policies that apply, lowest precedence first.
    pub fn defaults<P: Policy>(&self) -> impl Iterator<Item = (&Entry, &P::Conf)> {
        confs_of::<P, _>(&self.proxy_wide)
    }

    /// Those `default`s, merged.
    pub fn default<P: Policy>(&self) -> Option<P::Conf> {
        merge(self.defaults::<P>().map(|(_, conf)| conf))
    }

    /// Whether the mesh has any policy of a kind, whichever proxies it is for.
    pub fn mesh_has<P: Policy>(&self) -> bool {
        *self.view.get(&HasPolicy(self.scope.mesh.name.clone(), P::DESCRIPTOR.name))
    }

    /// What applies to traffic for a destination that has no listener of its own.
    pub fn outbound(&self, target: &Target) -> Option<Outbound<'a>> {
        Outbound::new(self.view, self.scope, target)
    }

    pub fn http_plan(&self, stats: &str, config_name: &str, host_name: &str) -> HttpPlan {
        let networks = self.installation.internal_networks.iter().copied();
        HttpPlan::new(
            stats,
            config_name,
            host_name,
            networks.filter(|each| self.scope.ipv6 || matches!(each, IpNet::V4(_))),
        )
    }

    pub(crate) fn policies(&self) -> impl Iterator<Item = &PolicyKind> {
        self.installation.policies.iter()
    }

    /// The top-level `default`s of every kind.
    pub(crate) fn proxy_wide(&self) -> &[Arc<Entry>] {
        &self.proxy_wide
    }

    /// The policies that edit these proxies' finished resources.
    pub(crate) fn patches(&self) -> Vec<Named> {
        let patches =
            |entry: &&Arc<Entry>| self.installation.policy(entry.source.key.kind).is_some_and(|it| it.patches);
        self.proxy_wide.iter().filter(patches).map(|entry| entry.source.named()).collect()
    }

    /// The kinds that edit finished resources, and have a `default` for these proxies.
    pub(crate) fn patchers(&self) -> impl Iterator<Item = &PolicyKind> {
        let applies = |kind| self.proxy_wide.iter().any(|entry| entry.source.key.kind == kind);
        self.policies().filter(move |policy| policy.patches && applies(policy.kind))
    }
}

/// What hooks may know of one Dataplane's own resources, which no other proxy shares.
pub struct Local<'a> {
    pub(crate) context: Context<'a>,
    pub dataplane: &'a Typed<Dataplane>,
    pub node: &'a Node,
    /// The Dataplane's address, resolved.
    pub ip: &'a Str,
}

impl<'a> Deref for Local<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

/// A proxy's own resources.
#[derive(Default)]
pub struct ProxyPlan {
    pub listeners: Vec<ListenerPlan>,
    pub clusters: Vec<ClusterPlan>,
    /// These skip patching, and take the place of any others of their names.
    pub finished_listeners: Vec<Listener>,
    pub finished_clusters: Vec<Cluster>,
    pub withheld: Vec<Withheld>,
    /// Settings for the program that runs Envoy: each a path, and the JSON that Envoy serves it there.
    pub pages: Vec<(&'static str, String)>,
}

/// The entries of one kind of policy, with their configurations.
pub(super) fn confs_of<P: Policy, C: ursa_model::Data>(
    entries: &[Arc<Entry>],
) -> impl Iterator<Item = (&Entry, &C)> + Clone {
    entries
        .iter()
        .filter(|entry| entry.source.key.kind.is::<P>())
        .filter_map(|entry| Some((&**entry, entry.conf.get()?)))
}

/// The entries that are filed under any of the selectors and anchors, in the order of their policies.
pub(crate) fn gather(view: &View<'_>, mesh: &Str, selectors: &[Selector], anchors: &[Anchor]) -> Vec<Arc<Entry>> {
    let mut entries = Vec::new();
    for selector in selectors {
        for anchor in anchors {
            let bucket = Entries { mesh: mesh.clone(), selector: selector.clone(), anchor: anchor.clone() };
            entries.extend(view.read(&bucket).values().cloned());
        }
    }
    entries.sort_by(|a, b| a.precedence().cmp(&b.precedence()));
    entries
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ProxyWide(Hashed<Scope>);

impl Query for ProxyWide {
    type Output = Vec<Arc<Entry>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        gather(view, &self.0.mesh.name, &self.0.selectors, &[Anchor::Proxy, Anchor::Implied])
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct HasPolicy(Str, &'static str);

impl Query for HasPolicy {
    type Output = bool;

    fn compute(&self, view: &View<'_>) -> bool {
        view.read(&Names::PolicyKinds(self.0.clone())).contains(&self.1.into())
    }
}
