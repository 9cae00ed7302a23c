//! Keeps every object's conversion current, and finds the writes that would make the store agree. It does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use ursa_engine::{Engine, Watch, WatchId};
use ursa_model::{Key, Mesh, Resource, Spec, Str, label, read::Decoder};
use ursa_store::{Commit, Snapshot};

use super::slot::{Claim, Slot, generated_kinds, settle};
use crate::convert::{
    Convert, Converted, Fault, Installed, Settings, Setup, StatusUpdate,
    index::{ModeOf, refile},
    objects::{Id, Object, Sort},
};

/// Validates a resource and completes it, as for any other writer.
pub type Admit = Arc<dyn Fn(&Snapshot, Resource) -> Result<Resource, String> + Send + Sync>;

pub struct Planner {
    settings: Settings,
    admit: Admit,
    engine: Engine,
    objects: BTreeMap<Id, Object>,
    sources: HashMap<Id, Source>,
    watched: HashMap<WatchId, Id>,
    /// Sources that came or went since the last plan.
    touched: BTreeSet<Id>,
    claims: HashMap<Slot, BTreeMap<Id, Claim>>,
    /// The zone's own resources of the kinds that are made here, whoever wrote them.
    stored: HashMap<Slot, Key>,
    seen: Snapshot,
    unsettled: BTreeSet<Slot>,
    /// Sources whose faults or status have yet to be reported.
    unreported: BTreeSet<Id>,
}

struct Source {
    watch: Watch<Convert>,
    converted: Arc<Converted>,
}

#[derive(Default)]
pub struct Plan {
    /// Each stands or fails alone.
    pub writes: Vec<Write>,
    pub notices: Vec<Notice>,
    pub statuses: Vec<(Id, StatusUpdate)>,
}

pub struct Write {
    pub commit: Commit,
    pub(super) slot: Slot,
}

#[derive(Debug)]
pub struct Notice {
    pub about: Id,
    pub uid: Str,
    pub fault: Fault,
}

impl Planner {
    pub fn new(settings: Settings, decoder: Decoder, admit: Admit) -> Self {
        let mut engine = Engine::default();
        engine.set(&Setup, Installed { settings: settings.clone(), decoder: Some(decoder) });
        let (objects, sources, watched, touched, claims, stored, seen, unsettled, unreported) = Default::default();
        Self {
            settings,
            admit,
            engine,
            objects,
            sources,
            watched,
            touched,
            claims,
            stored,
            seen,
            unsettled,
            unreported,
        }
    }

    pub fn put(&mut self, sort: Sort, object: Object) {
        let id = sort.named(&object.metadata().namespace, &object.metadata().name);
        let old = self.objects.insert(id.clone(), object.clone());
        if old.as_ref() != Some(&object) {
            refile(&mut self.engine, &self.settings, &id, old.as_ref(), Some(&object));
            self.touched.extend(old.is_none().then_some(id));
        }
    }

    pub fn remove(&mut self, id: &Id) {
        refile(&mut self.engine, &self.settings, id, self.objects.remove(id).as_ref(), None);
        self.touched.insert(id.clone());
    }

    /// Takes in a whole list: what it lacks is gone.
    pub fn replace(&mut self, sort: Sort, objects: Vec<Object>) {
        let listed: BTreeSet<Id> =
            objects.iter().map(|it| sort.named(&it.metadata().namespace, &it.metadata().name)).collect();
        let known = self.objects.range(sort.named("", "")..).map(|(id, _)| id).take_while(|id| id.sort == sort);
        known.filter(|id| !listed.contains(id)).cloned().collect::<Vec<_>>().iter().for_each(|id| self.remove(id));
        objects.into_iter().for_each(|object| self.put(sort, object));
    }

    /// What to do about all that has changed since the last plan.
    pub fn plan(&mut self, now: &Snapshot) -> Plan {
        self.catch_up(now);
        let (mut plan, nobody) = (Plan::default(), BTreeMap::new());
        for slot in std::mem::take(&mut self.unsettled) {
            let stored = self.stored.get(&slot).and_then(|key| now.get(key));
            let (commit, refusals) = settle(now, stored, self.claims.get(&slot).unwrap_or(&nobody), &self.admit);
            let notice = |(id, message)| self.notice(id, Fault { reason: Fault::FAILED, message });
            plan.notices.extend(refusals.into_iter().filter_map(notice));
            plan.writes.extend(commit.map(|commit| Write { commit, slot }));
        }
        for id in std::mem::take(&mut self.unreported) {
            let Some(Source { converted, .. }) = self.sources.get(&id) else { continue };
            plan.notices.extend(converted.faults.iter().filter_map(|fault| self.notice(&id, fault.clone())));
            plan.statuses.extend(converted.status.clone().map(|status| (id, status)));
        }
        plan
    }

