//! Answers the REST API's questions about changes and calls. Only a zone can translate, so global asks the zones,
//! and a zone asks global about the others.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use ursa_api::{Problem, ports};
use ursa_control::{driver::Driver, sandbox::Sandbox};
use ursa_kds::{Answerers, Question, Rehearsal, zone};
use ursa_model::{
    Dataplane, Resource, Spec, Str, Timestamp, Zone, label,
    preview::{
        Analysis, CallRequest, Explanation, MapRequest, NotPreviewed, Preview, ProxyGroup, Reception, ServiceMap,
        Setback,
    },
};
use ursa_store::{Change, Snapshot, Store};
use ursa_translate::{
    access::changed_calls,
    analysis::Survey,
    diff::ZoneDiff,
    explain::{Arrival, Departure},
};

use super::{Core, controllers, installation, kds, replicas::Zones};

pub(super) const ZONES_AT_ONCE: usize = 32;

#[derive(Clone)]
pub struct Previews {
    pub(super) store: Store,
    pub(super) sandbox: Sandbox,
    pub(super) place: Place,
}

#[derive(Clone)]
pub(super) enum Place {
    Global(Zones),
    /// With the way to global, if it has one.
    Zone(Str, Option<Arc<zone::Settings>>),
}

#[derive(Serialize, Deserialize)]
struct Diff(Rehearsal);

impl Question for Diff {
    const SUBJECT: &'static str = "diff";

    type Answer = ZoneDiff;
}

/// The Dataplane goes by what its copy on global shares with it.
#[derive(Serialize, Deserialize)]
struct Depart {
    mesh: Str,
    namespace: Str,
    display_name: Str,
    request: CallRequest,
}

impl Question for Depart {
    const SUBJECT: &'static str = "depart";

    type Answer = Option<Departure>;
}

#[derive(Serialize, Deserialize)]
struct Arrive {
    zone: Str,
    arrival: Arrival,
}

impl Question for Arrive {
    const SUBJECT: &'static str = "arrive";

    type Answer = Vec<Reception>;
}

impl Previews {
    pub fn on_global(core: &Core, zones: Zones) -> Self {
        Self::new(core, None, Place::Global(zones))
    }

    pub fn in_zone(core: &Core, driver: Driver) -> Result<Self> {
        let global = kds::client_settings(core, Answerers::default())?.map(Arc::new);
        Ok(Self::new(core, Some(driver), Place::Zone((*core.settings.zone_name).clone(), global)))
    }

    fn new(Core { settings, store, .. }: &Core, driver: Option<Driver>, place: Place) -> Self {
        let sandbox = Sandbox::new(installation(settings), controllers::service_settings(settings), driver);
        Self { store: store.clone(), sandbox, place }
    }

    /// Adds the questions that the other side of KDS may ask.
    pub fn answering(&self, answerers: Answerers) -> Answerers {
        let (first, second, third) = (self.clone(), self.clone(), self.clone());
        let answerers = self.answering_maps(answerers).with(move |question| first.clone().arrive(question));
        let Place::Zone(zone, _) = self.place.clone() else { return answerers };
        answerers
            .with(move |question| second.clone().rehearse(zone.clone(), question))
            .with(move |question| third.clone().depart(question))
    }

    async fn rehearse(self, zone: Str, Diff(rehearsal): Diff) -> Result<ZoneDiff, String> {
        let snapshot = self.store.snapshot();
        let rehearsed = rehearsal.arrive(self.store.registry(), &snapshot)?;
        let mut diff = self.sandbox.diff(snapshot, rehearsed.writes).await?;
        let refused = |(mesh, resource, message)| Setback { zone: zone.clone(), mesh, resource, message };
        diff.setbacks.extend(rehearsed.refusals.into_iter().map(refused));
        Ok(diff)
    }

    async fn depart(
        self,
        Depart { mesh, namespace, display_name, request }: Depart,
    ) -> Result<Option<Departure>, String> {
        let snapshot = self.store.snapshot();
        let is_it =
            |it: &&Arc<Resource>| *it.display_name() == display_name && it.labels.value(label::NAMESPACE) == namespace;
        let Some(key) = snapshot.list_in(Dataplane::kind(), &mesh).find(is_it).map(|it| it.key.clone()) else {
            return Ok(None);
        };
        self.sandbox.depart(snapshot, key, request).await
    }

