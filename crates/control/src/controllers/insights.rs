//! Keeps each mesh's MeshInsight and ServiceInsight.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ursa_model::{
    Dataplane, DataplaneInsight, Key, Kind, Mesh, MeshInsight, Resource, Scope, ServiceInsight, Str, Timestamp,
    dataplane::{InboundState, ListenerState},
    insight::is_online,
    label,
    mesh::MeshServicesMode,
    mesh_insight::{DataplaneStat, ServiceStatus, ServiceSummary, ServiceType, Total},
};
use ursa_store::{Commit, Snapshot};

use super::{runner::Controller, tally::Tally};

#[derive(Default)]
pub(super) struct Insights {
    meshes: HashMap<Str, Totals>,
    unsettled: BTreeSet<Str>,
}

#[derive(Default)]
struct Totals {
    resources: Tally<Kind>,
    proxies: Tally<Proxy>,
    instances: Tally<Instance>,
}

/// All that a MeshInsight says about a Dataplane. Most have the same.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Proxy {
    state: State,
    is_gateway: bool,
    launcher_version: Str,
    envoy_version: Str,
    issued_backend: Option<Str>,
    supported_backends: Vec<Str>,
}

/// All that a ServiceInsight says about an inbound or a gateway.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Instance {
    service: Str,
    is_gateway: bool,
    online: bool,
    zone: Str,
    issued_backend: Str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Online,
    Degraded,
    Offline,
}

impl Controller for Insights {
    const NAME: &str = "insights";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, _time: Timestamp) -> Commit {
        let mut proxies = BTreeSet::new();
        for change in now.changes_since(before) {
            let Key { kind, mesh, name } = change.key().clone();
            if kind.is::<Mesh>() {
                self.unsettled.insert(name);
                continue;
            }
            if kind.scope == Scope::Mesh && !kind.read_only {
                let [old, new] = [&change.old, &change.new].map(|side| side.iter().map(|_| kind).collect());
                if self.meshes.entry(mesh.clone()).or_default().resources.replace(old, new) {
                    self.unsettled.insert(mesh.clone());
                }
            }
            if kind.is::<Dataplane>() || kind.is::<DataplaneInsight>() {
                proxies.insert((mesh, name));
            }
        }
        for (mesh, name) in proxies {
            let [old, new] = [before, now].map(|snapshot| facts(snapshot, &mesh, &name).unwrap_or_default());
            let totals = self.meshes.entry(mesh.clone()).or_default();
            if totals.proxies.replace(old.0, new.0) | totals.instances.replace(old.1, new.1) {
                self.unsettled.insert(mesh);
            }
        }
        self.meshes.retain(|_, totals| !totals.resources.is_empty());

        let (mut commit, nothing) = (Commit::new(), Totals::default());
        self.unsettled.retain(|name| {
            let Some(mesh) = now.typed::<Mesh>("", name) else { return false };
            let wanted = self.meshes.get(name).unwrap_or(&nothing).render(name, &mesh);
            let wanted = wanted.into_iter().map(|insight| insight.with_owner(mesh.key().clone()));
            let stale: Vec<_> = wanted.filter(|it| !now.get(&it.key).is_some_and(|old| old.same_content(it))).collect();
            let unsettled = !stale.is_empty();
            stale.into_iter().fold(&mut commit, Commit::put);
            unsettled
        });
        commit
    }
}

fn facts(snapshot: &Snapshot, mesh: &str, name: &str) -> Option<(Vec<Proxy>, Vec<Instance>)> {
    let dataplane = snapshot.typed::<Dataplane>(mesh, name)?;
    let (insight, never_connected) = (snapshot.typed::<DataplaneInsight>(mesh, name), DataplaneInsight::default());
    let insight = insight.as_deref().unwrap_or(&never_connected);
    let (state, is_gateway) = (state(&dataplane, insight), dataplane.is_gateway());

    let version = insight.subscriptions.last().map(|subscription| &subscription.version);
    let known = |text: Option<&Str>| text.filter(|text| !text.is_empty()).cloned().unwrap_or("unknown".into());
    let proxy = Proxy {
        state,
        is_gateway,
        launcher_version: known(version.map(|version| &version.kuma_dp.version)),
        envoy_version: known(version.map(|version| &version.envoy.version)),
        issued_backend: insight.mtls.as_ref().map(|mtls| mtls.issued_backend.clone()),
        supported_backends: insight.mtls.as_ref().map(|mtls| mtls.supported_backends.clone()).unwrap_or_default(),
    };
    let networking = &dataplane.networking;
    let inbounds = networking.inbound.iter().filter(|inbound| inbound.state != InboundState::Ignored);
    let tag_sets = inbounds.map(|inbound| &inbound.tags).chain(networking.gateway.iter().map(|it| &it.tags));
    let instances = tag_sets.filter_map(|tags| {
        Some(Instance {
            service: tags.get(label::SERVICE)?.clone(),
            is_gateway,
            online: state == State::Online,
            zone: tags.value(label::ZONE),
            issued_backend: proxy.issued_backend.clone().unwrap_or_default(),
        })
    });
    let instances = instances.collect();
    Some((vec![proxy], instances))
}

