//! Turns plans into encoded resources: lower, patch, lift the routes out, encode.

use std::sync::Arc;

use ursa_envoy::{Encoded, INSTANCE_NAME, Layer, ProxyConfig, ResourceType};
use ursa_model::{Key, Str};

use crate::{
    envoy::{cluster::Cluster, core::Address, listener::Listener, route::RouteConfiguration},
    plan::{ClusterPlan, ListenerPlan, clusters_of, lift_routes},
    policy::{Context, ProxyPlan},
};

/// Why a resource could not be built.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The resource to mend.
    pub culprit: Key,
    pub message: String,
}

/// A resource for which the proxy keeps what it has.
#[derive(Clone, Debug, PartialEq)]
pub struct Withheld {
    pub resource: (ResourceType, Str),
    pub fault: Fault,
}

#[derive(Default, PartialEq)]
pub(crate) struct Resources {
    clusters: Vec<Arc<Encoded>>,
    listeners: Vec<Arc<Encoded>>,
    routes: Vec<Arc<Encoded>>,
    withheld: Vec<Withheld>,
    unbuilt: u64,
}

impl Resources {
    /// Without a context, as on a proxy that belongs to no mesh, nothing is patched.
    pub fn add_cluster(&mut self, cx: Option<&Context<'_>>, plan: ClusterPlan) {
        let (origin, name) = (plan.origin, Str::from(plan.name()));
        let mut cluster = Some(plan.lower());
        if self.withheld.iter().any(|it| it.resource.0 == ResourceType::Cluster && it.resource.1 == name) {
            return self.add_unbuilt(cluster);
        }
        match cx
            .map_or(Ok(()), |cx| cx.patchers().try_for_each(|policy| (policy.patch_cluster)(cx, origin, &mut cluster)))
        {
            Ok(()) => cluster.into_iter().for_each(|cluster| self.add_finished_cluster(&cluster)),
            Err(fault) => {
                self.add_unbuilt(cluster);
                self.withheld.push(Withheld { resource: (ResourceType::Cluster, name), fault });
            }
        }
    }

    fn add_unbuilt(&mut self, resource: Option<impl prost::Name>) {
        self.unbuilt = self.unbuilt.wrapping_add(resource.map_or(0, |it| Encoded::new("", &it).hash()));
    }

    fn add_finished_cluster(&mut self, cluster: &Cluster) {
        self.clusters.push(Arc::new(Encoded::new(&cluster.name, cluster)));
    }

    pub fn add_listener(&mut self, cx: Option<&Context<'_>>, plan: ListenerPlan, inline_routes: bool) {
        let (origin, name) = (plan.origin, Str::from(plan.name()));
        let (listener, clusters) = plan.lower();
        clusters.into_iter().for_each(|cluster| self.add_cluster(cx, cluster));
        let mut listener = Some(listener);
        match cx.map_or(Ok(()), |cx| {
            cx.patchers().try_for_each(|policy| (policy.patch_listener)(cx, origin, &mut listener))
        }) {
            Ok(()) => listener.into_iter().for_each(|listener| self.add_finished_listener(listener, inline_routes)),
            Err(fault) => {
                self.add_unbuilt(listener);
                // The listener that the proxy keeps still needs its routes.
                self.withheld.push(Withheld { resource: (ResourceType::Route, name.clone()), fault: fault.clone() });
                self.withheld.push(Withheld { resource: (ResourceType::Listener, name), fault });
            }
        }
    }

    fn add_finished_listener(&mut self, mut listener: Listener, inline_routes: bool) {
        let (routes, clusters) = if inline_routes { Default::default() } else { lift_routes(&mut listener) };
        self.routes
            .extend(routes.iter().map(|each| Arc::new(Encoded::new(&each.name, each).sending_to(clusters_of(each)))));
        self.listeners.push(Arc::new(Encoded::new(&listener.name, &listener).sending_to(clusters)));
    }

    /// A listener without its name and address, which [`Self::bound`] gives it. It cannot be patched.
    pub fn pattern(cx: &Context<'_>, plan: ListenerPlan, inline_routes: bool) -> Self {
        let (mut resources, (mut listener, clusters)) = (Self::default(), plan.lower());
        clusters.into_iter().for_each(|cluster| resources.add_cluster(Some(cx), cluster));
        (listener.name, listener.address) = (INSTANCE_NAME.into(), None);
        let (routes, clusters) = if inline_routes { Default::default() } else { lift_routes(&mut listener) };
        for mut each in routes {
            let name = std::mem::take(&mut each.name);
            resources.routes.push(Arc::new(Encoded::new(name, &each).sending_to(clusters_of(&each))));
        }
        listener.name.clear();
        resources.listeners.push(Arc::new(Encoded::new("", &listener).sending_to(clusters)));
        resources
    }

    /// A [`Self::pattern`] at one address.
    pub fn bound(&self, name: &str, address: Option<Address>) -> Self {
        let listener = Listener { name: name.into(), address, ..Default::default() };
        let routes = self.routes.iter().map(|pattern| {
            let own = RouteConfiguration { name: pattern.name().replace(INSTANCE_NAME, name), ..Default::default() };
            Arc::new(Encoded::instance(pattern, &own.name, &own))
        });
        Self {
            clusters: self.clusters.clone(),
            listeners: self.listeners.iter().map(|it| Arc::new(Encoded::instance(it, name, &listener))).collect(),
            routes: routes.collect(),
            withheld: self.withheld.clone(),
            unbuilt: self.unbuilt,
        }
    }

    pub fn add_plan(&mut self, cx: Option<&Context<'_>>, plan: ProxyPlan, inline_routes: bool) {
        self.withheld.extend(plan.withheld);
        // Of two resources with one name, the first stays.
        plan.finished_clusters.iter().for_each(|cluster| self.add_finished_cluster(cluster));
        plan.finished_listeners.into_iter().for_each(|listener| self.add_finished_listener(listener, inline_routes));
        plan.clusters.into_iter().for_each(|cluster| self.add_cluster(cx, cluster));
        plan.listeners.into_iter().for_each(|listener| self.add_listener(cx, listener, inline_routes));
    }

    pub fn extend(&mut self, other: &Self) {
        self.clusters.extend_from_slice(&other.clusters);
        self.listeners.extend_from_slice(&other.listeners);
        self.routes.extend_from_slice(&other.routes);
        self.withheld.extend_from_slice(&other.withheld);
        self.unbuilt = self.unbuilt.wrapping_add(other.unbuilt);
    }

    pub fn into_layers(self) -> Layers {
        let [clusters, listeners, routes] =
            [self.clusters, self.listeners, self.routes].map(|all| Arc::new(Layer::new(all)));
        Layers { clusters, listeners, routes, withheld: self.withheld, unbuilt: self.unbuilt }
    }
}

/// Resources that go to proxies as one piece.
#[derive(PartialEq)]
pub(crate) struct Layers {
    clusters: Arc<Layer>,
    listeners: Arc<Layer>,
    routes: Arc<Layer>,
    withheld: Vec<Withheld>,
    unbuilt: u64,
}

impl Layers {
    pub fn add_to(&self, config: &mut ProxyConfig, faults: &mut Vec<Fault>) {
        config.clusters.push(self.clusters.clone());
        config.listeners.push(self.listeners.clone());
        config.routes.push(self.routes.clone());
        config.unbuilt = config.unbuilt.wrapping_add(self.unbuilt);
        for Withheld { resource, fault } in &self.withheld {
            config.withheld.push(resource.clone());
            if !faults.contains(fault) {
                faults.push(fault.clone());
            }
        }
    }
}
