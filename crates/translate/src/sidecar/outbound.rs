//! Outbound listeners and clusters, each built once for all the proxies of a scope.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use ursa_engine::{Query, View};
use ursa_model::{Labels, Str, common::Protocol};

use super::reach::Port;
use crate::{
    Hashed, Scope,
    envoy::build,
    output::{Layers, Resources},
    plan::{ChainPlan, ClusterPlan, ListenerPlan, Origin, Terminal},
    policy::{Context, Outbound, Routing, Upstream},
    service::{self, Target, Via, secure},
};

/// What Kuma calls the route that takes all other requests: the hash of its match.
const CATCH_ALL: &str = "9Zuf5Tg79OuZcQITwBbQykxAk2u4fRKrwYn3//AL4Yo=";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Outbounds {
    pub scope: Hashed<Scope>,
    pub ports: Hashed<Vec<Port>>,
}

#[derive(PartialEq)]
pub(crate) struct Shared {
    pub layers: Layers,
    pub clusters: Hashed<Vec<service::Cluster>>,
}

impl Query for Outbounds {
    type Output = Shared;

    fn compute(&self, view: &View<'_>) -> Shared {
        let (mut resources, mut targets, mut clusters) = (Resources::default(), BTreeSet::new(), Vec::new());
        for port in self.ports.iter() {
            if let Some(listening) = &*view.get(&OutboundListener(self.scope.clone(), port.clone())) {
                resources.extend(&listening.resources);
                targets.extend(listening.targets.iter().cloned());
            }
        }
        for target in targets {
            if let Some((encoded, cluster)) = &*view.get(&OutboundCluster(self.scope.clone(), target)) {
                resources.extend(encoded);
                clusters.push(cluster.clone());
            }
        }
        Shared { layers: resources.into_layers(), clusters: Hashed::new(clusters) }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct OutboundListener(Hashed<Scope>, Port);

/// A listener with its routes.
#[derive(PartialEq)]
struct Listening {
    resources: Resources,
    /// The destinations that they send to.
    targets: Arc<[Target]>,
    /// Its name, unless that comes from its address.
    name: Option<Str>,
}

impl Query for OutboundListener {
    type Output = Option<Listening>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Self(scope, Port { address, port, target }) = self;
        // Calls to loopback are never intercepted.
        let intercepted = scope.transparent && !address.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        let pattern = OutboundPattern { scope: scope.clone(), target: target.clone(), intercepted };
        let named = |name: Option<&str>| name.map_or_else(|| format!("outbound:{address}:{port}"), Into::into);
        let address = build::socket_address(address.as_str(), *port);

        let cx = Context::new(view, scope);
        if cx.patchers().next().is_none() {
            let pattern = view.get(&pattern);
            let Listening { resources, targets, name } = pattern.as_ref().as_ref()?;
            let resources = resources.bound(&named(name.as_deref()), address);
            return Some(Listening { resources, targets: targets.clone(), name: None });
        }
        // A patch can tell listeners apart by their names and addresses.
        let (mut plan, targets, name) = pattern.plan(&Outbound::new(view, scope, target)?);
        (plan.listener.name, plan.listener.address) = (named(name.as_deref()), address);
        let mut resources = Resources::default();
        resources.add_listener(Some(&cx), plan, scope.inline_routes);
        Some(Listening { resources, targets, name: None })
    }
}

/// What the listeners for one destination have in common, whatever port each proxy gives it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct OutboundPattern {
    scope: Hashed<Scope>,
    target: Target,
    intercepted: bool,
}

impl Query for OutboundPattern {
    type Output = Option<Listening>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let cx = Outbound::new(view, &self.scope, &self.target)?;
        let (plan, targets, name) = self.plan(&cx);
        Some(Listening { resources: Resources::pattern(&cx, plan, self.scope.inline_routes), targets, name })
    }
}