fn state(dataplane: &Dataplane, insight: &DataplaneInsight) -> State {
    let networking = &dataplane.networking;
    let inbounds = networking.inbound.iter().map(|it| it.is_ready() || it.state == InboundState::Ignored);
    let mut ready = inbounds.chain(networking.listeners.iter().map(|it| it.state == ListenerState::Ready));
    if !is_online(&insight.subscriptions) {
        State::Offline
    } else if ready.clone().all(|ready| ready) {
        State::Online
    } else if ready.any(|ready| ready) {
        State::Degraded
    } else {
        State::Offline
    }
}

impl Totals {
    fn render(&self, name: &str, mesh: &Mesh) -> [Resource; 2] {
        let by_tags = mesh.mesh_services_mode() != MeshServicesMode::Exclusive;
        let (mut insight, services) = (self.mesh_insight(), self.services(by_tags));
        if by_tags {
            insight.services.internal = u32::try_from(services.len()).unwrap_or(u32::MAX);
            insight.services.total = insight.services.internal;
        }
        let services = Resource::new(name, ServiceInsight::name_for(name), ServiceInsight { services });
        [Resource::new("", name, insight), services]
    }

    fn mesh_insight(&self) -> MeshInsight {
        let mut insight = MeshInsight::default();
        for (kind, total) in self.resources.iter() {
            insight.resources.insert(kind.name.into(), Total { total });
            insight.policies.extend(kind.policy.map(|_| (kind.name.into(), Total { total })));
        }
        for (proxy, count) in self.proxies.iter() {
            let add = |stat: &mut DataplaneStat| {
                stat.total += count;
                *match proxy.state {
                    State::Online => &mut stat.online,
                    State::Degraded => &mut stat.partially_degraded,
                    State::Offline => &mut stat.offline,
                } += count;
            };
            let add_under =
                |stats: &mut BTreeMap<Str, DataplaneStat>, key: &Str| add(stats.entry(key.clone()).or_default());
            add(&mut insight.dataplanes);
            if proxy.is_gateway {
                add(&mut insight.dataplanes_by_type.gateway);
                add(&mut insight.dataplanes_by_type.gateway_delegated);
            } else {
                add(&mut insight.dataplanes_by_type.standard);
            }
            add_under(&mut insight.dp_versions.kuma_dp, &proxy.launcher_version);
            add_under(&mut insight.dp_versions.envoy, &proxy.envoy_version);
            proxy.issued_backend.iter().for_each(|backend| add_under(&mut insight.mtls.issued_backends, backend));
            proxy
                .supported_backends
                .iter()
                .for_each(|backend| add_under(&mut insight.mtls.supported_backends, backend));
        }
        insight
    }

    /// A mesh that has only MeshServices still lists its gateways here, since they have none.
    fn services(&self, by_tags: bool) -> BTreeMap<Str, ServiceSummary> {
        let mut services = BTreeMap::<Str, ServiceSummary>::new();
        for (instance, count) in self.instances.iter().filter(|(instance, _)| by_tags || instance.is_gateway) {
            let service = services.entry(instance.service.clone()).or_default();
            let dataplanes = &mut service.dataplanes;
            dataplanes.total += count;
            *if instance.online { &mut dataplanes.online } else { &mut dataplanes.offline } += count;
            service.status = match (dataplanes.online, dataplanes.offline) {
                (0, _) => ServiceStatus::Offline,
                (_, 0) => ServiceStatus::Online,
                _ => ServiceStatus::PartiallyDegraded,
            };
            if instance.is_gateway {
                service.service_type = ServiceType::GatewayDelegated;
            }
            if !instance.issued_backend.is_empty() {
                *service.issued_backends.entry(instance.issued_backend.clone()).or_default() += count;
            }
            if let Err(place) = service.zones.binary_search(&instance.zone)
                && !instance.zone.is_empty()
            {
                service.zones.insert(place, instance.zone.clone());
            }
        }
        services
    }
}
