//! The destinations that a zone proxy passes connections to, without ending their TLS.

use std::collections::BTreeMap;

use ursa_engine::{Query, View};
use ursa_model::{Labels, Mesh, Str, TargetKind, mesh::MeshServicesMode};

use super::{stand_in::StandIn, variants::Variants};
use crate::{
    Hashed, MeshSettings, Proxy, Scope, Translation,
    envoy::extensions::filters::network::direct_response,
    feature,
    mtls::Mtls,
    output::{Layers, Resources},
    plan::{ChainPlan, ClusterPlan, Origin, Terminal, network_filter},
    policy::{Context, Outbound, selectors_for_any_proxy},
    service::{self, Assignments, Destination, Service, Target, Via, subset_name, tag_sni},
    world::{all, index::Names},
};

/// Zone proxies that agree on this share their clusters and endpoints.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Audience {
    via: Via,
    pub unified_names: bool,
    pub inline_routes: bool,
    ipv6: bool,
}

impl Audience {
    pub fn of(proxy: &Proxy, via: Via) -> Self {
        let unified_names = proxy.node.has(feature::UNIFIED_NAMES);
        Self { via, unified_names, inline_routes: proxy.inline_routes(), ipv6: proxy.node.ipv6 }
    }

    /// One for each mesh that can cross zones.
    pub fn scopes(&self, view: &View<'_>) -> Vec<Hashed<Scope>> {
        let meshes = all::<Mesh>(view, "").into_iter().filter_map(|mesh| MeshSettings::of(view, &mesh.key().name));
        let scope = |mesh: Hashed<MeshSettings>| {
            let unified_names =
                self.unified_names && (self.via == Via::Ingress || mesh.services == MeshServicesMode::Exclusive);
            Hashed::new(Scope {
                selectors: if self.via == Via::Egress { selectors_for_any_proxy(view, &mesh.name) } else { Vec::new() },
                // The trust bundle has one name in every mesh, so a proxy of all meshes cannot have it.
                mtls: Mtls::closed(&mesh, unified_names),
                unified_names,
                ipv6: self.ipv6,
                transparent: false,
                inline_routes: self.inline_routes,
                traits: Default::default(),
                mesh,
            })
        };
        meshes.filter(|mesh| mesh.spans_zones()).map(scope).collect()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Relays {
    /// Of a ZoneIngress or ZoneEgress.
    Zone(Audience),
    /// Of a Dataplane's zone ingress listeners.
    Mesh(Hashed<Scope>),
}

#[derive(PartialEq)]
pub(crate) struct Relayed {
    /// The cluster for each server name.
    by_sni: BTreeMap<String, Str>,
    pub(super) stand_ins: Vec<StandIn>,
    layers: Layers,
    clusters: Hashed<Vec<service::Cluster>>,
}

impl Relayed {
    pub fn add_to(&self, view: &View<'_>, Translation { config, faults, .. }: &mut Translation) {
        self.layers.add_to(config, faults);
        config.endpoints.push(view.get(&Assignments { clusters: self.clusters.clone(), caller: Labels::default() }));
    }

    pub fn chains(&self) -> Vec<ChainPlan> {
        let chain = |(sni, cluster): (&String, &Str)| {
            ChainPlan::new(Terminal::tcp(cluster, &[(cluster, 1)])).for_server_name(sni)
        };
        self.by_sni.iter().map(chain).collect()
    }
}

impl Query for Relays {
    type Output = Relayed;

    fn compute(&self, view: &View<'_>) -> Relayed {
        let (scopes, via, mesh_scoped) = match self {
            Self::Zone(audience) => (audience.scopes(view), audience.via, false),
            Self::Mesh(scope) => (vec![scope.clone()], Via::Ingress, true),
        };
        let (mut by_sni, mut clusters, mut resources) = (BTreeMap::new(), Vec::new(), Resources::default());
        let mut stand_ins = Vec::new();
        for scope in scopes {
            for target in targets(view, &scope.mesh, via, &mut stand_ins) {
                if let Some((names, encoded, cluster)) =
                    &*view.get(&Relay { scope: scope.clone(), target, via, mesh_scoped })
                {
                    // The whole service comes first, and keeps its name.
                    names.iter().for_each(|sni| _ = by_sni.entry(sni.clone()).or_insert_with(|| cluster.name.clone()));
                    resources.extend(encoded);
                    clusters.push(cluster.clone());
                }
            }
        }
        Relayed { by_sni, stand_ins, layers: resources.into_layers(), clusters: Hashed::new(clusters) }
    }
}

fn targets(view: &View<'_>, mesh: &MeshSettings, via: Via, stand_ins: &mut Vec<StandIn>) -> Vec<Target> {
    let name = mesh.name.clone();
    let services = match via {
        Via::Ingress if mesh.services != MeshServicesMode::Exclusive => Some(Names::LocalServices(name)),
        Via::Egress if mesh.through_egress => Some(Names::RemoteServices(name)),
        _ => None,
    };
    let mut targets = Vec::new();
    for service in services.map(|names| view.read(&names)).iter().flat_map(|names| names.iter()) {
        let ways = view.get(&Variants { mesh: mesh.name.clone(), service: service.clone(), via });
        targets.push(Target::service(service.clone()));
        targets.extend(ways.subsets.iter().cloned().map(Target::Tags));
        stand_ins.extend(ways.groups.iter().map(|group| StandIn::new(&mesh.name, group)));
    }
    if via == Via::Ingress {
        targets.extend(view.get(&LocalPorts(mesh.name.clone())).iter().cloned());
    }
    targets
}

/// The ports of the service resources that other zones may call here.
#[derive(Clone, PartialEq, Eq, Hash)]
struct LocalPorts(Str);

impl Query for LocalPorts {
    type Output = Vec<Target>;

    fn compute(&self, view: &View<'_>) -> Vec<Target> {
        let served = Service::all(view, &self.0).into_iter().filter(|service| match service.kind {
            TargetKind::MeshService => service.is_local(),
            kind => kind == TargetKind::MeshMultiZoneService,
        });
        let ports = |service: Service| {
            service.ports().into_iter().map(move |port| Target::port(service.resource.kri().with_section(port.section)))
        };
        served.flat_map(ports).collect()
    }
}

/// One cluster and its server names. Each subset of a service has a cluster of its own, so that a new one is an
/// addition, and never changes what is in use.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Relay {
    scope: Hashed<Scope>,
    target: Target,
    via: Via,
    mesh_scoped: bool,
}

impl Query for Relay {
    type Output = Option<(Vec<String>, Resources, service::Cluster)>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Self { scope, target, via, mesh_scoped } = self.clone();
        let mesh = &scope.mesh.name;
        let (sni, name) = match &target {
            Target::Tags(tags) => (tag_sni(mesh, tags), format!("{mesh}:{}", subset_name(tags)).into()),
            Target::Port(_) => {
                Destination::of(view, mesh, &target).map(|to| (to.sni(mesh), to.cluster(scope.unified_names)))?
            }
        };
        let mut plan =
            ClusterPlan::discovered(&name, if via == Via::Ingress { Origin::Ingress } else { Origin::Egress });
        if via == Via::Egress {
            let cx = Outbound::new(view, &scope, &target)?;
            cx.policies().for_each(|policy| (policy.relay_cluster)(&cx, &mut plan));
        }
        let mut resources = Resources::default();
        resources.add_cluster(mesh_scoped.then(|| Context::new(view, &scope)).as_ref(), plan);
        let names = match &target {
            // Kuma's callers use the older name unless they have a MeshIdentity.
            Target::Port(kri) if mesh_scoped => {
                [Some(kri.sni()), scope.mesh.ca.is_some().then_some(sni)].into_iter().flatten().collect()
            }
            _ => vec![sni],
        };
        Some((names, resources, service::Cluster { scope: scope.clone(), name, target, via }))
    }
}

/// Closes every connection. With it, a zone proxy that has nothing to pass on still listens, as its probes expect.
pub(crate) fn refusal() -> ChainPlan {
    let close = direct_response::v3::Config::default();
    ChainPlan::new(Terminal::Other(Box::new(network_filter("envoy.filters.network.direct_response", &close))))
}
