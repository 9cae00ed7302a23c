//! The endpoints of a destination, before any policy.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::Arc,
};

use ursa_engine::{Query, View};
use ursa_model::{
    Dataplane, Key, Labels, MeshService, Resource, Spec, Str, TargetKind, Typed,
    dataplane::Inbound,
    label,
    service::{Selector, ServiceState},
};

use super::{
    Service, Target,
    gates::{Egresses, Gates, Ingresses, LostIngresses, MeshEgresses, resolve, without},
    tags_match,
};
use crate::{
    Hashed, MeshSettings,
    plan::{Endpoint, Locality},
    world::{
        addresses,
        index::{Bucket, Offers, rarest},
        labelled, object,
    },
};

/// Who is asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Via {
    Sidecar,
    /// Sees only this zone.
    Ingress,
    /// Sees only other zones.
    Egress,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Members {
    pub mesh: Hashed<MeshSettings>,
    pub target: Target,
    pub via: Via,
}

impl Query for Members {
    type Output = Vec<Endpoint>;

    /// An ingress that has stopped answering is left out, unless nothing else is left to try.
    fn compute(&self, view: &View<'_>) -> Vec<Endpoint> {
        let lost = if self.sees_other_zones() { view.get(&LostIngresses) } else { Arc::default() };
        let endpoints = self.except(view, &lost);
        if endpoints.is_empty() && !lost.is_empty() { self.except(view, &Lost::new()) } else { endpoints }
    }
}

type Lost = BTreeSet<SocketAddr>;

impl Members {
    fn except(&self, view: &View<'_>, lost: &Lost) -> Vec<Endpoint> {
        let kri = match &self.target {
            Target::Tags(tags) => return self.tagged(view, tags, lost),
            Target::Port(kri) => kri,
        };
        let Some(service) = Service::find(view, kri) else { return Vec::new() };
        let Some(port) = service.port(&kri.section) else { return Vec::new() };
        if service.kind == TargetKind::MeshExternalService {
            let tags = &service.resource.labels;
            let locality = Locality { zone: tags.value(label::ZONE), ..Locality::default() };
            let template = Endpoint { tags: tags.clone(), weight: 1, locality, ..Endpoint::default() };
            return match &*view.get(&MeshEgresses(self.mesh.name.clone())) {
                Some(own) => at_each(&own.gates, &template).collect(),
                None => at_each(&view.get(&Egresses), &template).collect(),
            };
        }
        let multi_zone = service.kind == TargetKind::MeshMultiZoneService;
        let parts = service.parts(view);
        let mut members: Vec<_> =
            parts.iter().map(|part| self.of_mesh_service(view, part, port.number, multi_zone, lost)).collect();
        if multi_zone {
            weigh_zones(&parts, &mut members);
        }
        members.concat()
    }

    fn sees_other_zones(&self) -> bool {
        self.via != Via::Ingress && self.mesh.spans_zones()
    }

