//! Who has yet to confirm a stage.

use std::{fmt, time::Duration};

use ursa_model::{
    DataplaneInsight, Resource, Spec, Str, Timestamp, Zone, ZoneEgressInsight, ZoneInsight, insight::Subscription,
    label,
};
use ursa_store::Snapshot;

use super::{Rotation, data, digest};
use crate::proxies::insight::subscriptions;

const DEFAULT_CERT_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) enum Laggard<'a> {
    /// Its proxies may be running, and it may be renewing their certificates.
    OfflineZone(&'a Str),
    Proxy {
        insight: &'a Resource,
        /// If it is disconnected, when its certificate has surely expired. Until then it may be taking calls.
        until: Option<Timestamp>,
    },
}

impl Rotation {
    pub(super) fn laggards<'a>(&'a self, snapshot: &'a Snapshot, now: Timestamp) -> impl Iterator<Item = Laggard<'a>> {
        let (mesh, backend) = (&self.record.key.mesh, &self.current.backend);
        let is_online = |zone: &Str| {
            snapshot.typed::<ZoneInsight>("", zone).is_some_and(|it| it.is_online() && !it.proxies_unknown)
        };
        let zones = snapshot.list(Zone::kind()).map(|zone| &zone.key.name).filter(move |zone| !is_online(zone));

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
        zones.map(Laggard::OfflineZone).chain(proxies).take_while(|_| !self.next.force)
    }
}

fn latest(subscriptions: &[Subscription]) -> Option<&Subscription> {
    subscriptions.iter().rfind(|each| each.is_open()).or(subscriptions.last())
}

impl fmt::Display for Laggard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OfflineZone(zone) => write!(f, "zone {zone}, which is offline"),
            Self::Proxy { insight, until } => {
                write!(f, "{} {}", insight.key.kind.name.trim_end_matches("Insight"), insight.display_name())?;
                insight.labels.get(label::ZONE).map_or(Ok(()), |zone| write!(f, " in zone {zone}"))?;
                until.map_or(Ok(()), |end| write!(f, ", which is offline, until {end:.0}"))
            }
        }
    }
}
