//! Who has yet to confirm a stage.

use std::{fmt, sync::Arc, time::Duration};

use ursa_model::{
    DataplaneInsight, Resource, Spec, Str, Timestamp, Zone, ZoneEgressInsight, ZoneInsight, insight::Subscription,
    label,
};
use ursa_store::Snapshot;

use super::{Rotation, data, digest};
use crate::proxies::insight::subscriptions;

pub(super) const DEFAULT_CERT_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) enum Laggard<'a> {
    /// Its proxies may be running, and it may be renewing their certificates.
    OfflineZone(&'a Str),
    /// It has not published an identity's next authority.
    UnpreparedZone(&'a Str),
    /// One that was written in a zone, where global cannot add the next authority to it.
    Trust(Arc<Resource>),
    Proxy {
        insight: &'a Resource,
        /// If it is disconnected, when its certificate has surely expired. Until then it may be taking calls.
        until: Option<Timestamp>,
    },
}

impl Rotation {
    pub(super) fn laggards<'a>(&'a self, snapshot: &'a Snapshot, now: Timestamp) -> impl Iterator<Item = Laggard<'a>> {
        let (mesh, backend) = (&self.record.key.mesh, &self.current.backend);
        let is_certified = move |insight: &Resource| match insight.spec::<DataplaneInsight>() {
            Some(spec) => spec.mtls.as_ref().is_some_and(|mtls| mtls.issued_backend == backend.name),
            None => subscriptions(insight).iter().any(|each| each.authorities.contains(mesh)),
        };
        let wanted = digest(data(&self.current.cert));
        let lifetime = backend.cert_lifetime().map_or(DEFAULT_CERT_LIFETIME, |lifetime| lifetime.to_std());
        let insights = snapshot.list_in(DataplaneInsight::kind(), mesh).chain(snapshot.list(ZoneEgressInsight::kind()));
        let proxies = insights.filter(move |insight| is_certified(insight)).filter_map(move |insight| {
            let latest = latest(subscriptions(insight))?;
            // An egress holds a mesh's secrets only while it serves that mesh.
            let has_left = insight.key.kind.is::<ZoneEgressInsight>()
                && latest.status.total.responses_acknowledged.0 > 0
                && !latest.authorities.contains(mesh);
            let until = latest.disconnect_time.and_then(|time| time.checked_add(lifetime).ok());
            let is_behind = !latest.authorities.has(mesh, &wanted) && !has_left && until.is_none_or(|end| now < end);
            is_behind.then_some(Laggard::Proxy { insight, until })
        });
        offline_zones(snapshot).chain(proxies).take_while(|_| !self.next.force)
    }
}

pub(super) fn offline_zones(snapshot: &Snapshot) -> impl Iterator<Item = Laggard<'_>> {
    let zones = snapshot.list(Zone::kind()).map(|zone| &zone.key.name);
    zones.filter(|zone| is_offline(snapshot, zone)).map(Laggard::OfflineZone)
}

pub(super) fn is_offline(snapshot: &Snapshot, zone: &str) -> bool {
    snapshot.typed::<Zone>("", zone).is_some()
        && snapshot.typed::<ZoneInsight>("", zone).is_none_or(|it| !it.is_online() || it.proxies_unknown)
}

pub(super) fn latest(subscriptions: &[Subscription]) -> Option<&Subscription> {
    subscriptions.iter().rfind(|each| each.is_open()).or(subscriptions.last())
}

impl fmt::Display for Laggard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OfflineZone(zone) => write!(f, "zone {zone}, which is offline"),
            Self::UnpreparedZone(zone) => write!(f, "zone {zone}, whose MeshTrust lists no new authority yet"),
            Self::Trust(trust) => {
                let (name, zone) = (trust.display_name(), trust.labels.value(label::ZONE));
                write!(f, "MeshTrust {name} in zone {zone}, to which you must add the new authority there")
            }
            Self::Proxy { insight, until } => {
                write!(f, "{} {}", insight.key.kind.name.trim_end_matches("Insight"), insight.display_name())?;
                insight.labels.get(label::ZONE).map_or(Ok(()), |zone| write!(f, " in zone {zone}"))?;
                until.map_or(Ok(()), |end| write!(f, ", which is offline, until {end:.0}"))
            }
        }
    }
}