    fn tagged(&self, view: &View<'_>, tags: &Labels, lost: &Lost) -> Vec<Endpoint> {
        let (mesh, service) = (self.mesh.name.clone(), tags.value(label::SERVICE));
        let mut endpoints = Vec::new();
        if self.via != Via::Egress {
            let dataplanes = view.read(&Bucket::Tagged(mesh.clone(), (label::SERVICE.into(), service.clone())));
            endpoints = local(view, dataplanes.values(), |inbound| tags_match(tags, &inbound.tags));
        }
        if !self.sees_other_zones() {
            return endpoints;
        }

        // Each ingress of a zone offers all of that zone's instances, so the first speaks for them.
        let offers = view.read(&Offers { mesh, service });
        let mut zones = BTreeMap::new();
        for offer in offers.values() {
            let (gates, _) = zones.entry(&offer.zone).or_insert_with(|| (Gates::new(), &offer.instances));
            gates.extend(resolve(view, [(&offer.address, offer.port)]));
        }
        zones.retain(|_, (gates, _)| {
            let had_none = gates.is_empty();
            *gates = without(lost, gates);
            had_none || !gates.is_empty()
        });
        if self.via == Via::Sidecar && self.mesh.through_egress {
            let egresses = view.get(&Egresses);
            zones.values_mut().for_each(|(gates, _)| gates.clone_from(&egresses));
        }

        // An instance weighs the same wherever it is.
        let count = |gates: &Gates| u32::try_from(gates.len()).unwrap_or(u32::MAX).max(1);
        let unit = zones.values().map(|(gates, _)| count(gates)).fold(1, common_multiple);
        endpoints.iter_mut().for_each(|endpoint| endpoint.weight = unit);
        for (zone, (gates, instances)) in zones {
            let locality =
                Locality { zone: zone.clone(), priority: self.mesh.locality_aware.into(), ..Locality::default() };
            for (offered, instances) in instances.iter().filter(|(offered, _)| tags_match(tags, offered)) {
                let weight = gate_weight(*instances, unit, count(&gates));
                let template = Endpoint {
                    tags: offered.clone(),
                    weight,
                    remote: true,
                    locality: locality.clone(),
                    ..Endpoint::default()
                };
                endpoints.extend(at_each(&gates, &template));
            }
        }
        endpoints
    }

    fn of_mesh_service(
        &self,
        view: &View<'_>,
        service: &Service,
        port: u32,
        only_available: bool,
        lost: &Lost,
    ) -> Vec<Endpoint> {
        let (resource, mesh) = (&service.resource, &self.mesh.name);
        let Some(spec) = resource.spec::<MeshService>() else { return Vec::new() };
        let Some(port) = spec.ports.iter().find(|each| each.port == port) else { return Vec::new() };
        if service.is_local() {
            return local(view, selected_dataplanes(view, mesh, &spec.selector).iter(), |inbound| {
                port.leads_to(inbound)
            });
        }
        if !self.sees_other_zones() || (only_available && spec.state != ServiceState::Available) {
            return Vec::new();
        }
        let zone = resource.labels.value(label::ZONE);
        let locality = Locality { zone: zone.clone(), priority: 1, ..Locality::default() };
        let template = Endpoint {
            tags: [(label::ZONE, zone.clone())].into(),
            weight: 1,
            remote: true,
            locality,
            ..Endpoint::default()
        };
        at_each(&without(lost, &view.get(&Ingresses { mesh: mesh.clone(), zone })), &template).collect()
    }
}

/// Keeps the sum of a locality's weights within the 32 bits that Envoy allows.
const MAX_WEIGHT: u32 = 10_000;

/// An instance weighs the same wherever it is. A service whose instances are not known counts as one at each gate.
fn weigh_zones(parts: &[Service], members: &mut [Vec<Endpoint>]) {
    let count = |gates: &[Endpoint]| u32::try_from(gates.len()).unwrap_or(u32::MAX).max(1);
    let remote = parts.iter().zip(&*members).filter(|(part, _)| !part.is_local());
    let unit = remote.map(|(_, gates)| count(gates)).fold(1, common_multiple);
    for (part, endpoints) in parts.iter().zip(members) {
        let instances =
            part.resource.labels.get(label::INSTANCES).and_then(|text| text.parse().ok()).filter(|_| !part.is_local());
        let weight = instances.map_or(unit, |instances| gate_weight(instances, unit, count(endpoints)));
        endpoints.iter_mut().for_each(|endpoint| endpoint.weight = weight);
    }
}

/// A zone's gates divide its instances' weight between them.
fn gate_weight(instances: u32, unit: u32, gates: u32) -> u32 {
    (instances.clamp(1, MAX_WEIGHT) * (unit / gates).max(1)).min(MAX_WEIGHT * 100)
}

fn common_multiple(a: u32, b: u32) -> u32 {
    (1..=b).map(|times| a.saturating_mul(times)).find(|multiple| multiple % b == 0).unwrap_or(a).min(MAX_WEIGHT)
}