    /// Answers it here, or passes it on towards its zone.
    async fn arrive(self, question: Arrive) -> Result<Vec<Reception>, String> {
        match &self.place {
            Place::Zone(own, _) if *own == question.zone => {
                self.sandbox.arrive(self.store.snapshot(), question.arrival).await
            }
            Place::Zone(_, Some(global)) => zone::ask_global(global, &question).await,
            Place::Zone(_, None) => Err("this zone has no global to ask".into()),
            Place::Global(zones) => zones.ask(&question.zone, &question).await,
        }
    }

    async fn diff_everywhere(
        zones: &Zones,
        snapshot: &Snapshot,
        changes: &[Change],
    ) -> Result<Vec<(Str, Result<ZoneDiff, String>)>, Problem> {
        let question = &Diff(Rehearsal::of(changes, snapshot).map_err(Problem::bad_request)?);
        let names: Vec<Str> =
            snapshot.list(Zone::kind()).filter(|_| !question.0.is_empty()).map(|it| it.key.name.clone()).collect();
        let ask = |zone: Str| async move {
            let answer = zones.ask(&zone, question).await;
            (zone, answer)
        };
        Ok(stream::iter(names).map(ask).buffered(ZONES_AT_ONCE).collect().await)
    }
}

#[async_trait]
impl ports::Previews for Previews {
    async fn effect(&self, snapshot: &Snapshot, changes: &[Change]) -> Result<Preview, Problem> {
        let answers = match &self.place {
            Place::Global(zones) => Self::diff_everywhere(zones, snapshot, changes).await?,
            Place::Zone(zone, _) => {
                let writes = changes.iter().map(|it| (it.key().clone(), it.new.as_deref().cloned())).collect();
                let diff = self.sandbox.diff(snapshot.clone(), writes).await;
                vec![(zone.clone(), diff.map_err(|reason| format!("zone {zone} has no answer: {reason}")))]
            }
        };
        let join = move || {
            let (mut preview, mut groups, mut traffic) = (Preview::default(), Vec::new(), Vec::new());
            for (zone, answer) in answers {
                match answer {
                    Ok(diff) => {
                        groups.extend(diff.groups);
                        preview.setbacks.extend(diff.setbacks);
                        traffic.push(diff.traffic);
                    }
                    Err(reason) => preview.not_previewed.push(NotPreviewed { zone, reason }),
                }
            }
            Preview { groups: ProxyGroup::merge(groups), calls: changed_calls(&traffic), ..preview }
        };
        tokio::task::spawn_blocking(join).await.map_err(Problem::internal)
    }

    async fn explain(
        &self,
        snapshot: &Snapshot,
        from: &Resource,
        request: CallRequest,
    ) -> Result<Explanation, Problem> {
        let departure = match &self.place {
            Place::Zone(..) => self.sandbox.depart(snapshot.clone(), from.key.clone(), request).await,
            Place::Global(zones) => {
                let zone = from
                    .labels
                    .get(label::ZONE)
                    .ok_or_else(|| Problem::bad_request("this proxy belongs to no zone"))?;
                let (mesh, namespace) = (from.key.mesh.clone(), from.labels.value(label::NAMESPACE));
                zones.ask(zone, &Depart { mesh, namespace, display_name: from.display_name().clone(), request }).await
            }
        };
        let lacking = || {
            Problem::bad_request(format!(
                "{} has no configuration: it has gone, or its address does not resolve",
                from.key
            ))
        };
        let departure = departure.map_err(Problem::unavailable)?.ok_or_else(lacking)?;
        let onward: Vec<_> =
            departure.onward.iter().map(|it| Arrive { zone: it.zone.clone(), arrival: it.arrival.clone() }).collect();
        let answers = stream::iter(onward).map(|it| self.clone().arrive(it)).buffered(ZONES_AT_ONCE).collect().await;
        Ok(departure.complete(answers))
    }

    async fn map(&self, request: MapRequest) -> Result<ServiceMap, Problem> {
        self.clone().draw(request).await.map_err(Problem::unavailable)
    }

    async fn analyze(&self, snapshot: &Snapshot, mesh: &str, expires_within: Duration) -> Result<Analysis, Problem> {
        let now = Timestamp::now();
        let horizon = now.checked_add(expires_within).unwrap_or(Timestamp::MAX);
        let survey = Survey { now, horizon, federated: matches!(self.place, Place::Zone(_, Some(_))) };
        let findings = self.sandbox.analyze(snapshot.clone(), mesh.into(), survey).await;
        Ok(Analysis { findings: findings.map_err(Problem::unavailable)? })
    }
}
