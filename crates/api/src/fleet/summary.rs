use std::collections::BTreeMap;

use ursa_model::{Spec, Str, Timestamp, Zone, ZoneInsight, records};

use super::Member;
use crate::call::{Answer, Call, json};

records! {
    /// This control plane, and totals of the proxies that the caller may read.
    pub struct Summary {
        /// Absent on global.
        pub zone: Str,
        /// It is a zone under a global.
        pub federated: bool,
        /// Its store keeps commits, so that history, rollback and rollouts work.
        pub has_history: bool,
        #[always]
        pub zones: Vec<ZoneSummary>,
    }

    pub struct ZoneSummary {
        #[always]
        pub name: Str,
        /// Only on global, for a caller who may read the Zone.
        pub link: Option<ZoneLink>,
        #[always]
        pub proxies: usize,
        #[always]
        pub online: usize,
        /// Those that a rejection keeps on old configuration.
        #[always]
        pub rejecting: usize,
        /// Those whose certificates should have been renewed by now.
        #[always]
        pub expiring: usize,
        /// When the first certificate of a connected proxy expires.
        pub first_expiry: Option<Timestamp>,
        /// How many connected proxies run each version.
        #[always]
        pub launcher_versions: BTreeMap<Str, usize>,
        #[always]
        pub envoy_versions: BTreeMap<Str, usize>,
    }

    /// A zone's connection to global.
    pub struct ZoneLink {
        #[always]
        pub online: bool,
        #[always]
        pub enabled: bool,
        /// When it connected or, if it is offline, when it left. Absent if it has never connected.
        pub since: Option<Timestamp>,
        /// Its control plane's.
        pub version: Str,
    }
}

/// `GET /_summary`.
pub(crate) fn summary(call: &Call) -> Answer {
    call.allow_only(&[])?;
    let (here, now) = (call.api.settings.zone.as_ref(), Timestamp::now());
    let mut zones = BTreeMap::<&str, ZoneSummary>::new();
    if let Some(here) = here {
        zones.entry(here).or_default();
    }
    for zone in call.snapshot.list(Zone::kind()).filter(|zone| here.is_none() && call.may_read(&zone.key)) {
        let insight = call.snapshot.typed::<ZoneInsight>("", &zone.key.name);
        let latest = insight.as_ref().and_then(|it| it.subscriptions.iter().max_by_key(|it| it.is_open()));
        zones.entry(&zone.key.name).or_default().link = Some(ZoneLink {
            online: latest.is_some_and(|it| it.is_open()),
            enabled: zone.spec::<Zone>().is_some_and(Zone::is_enabled),
            since: latest.and_then(|it| it.disconnect_time.or(it.connect_time)),
            version: latest.map(|it| it.version.kuma_cp.version.clone()).unwrap_or_default(),
        });
    }
    for member in Member::all(call, None) {
        zones.entry(member.zone()).or_default().count(&member, now);
    }
    json(Summary {
        zone: here.cloned().unwrap_or_default(),
        federated: call.api.federation.is_some(),
        has_history: call.api.store.has_ledger(),
        zones: zones.into_iter().map(|(name, totals)| ZoneSummary { name: name.into(), ..totals }).collect(),
    })
}

impl ZoneSummary {
    fn count(&mut self, member: &Member<'_>, now: Timestamp) {
        self.proxies += 1;
        if !member.is_online() {
            return;
        }
        self.online += 1;
        self.rejecting += usize::from(member.is_rejecting());
        self.expiring += usize::from(member.is_expiring(now));
        self.first_expiry = self.first_expiry.into_iter().chain(member.certificate_expiry()).min();
        let counts = [&mut self.launcher_versions, &mut self.envoy_versions];
        for (counts, version) in counts.into_iter().zip(member.versions()).filter(|(_, it)| !it.is_empty()) {
            *counts.entry(version.into()).or_default() += 1;
        }
    }
}