fn at_each<'a>(gates: &'a Gates, template: &'a Endpoint) -> impl Iterator<Item = Endpoint> + 'a {
    gates.iter().map(|(address, port)| Endpoint { address: address.clone(), port: *port, ..template.clone() })
}

fn selected_dataplanes(view: &View<'_>, mesh: &Str, selector: &Selector) -> Vec<Arc<Resource>> {
    if let Some(reference) = &selector.dataplane_ref {
        return object::<Dataplane>(view, mesh, &reference.name).iter().map(|each| each.resource().clone()).collect();
    }
    if let Some(tags) = &selector.dataplane_tags {
        let Some(pair) = rarest(tags) else { return Vec::new() };
        let candidates = view.read(&Bucket::Tagged(mesh.clone(), pair));
        return candidates.values().filter(|each| super::selects(selector, each)).cloned().collect();
    }
    let labels = selector.dataplane_labels.as_ref().map(|labels| labels.match_labels.clone().unwrap_or_default());
    labels.map(|labels| labelled(view, Dataplane::kind(), mesh, &labels)).unwrap_or_default()
}

/// The inbounds of this zone that stand behind a destination, ready or not: each a Dataplane, and a position in it.
pub(crate) fn local_inbounds(view: &View<'_>, mesh: &Str, target: &Target) -> Vec<(Key, usize)> {
    let mut found = Vec::new();
    let mut add = |dataplane: &Resource, wanted: &dyn Fn(&Inbound) -> bool| {
        let inbounds = dataplane.spec::<Dataplane>().into_iter().flat_map(|it| &it.networking.inbound).enumerate();
        found.extend(inbounds.filter(|(_, it)| wanted(it)).map(|(position, _)| (dataplane.key.clone(), position)));
    };
    match target {
        Target::Tags(tags) => {
            let dataplanes =
                view.read(&Bucket::Tagged(mesh.clone(), (label::SERVICE.into(), tags.value(label::SERVICE))));
            dataplanes.values().for_each(|it| add(it, &|inbound| tags_match(tags, &inbound.tags)));
        }
        Target::Port(kri) => {
            let Some(service) = Service::find(view, kri) else { return Vec::new() };
            let number = service.port(&kri.section).map(|port| port.number);
            for part in service.parts(view).iter().filter(|part| part.is_local()) {
                let Some(spec) = part.resource.spec::<MeshService>() else { continue };
                let Some(port) = spec.ports.iter().find(|each| Some(each.port) == number) else { continue };
                let dataplanes = selected_dataplanes(view, mesh, &spec.selector);
                dataplanes.iter().for_each(|it| add(it, &|inbound| port.leads_to(inbound)));
            }
        }
    }
    found
}

/// Where callers in this zone reach an inbound.
pub(crate) fn inbound_address(view: &View<'_>, dataplane: &Dataplane, inbound: &Inbound) -> Option<Str> {
    let candidates = [&dataplane.networking.advertised_address, &inbound.address, &dataplane.networking.address];
    addresses(view, candidates.into_iter().find(|address| !address.is_empty())?).into_iter().next()
}

/// The ready inbounds that `wanted` picks.
fn local<'a>(
    view: &View<'_>,
    dataplanes: impl Iterator<Item = &'a Arc<Resource>>,
    wanted: impl Fn(&Inbound) -> bool,
) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    for dataplane in dataplanes.filter_map(Typed::<Dataplane>::new) {
        for inbound in dataplane.networking.inbound.iter().filter(|inbound| inbound.is_ready() && wanted(inbound)) {
            let Some(address) = inbound_address(view, &dataplane, inbound) else { continue };
            let zone =
                inbound.tags.get(label::ZONE).or(dataplane.labels().get(label::ZONE)).cloned().unwrap_or_default();
            endpoints.push(Endpoint {
                tags: inbound.tags.clone(),
                labels: dataplane.labels().clone(),
                weight: 1,
                locality: Locality { zone, ..Locality::default() },
                ..Endpoint::at(address, inbound.port)
            });
        }
    }
    endpoints
}