    /// Stays current without planning, so that it can take over from the leader at once.
    pub(super) fn stand_by(&mut self, now: &Snapshot) {
        self.catch_up(now);
        (self.unsettled, self.unreported) = Default::default();
    }

    pub(super) fn has_addresses(&self, now: &Snapshot) -> bool {
        self.claims.keys().filter_map(Slot::of_address).all(|key| now.contains(key))
    }

    /// The next plan looks at everything.
    pub(super) fn doubt_all(&mut self) {
        self.unsettled.extend(self.claims.keys().chain(self.stored.keys()).cloned());
        self.unreported.extend(self.sources.keys().cloned());
    }

    /// The next plan proposes these again, if they are still needed.
    pub(super) fn doubt(&mut self, slots: impl IntoIterator<Item = Slot>, statuses: impl IntoIterator<Item = Id>) {
        self.unsettled.extend(slots);
        self.unreported.extend(statuses);
    }

    /// Tells the first object that asks for `slot`.
    pub(super) fn blame(&self, slot: &Slot, message: String) -> Option<Notice> {
        self.notice(self.claims.get(slot)?.keys().next()?, Fault { reason: Fault::FAILED, message })
    }

    /// How many objects were converted since the last call.
    pub fn take_work(&mut self) -> u64 {
        self.engine.take_counts().iter().filter(|(name, _)| name.ends_with("Convert")).map(|(_, count)| count).sum()
    }

    fn notice(&self, id: &Id, fault: Fault) -> Option<Notice> {
        Some(Notice { about: id.clone(), uid: self.objects.get(id)?.metadata().uid.clone(), fault })
    }

    fn catch_up(&mut self, now: &Snapshot) {
        self.follow_store(now);
        let mut changed = BTreeSet::new();
        for id in std::mem::take(&mut self.touched) {
            let is_source =
                [Sort::Pod, Sort::Service, Sort::HttpRoute].contains(&id.sort) && self.objects.contains_key(&id);
            if is_source && !self.sources.contains_key(&id) {
                let watch = self.engine.watch(&Convert(id.clone()));
                self.watched.insert(watch.id(), id.clone());
                self.sources.insert(id.clone(), Source { watch, converted: Arc::default() });
                changed.insert(id);
            } else if !is_source && let Some(Source { watch, converted }) = self.sources.remove(&id) {
                self.watched.remove(&watch.id());
                self.engine.unwatch(watch);
                self.reclaim(&id, &converted, &Converted::default());
            }
        }
        changed.extend(self.engine.settle().iter().filter_map(|watch| self.watched.get(watch)).cloned());
        for id in changed {
            let Some(source) = self.sources.get_mut(&id) else { continue };
            let new = self.engine.value(&source.watch);
            let old = std::mem::replace(&mut source.converted, new.clone());
            self.reclaim(&id, &old, &new);
            if old.faults != new.faults || new.status.is_some() {
                self.unreported.insert(id);
            }
        }
    }

    fn follow_store(&mut self, now: &Snapshot) {
        let before = std::mem::replace(&mut self.seen, now.clone());
        let mut meshes_changed = false;
        for change in now.changes_of(Mesh::kind(), &before) {
            let mode = change.new.as_ref().and_then(|mesh| mesh.spec::<Mesh>()).map(Mesh::mesh_services_mode);
            self.engine.set(&ModeOf(change.key().name.clone()), mode);
            meshes_changed = true;
        }
        if meshes_changed {
            // A Mesh's constraints decide what is admitted.
            self.unsettled.extend(self.claims.keys().chain(self.stored.keys()).cloned());
        }
        for change in generated_kinds(now).flat_map(|kind| now.changes_of(kind, &before)) {
            let (key, slot) = (change.key(), Slot::of(change.key()));
            if change.new.as_ref().is_some_and(|new| !new.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL)) {
                self.stored.insert(slot.clone(), key.clone());
            } else if self.stored.get(&slot) == Some(key) {
                self.stored.remove(&slot);
            } else {
                continue;
            }
            self.unsettled.insert(slot);
        }
    }

    fn reclaim(&mut self, id: &Id, old: &Converted, new: &Converted) {
        let (old, new) = (Claim::all_of(old), Claim::all_of(new));
        for slot in old.keys().filter(|slot| !new.contains_key(slot)) {
            if self.claims.get_mut(slot).is_some_and(|claims| claims.remove(id).is_some() && claims.is_empty()) {
                self.claims.remove(slot);
            }
            self.unsettled.insert(slot.clone());
        }
        for (slot, claim) in new.into_iter().filter(|(slot, claim)| old.get(slot) != Some(claim)) {
            self.claims.entry(slot.clone()).or_default().insert(id.clone(), claim);
            self.unsettled.insert(slot);
        }
    }
}