impl OutboundPattern {
    fn plan(&self, cx: &Outbound<'_>) -> (ListenerPlan, Arc<[Target]>, Option<Str>) {
        let (destination, mut routing) = (&cx.destination, Routing::default());
        cx.policies().for_each(|policy| (policy.routes)(cx, &mut routing));

        let kri = destination.resource.as_ref().map(|resource| resource.kri.to_string());
        let unified = kri.as_deref().filter(|_| self.scope.unified_names);
        let stats = unified.unwrap_or(&destination.service);
        let mut plan = ListenerPlan::outbound("", Origin::Outbound, "", 0);
        plan.listener.stat_prefix = unified.unwrap_or_default().into();
        plan.listener.bind_to_port = build::boolean(false).filter(|_| self.intercepted);
        plan.set_tags(&match &self.target {
            Target::Tags(tags) => tags.without("kuma.io/mesh"),
            Target::Port(_) => Labels::from_iter(kri.iter().map(|kri| ("kuma.io/unified-name", kri))),
        });

        if destination.protocol.is_http() && (!routing.http.is_empty() || routing.tcp.is_empty()) {
            add_catch_all(cx, &mut routing);
        }
        plan.chains.push(if routing.http.is_empty() {
            if routing.tcp.is_empty() {
                routing.tcp.push(cx.own_upstream());
            }
            let upstreams = std::mem::take(&mut routing.tcp);
            upstreams.iter().for_each(|upstream| routing.require(upstream));
            ChainPlan::new(Terminal::tcp(stats, &Upstream::shares(&upstreams)))
        } else {
            let config_name = kri.clone().unwrap_or_else(|| format!("outbound:{}", destination.service));
            let mut http = cx.http_plan(stats, &config_name, stats);
            http.manager.normalize_path = build::boolean(true);
            http.routes = routing.http;
            if destination.protocol == Protocol::Grpc {
                http.count_grpc_calls();
            }
            http.into()
        });
        cx.policies().for_each(|policy| (policy.outbound_listener)(cx, &mut plan));
        (plan, routing.targets.into_iter().collect(), unified.map(Into::into))
    }
}

/// A destination's listener, less its name and address, and the destinations that it sends to.
pub(crate) fn listener_plan(cx: &Outbound<'_>) -> (ListenerPlan, Arc<[Target]>) {
    let pattern =
        OutboundPattern { scope: cx.scope.clone(), target: cx.destination.target.clone(), intercepted: false };
    let (plan, targets, _) = pattern.plan(cx);
    (plan, targets)
}

pub(crate) fn cluster_plan(cx: &Outbound<'_>) -> ClusterPlan {
    // Proxies speak HTTP/2 to each other, whatever the applications speak.
    let protocol = if cx.destination.is_external() { cx.destination.protocol } else { Protocol::Http2 };
    let name = cx.destination.cluster(cx.scope.unified_names);
    let mut plan = ClusterPlan::discovered(&name, Origin::Outbound).speaking(protocol);
    secure(cx, &mut plan);
    cx.policies().for_each(|policy| (policy.outbound_cluster)(cx, &mut plan));
    plan
}

fn add_catch_all(cx: &Outbound<'_>, routing: &mut Routing) {
    if !routing.http.iter().any(|route| route.is_catch_all()) {
        let mut rest = routing.forward(&[cx.own_upstream()]);
        rest.route.name = CATCH_ALL.into();
        routing.http.push(rest);
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct OutboundCluster(Hashed<Scope>, Target);

impl Query for OutboundCluster {
    type Output = Option<(Resources, service::Cluster)>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Self(scope, target) = self;
        let cx = Outbound::new(view, scope, target)?;
        let plan = cluster_plan(&cx);
        let name = plan.name().into();
        let mut resources = Resources::default();
        resources.add_cluster(Some(&cx), plan);
        Some((resources, service::Cluster { scope: scope.clone(), name, target: target.clone(), via: Via::Sidecar }))
    }
}
