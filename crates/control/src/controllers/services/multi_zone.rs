//! Lists on each MeshMultiZoneService the MeshServices that it selects in this zone's view.

use ursa_model::{
    Kri, Labels, MeshMultiZoneService, MeshService, Resource, Spec, Timestamp, common::Condition,
    service::MatchedMeshService,
};
use ursa_store::{Commit, Snapshot};
use ursa_translate::world::has_labels;

use super::candidates::Candidates;
use crate::controllers::{
    runner::Controller,
    unsettled::{Unsettled, Wanted, with_status},
};

#[derive(Default)]
pub(super) struct MultiZone {
    candidates: Candidates,
    unsettled: Unsettled,
}

impl Controller for MultiZone {
    const NAME: &str = "multi-zone services";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        for change in now.changes_of(MeshMultiZoneService::kind(), before) {
            let [old, new] = [&change.old, &change.new].map(|side| side.as_deref().and_then(selector));
            self.candidates.refile_selector(change.key(), old.as_ref(), new.as_ref());
            self.unsettled.insert(change.key().clone());
        }
        for change in now.changes_of(MeshService::kind(), before) {
            if change.old.as_ref().map(|old| &old.labels) != change.new.as_ref().map(|new| &new.labels) {
                self.candidates.refile_member(&change);
                self.unsettled.extend(change.sides().flat_map(|side| self.candidates.selectors(side)).cloned());
            }
        }

        self.unsettled.settle(now, time, |key, stored| {
            let Some((stored, labels)) = stored.and_then(|it| Some((it, selector(it)?))) else { return Wanted::AsItIs };
            let candidates = self.candidates.members(&key.mesh, &labels).filter_map(|service| now.get(service));
            let mut matched: Vec<Kri> = candidates.filter(|it| has_labels(it, &labels)).map(|it| it.kri()).collect();
            matched.sort_by(|a, b| (&a.name, &a.namespace, &a.zone).cmp(&(&b.name, &b.namespace, &b.zone)));
            let (reason, message) = match matched.len() {
                0 => ("NoMatchesFound", "no MeshService known in this zone has these labels".to_owned()),
                1 => ("MatchesFound", "1 MeshService has these labels".to_owned()),
                count => ("MatchesFound", format!("{count} MeshServices have these labels")),
            };
            let entry = |Kri { name, namespace, zone, mesh, .. }| MatchedMeshService { name, namespace, zone, mesh };
            with_status::<MeshMultiZoneService>((**stored).clone(), |status| {
                status.conditions = vec![Condition::new("MeshServicesMatched", !matched.is_empty(), reason, message)];
                status.mesh_services = matched.into_iter().map(entry).collect();
            })
            .into()
        })
    }
}

fn selector(resource: &Resource) -> Option<Labels> {
    Some(resource.spec::<MeshMultiZoneService>()?.selector.mesh_service.match_labels.clone().unwrap_or_default())
}
