//! Makes a MeshService for each service that the zone's Dataplanes offer. Hand-written ones are never touched.

use std::collections::{BTreeMap, HashMap};

use ursa_model::{
    Body, Dataplane, IntOrString, Key, Labels, Mesh, MeshService, Resource, Spec, Str, Timestamp,
    common::LabelSelector,
    dataplane::Inbound,
    label,
    mesh::MeshServicesMode,
    service::{Port, Selector, section_name},
    syntax,
};
use ursa_store::{Commit, Snapshot};

use super::{Settings, propagation};
use crate::controllers::{
    generated_labels,
    runner::Controller,
    unsettled::{Unsettled, Wanted, is_local},
};

const MANAGER: &str = "meshservice-generator";

pub(super) struct Generator {
    zone: Str,
    settings: Settings,
    offers: HashMap<Key, Offers>,
    unsettled: Unsettled,
}

/// By the age and name of their Dataplanes, oldest first.
type Offers = BTreeMap<(Timestamp, Str), Offer>;

/// What one Dataplane says of one service.
struct Offer {
    ports: Vec<Port>,
    labels: Labels,
}

impl Generator {
    pub fn new(zone: &Str, settings: &Settings) -> Self {
        Self { zone: zone.clone(), settings: settings.clone(), offers: HashMap::new(), unsettled: Unsettled::default() }
    }

    fn offered_by(&self, resource: &Resource) -> Vec<(Key, Offer)> {
        let mut services = BTreeMap::<&Str, Vec<&Inbound>>::new();
        for inbound in resource.spec::<Dataplane>().iter().flat_map(|dataplane| &dataplane.networking.inbound) {
            let name = match self.settings.by_workload {
                true => resource.labels.get(label::WORKLOAD),
                false => inbound.tags.get(label::SERVICE),
            };
            if let Some(name) = name.filter(|name| syntax::is_strict_dns_label(name)) {
                services.entry(name).or_default().push(inbound);
            }
        }
        let offer = |(name, inbounds): (&Str, Vec<&Inbound>)| {
            let allowed = self.settings.propagated_labels.as_deref();
            let labels = allowed.map(|allowed| propagation::offered(&resource.labels, &inbounds, allowed));
            let offer = Offer { ports: ports_of(&inbounds), labels: labels.unwrap_or_default() };
            (Key::of::<MeshService>(resource.key.mesh.clone(), name.clone()), offer)
        };
        services.into_iter().map(offer).collect()
    }

    fn generate(&self, key: &Key, stored: Option<&Resource>, offers: &Offers) -> Resource {
        let mut service = stored.and_then(Resource::spec::<MeshService>).cloned().unwrap_or_default();
        // While Dataplanes disagree, as in a rolling change, the ports stay until the last that has them is gone.
        if !offers.values().any(|offer| offer.ports == service.ports) {
            service.ports = offers.values().next().map(|oldest| oldest.ports.clone()).unwrap_or_default();
        }
        service.selector = if self.settings.by_workload {
            let match_labels = Some([(label::WORKLOAD, key.name.clone())].into());
            Selector { dataplane_labels: Some(LabelSelector { match_labels }), ..Selector::default() }
        } else {
            Selector { dataplane_tags: Some([(label::SERVICE, key.name.clone())].into()), ..Selector::default() }
        };

        let mut labels = stored.map(|stored| stored.labels.without(label::GRACE_PERIOD_START)).unwrap_or_default();
        if self.settings.propagated_labels.is_some() {
            labels = propagation::replace(&labels, offers.values().map(|offer| &offer.labels));
        }
        let own = generated_labels(key, &self.zone, MANAGER).with(label::DISPLAY_NAME, key.name.clone());
        let resource = Resource::from_body(key.clone(), Body::new(service)).with_labels(labels.merged(&own));
        let resource = resource.with_owner(Key::global::<Mesh>(key.mesh.clone()));
        Resource { status: stored.and_then(|stored| stored.status.clone()), ..resource }
    }

    /// The start of the grace period is kept on the service, so that it runs on under another leader.
    fn retire(&self, stored: &Resource, time: Timestamp) -> Wanted {
        let Ok(start) = stored.labels.value(label::GRACE_PERIOD_START).parse::<Timestamp>() else {
            // With no colons it is a valid label, so that the service can be exported and applied.
            let start = time.strftime("%Y%m%dT%H%M%SZ").to_string();
            return stored.clone().with_labels(stored.labels.with(label::GRACE_PERIOD_START, start)).into();
        };
        match start.checked_add(self.settings.grace_period) {
            Ok(end) if end <= time => Wanted::Nothing,
            Ok(end) => Wanted::AsItIsUntil(end),
            Err(_) => Wanted::AsItIs,
        }
    }
}

impl Controller for Generator {
    const NAME: &str = "services";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        if !self.settings.generate {
            return Commit::new();
        }
        let mut unsettled = std::mem::take(&mut self.unsettled);
        for change in now.changes_of(Dataplane::kind(), before) {
            let place = |dataplane: &Resource| (dataplane.created, dataplane.key.name.clone());
            if let Some(old) = &change.old {
                for (key, _) in self.offered_by(old) {
                    if self.offers.get_mut(&key).is_some_and(|all| all.remove(&place(old)).is_some() && all.is_empty())
                    {
                        self.offers.remove(&key);
                    }
                    unsettled.insert(key);
                }
            }
            let Some(new) = &change.new else { continue };
            for (key, offer) in self.offered_by(new) {
                self.offers.entry(key.clone()).or_default().insert(place(new), offer);
                unsettled.insert(key);
            }
        }
        unsettled.extend(now.changes_of(MeshService::kind(), before).map(|change| change.key().clone()));
        for change in now.changes_of(Mesh::kind(), before) {
            let mesh = &change.key().name;
            unsettled.extend(now.list_in(MeshService::kind(), mesh).map(|service| service.key.clone()));
            unsettled.extend(self.offers.keys().filter(|key| key.mesh == *mesh).cloned());
        }

        let commit = unsettled.settle(now, time, |key, stored| {
            let Some(mesh) = now.typed::<Mesh>("", &key.mesh) else { return Wanted::AsItIs };
            match (stored.map(AsRef::as_ref), self.offers.get(key)) {
                (Some(stored), _) if !is_local(stored) || !stored.labels.has(label::MANAGED_BY, MANAGER) => {
                    Wanted::AsItIs
                }
                _ if mesh.mesh_services_mode() == MeshServicesMode::Disabled => Wanted::Nothing,
                (stored, Some(offers)) => self.generate(key, stored, offers).into(),
                (Some(stored), None) => self.retire(stored, time),
                (None, None) => Wanted::AsItIs,
            }
        });
        self.unsettled = unsettled;
        commit
    }

    fn next_deadline(&self) -> Option<Timestamp> {
        self.unsettled.next_deadline()
    }
}

/// One port may be served on several addresses, and is listed once.
fn ports_of(inbounds: &[&Inbound]) -> Vec<Port> {
    let mut ports: Vec<Port> = Vec::new();
    for inbound in inbounds {
        if !ports.iter().any(|port| port.port == inbound.port) {
            ports.push(Port {
                name: Some(section_name(Some(&inbound.name), inbound.port)),
                port: inbound.port,
                target_port: Some(IntOrString::Int(inbound.port.into())),
                app_protocol: inbound.declared_protocol().unwrap_or_default(),
            });
        }
    }
    ports
}
