//! What the proxies behind a destination make of a caller.

use serde::{Deserialize, Serialize};
use ursa_engine::View;
use ursa_model::{
    Labels, Str,
    preview::{Reception, Verdict},
};

use super::settings;
use crate::{
    Installation, MeshSettings,
    access::{Credentials, certified_names, doors_to},
    service::{Destination, Target},
    sidecar::{Door, Subject},
};

/// A call as it comes into a zone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub mesh: Str,
    to: Addressee,
    names: Vec<Str>,
    server_name: Option<Str>,
    tags: Vec<Labels>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Addressee {
    Tags(Labels),
    Kri(String),
}

/// Empty if the zone has no ready endpoint for it.
pub fn arrive(view: &View<'_>, arrival: &Arrival) -> Vec<Reception> {
    let doors = || {
        let target = match &arrival.to {
            Addressee::Tags(tags) => Target::Tags(tags.clone()),
            Addressee::Kri(kri) => Target::port(kri.parse().ok()?),
        };
        let (mesh, destination) =
            (MeshSettings::of(view, &arrival.mesh)?, Destination::of(view, &arrival.mesh, &target)?);
        Some(doors_to(view, &mesh, &destination))
    };
    arrival.at(view, doors().into_iter().flatten().filter(|door| door.ready).map(|door| (door, false)).collect())
}

impl Arrival {
    pub(super) fn new(caller: &Subject, target: &Target, server_name: Option<Str>) -> Self {
        let to = match target {
            Target::Tags(tags) => Addressee::Tags(tags.clone()),
            Target::Port(kri) => Addressee::Kri(kri.to_string()),
        };
        let tags = caller.dataplane.tag_sets().cloned().collect();
        Self { mesh: caller.scope.mesh.name.clone(), to, names: certified_names(caller), server_name, tags }
    }

    /// Each door comes with whether it is on standby.
    pub(super) fn at(&self, view: &View<'_>, doors: Vec<(Door, bool)>) -> Vec<Reception> {
        let installation = Installation::of(view);
        let caller = Credentials { names: &self.names, server_name: self.server_name.as_deref() };
        let mut alike: Vec<(Reception, Vec<Str>)> = Vec::new();
        for (door, standby) in doors {
            let decision = door.guard.decide(caller);
            let reception = Reception {
                zone: installation.zone.clone(),
                proxies: Vec::new(),
                standby,
                verdict: if decision.allows() { Verdict::Allowed } else { Verdict::Denied },
                policy: decision.policy(),
                reason: decision.reason(),
                settings: settings::of_server(&installation, &door.entries, caller, &self.tags),
            };
            match alike.iter_mut().find(|(known, _)| *known == reception) {
                Some((_, proxies)) if proxies.last() == Some(&door.proxy) => {}
                Some((_, proxies)) => proxies.push(door.proxy),
                None => alike.push((reception, vec![door.proxy])),
            }
        }
        alike.into_iter().map(|(reception, proxies)| Reception { proxies, ..reception }).collect()
    }
}
