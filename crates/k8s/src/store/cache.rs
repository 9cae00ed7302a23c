//! What is known of each object, from watches and from our own calls. Those race, so versions decide.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube::{api::DynamicObject, runtime::watcher::Event};
use ursa_model::{Key, Kind, Str};
use ursa_store::backend::{Position, Row, Update};

use super::conditions;
use crate::object::{Codec, Place, version_of};

#[derive(Default)]
pub(super) struct Cache {
    objects: HashMap<Place, Known>,
    places: HashMap<Key, Place>,
    listings: HashMap<Kind, Listing>,
    /// For each kind, the version up to which all that happened is known.
    reached: HashMap<Kind, u64>,
    /// The objects that show a rejection, each with its message.
    pub rejected: HashMap<Place, String>,
    unread: Vec<Row>,
    revision: u64,
    /// Counts our own calls' results.
    calls: u64,
}

pub(super) struct Known {
    /// `None` once it is deleted. The entry stays until the watch has caught up, so that no late event revives it.
    key: Option<Key>,
    pub uid: Str,
    pub version: u64,
    call: u64,
    readable: bool,
}

/// A list in progress. It says nothing of what our own calls have seen since it began.
struct Listing {
    calls_before: u64,
    seen: HashSet<Place>,
}

impl Cache {
    /// Returns whether there is anything to read.
    pub fn take(&mut self, codec: &Codec, kind: Kind, event: Event<DynamicObject>) -> bool {
        if let Event::Apply(object) | Event::Delete(object) = &event {
            let reached = self.reached.entry(kind).or_default();
            if matches!(event, Event::Apply(_)) && version_of(object) <= *reached {
                return false;
            }
            *reached = version_of(object).max(*reached);
        }
        match event {
            Event::Init => {
                self.reached.remove(&kind);
                self.listings.insert(kind, Listing { calls_before: self.calls, seen: HashSet::new() });
            }
            Event::InitApply(object) => {
                let place = Place::of(kind, &object);
                let Some(listing) = self.listings.get_mut(&kind) else { return false };
                listing.seen.insert(place.clone());
                // After a restore of etcd, versions go back.
                if let Some(known) = self.objects.get_mut(&place).filter(|known| known.call <= listing.calls_before)
                    && (known.version > version_of(&object) || known.key.is_none())
                {
                    known.version = 0;
                }
                self.saw(codec, kind, &object, 0);
                return false;
            }
            Event::InitDone => {
                let Some(Listing { calls_before, seen }) = self.listings.remove(&kind) else { return false };
                let unlisted = |(place, known): &(&Place, &Known)| {
                    place.kind == kind && known.call <= calls_before && !seen.contains(place)
                };
                let gone: Vec<Place> = self.objects.iter().filter(unlisted).map(|(place, _)| place.clone()).collect();
                gone.iter().for_each(|place| self.forget(place));
            }
            Event::Apply(object) => self.saw(codec, kind, &object, 0),
            Event::Delete(object) => {
                let place = Place::of(kind, &object);
                if self.objects.get(&place).is_some_and(|known| known.version <= version_of(&object)) {
                    self.forget(&place);
                }
            }
        }
        !self.unread.is_empty()
    }

    /// Takes in what one of our own calls returned.
    pub fn fetched(&mut self, codec: &Codec, kind: Kind, object: &DynamicObject) {
        self.calls += 1;
        self.saw(codec, kind, object, self.calls);
    }

    /// Notes that one of our own calls deleted an object, or found none, when it was known to be at `version`.
    pub fn missed(&mut self, place: &Place, version: u64) {
        self.calls += 1;
        let Some(known) = self.objects.get_mut(place).filter(|known| known.version <= version) else { return };
        known.call = self.calls;
        let key = known.key.take();
        self.withdraw(key, place);
    }

    /// Those of a listing's objects that are not known at their versions.
    pub fn lacks(&self, listed: &HashMap<Place, u64>) -> Vec<Place> {
        let is_newer =
            |(place, version): &(&Place, &u64)| self.objects.get(place).is_none_or(|it| it.version < **version);
        listed.iter().filter(is_newer).map(|(place, _)| place.clone()).collect()
    }

    /// Takes in a listing as of version `at`, with the objects that it [lacked](Self::lacks), as they were read afterwards.
    pub fn compared(
        &mut self,
        codec: &Codec,
        kind: Kind,
        (listed, at): (&HashSet<Place>, u64),
        read: &[DynamicObject],
    ) {
        let reached = self.reached.get(&kind).copied().unwrap_or(0);
        // The watch may have overtaken a read, and seen its object deleted.
        read.iter().filter(|it| version_of(it) > reached).for_each(|object| self.fetched(codec, kind, object));
        let unlisted = self.objects.keys().filter(|place| place.kind == kind && !listed.contains(place));
        unlisted.cloned().collect::<Vec<_>>().iter().for_each(|place| self.missed(place, at));
        self.reached.insert(kind, reached.max(at));
    }

    pub fn find(&self, key: &Key) -> Option<(&Place, &Known)> {
        self.objects.get_key_value(self.places.get(key)?)
    }

    pub fn is_taken(&self, place: &Place) -> bool {
        self.objects.get(place).is_some_and(|known| known.key.is_some())
    }

    pub fn is_readable(&self, place: &Place) -> bool {
        self.objects.get(place).is_some_and(|known| known.readable)
    }

    pub fn drain(&mut self) -> Update {
        self.revision += u64::from(!self.unread.is_empty());
        let position = Position { revision: self.revision, token: 0 };
        Update { position, rows: std::mem::take(&mut self.unread), ..Update::default() }
    }

    fn saw(&mut self, codec: &Codec, kind: Kind, object: &DynamicObject, call: u64) {
        let (place, version) = (Place::of(kind, object), version_of(object));
        if self.objects.get(&place).is_some_and(|known| known.version >= version) {
            return;
        }
        match conditions::shown_on(kind, object) {
            Some(message) => self.rejected.insert(place.clone(), message),
            None => self.rejected.remove(&place),
        };
        // One that only waits for its finalizers is as good as gone.
        let key = codec.key(kind, object).filter(|_| object.metadata.deletion_timestamp.is_none());
        let uid = object.metadata.uid.as_deref().unwrap_or_default().into();
        let decoded = key.clone().map(|key| codec.decode(key, object));
        let known = Known { key: key.clone(), uid, version, call, readable: matches!(decoded, Some(Ok(_))) };
        let before = self.objects.insert(place.clone(), known);
        self.withdraw(before.and_then(|known| known.key).filter(|old| Some(old) != key.as_ref()), &place);
        let (Some(key), Some(decoded)) = (key, decoded) else { return };
        self.unread.push(match decoded {
            Ok(resource) => Row::Put(Arc::new(resource)),
            Err(reason) => {
                tracing::warn!(resource = %key, reason, "cannot read a stored resource; it has no effect until it is applied again");
                Row::Unreadable((&key).into())
            }
        });
        self.places.insert(key, place);
    }

    fn forget(&mut self, place: &Place) {
        self.rejected.remove(place);
        let key = self.objects.remove(place).and_then(|known| known.key);
        self.withdraw(key, place);
    }

    fn withdraw(&mut self, key: Option<Key>, from: &Place) {
        if let Some(key) = key.filter(|key| self.places.get(key) == Some(from)) {
            self.places.remove(&key);
            self.unread.push(Row::Deleted((&key).into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use ursa_model::{Mesh, Registry, Spec, core_kinds};

    use super::*;

    fn mesh(name: &str, version: u64) -> DynamicObject {
        serde_json::from_value(serde_json::json!({"metadata": {"name": name, "resourceVersion": version.to_string()}}))
            .unwrap()
    }

    fn rows(cache: &mut Cache) -> Vec<String> {
        let show = |row: Row| match row {
            Row::Put(resource) => format!("{}@{}", resource.key.name, resource.version),
            Row::Deleted(key) | Row::Unreadable(key) => format!("-{}", key.name),
        };
        cache.drain().rows.into_iter().map(show).collect()
    }

    #[test]
    fn a_watch_that_lags_behind_our_own_writes_undoes_none() {
        let (codec, kind, mut cache) =
            (Codec::new(Registry::new(core_kinds()), "system".into()), Mesh::kind(), Cache::default());
        cache.fetched(&codec, kind, &mesh("a", 2));
        cache.missed(&Place::of(kind, &mesh("a", 2)), 2);
        for late in [Event::Apply(mesh("a", 1)), Event::Apply(mesh("a", 2))] {
            cache.take(&codec, kind, late);
        }
        cache.fetched(&codec, kind, &mesh("a", 4));
        cache.take(&codec, kind, Event::Delete(mesh("a", 3)));
        assert_eq!(rows(&mut cache), ["a@2", "-a", "a@4"]);
    }

    #[test]
    fn a_comparison_overtakes_the_watch_whose_late_events_then_undo_nothing() {
        let (codec, kind, mut cache) =
            (Codec::new(Registry::new(core_kinds()), "system".into()), Mesh::kind(), Cache::default());
        for (name, version) in [("same", 1), ("changed", 2), ("gone", 3)] {
            cache.take(&codec, kind, Event::Apply(mesh(name, version)));
        }
        cache.drain();
        let listed = HashMap::from([("same", 1), ("changed", 7)].map(|(it, at)| (Place::of(kind, &mesh(it, at)), at)));
        assert_eq!(cache.lacks(&listed), [Place::of(kind, &mesh("changed", 7))]);
        cache.compared(&codec, kind, (&listed.into_keys().collect(), 8), &[mesh("changed", 7)]);
        assert_eq!(rows(&mut cache), ["changed@7", "-gone"]);

        let late = [mesh("brief", 4), mesh("changed", 5), mesh("gone", 6), mesh("new", 9)];
        late.into_iter().for_each(|object| _ = cache.take(&codec, kind, Event::Apply(object)));
        cache.take(&codec, kind, Event::Delete(mesh("new", 10)));
        cache.compared(&codec, kind, (&cache.objects.keys().cloned().collect(), 9), &[mesh("new", 9)]);
        assert_eq!(rows(&mut cache), ["new@9", "-new"]);
    }

    #[test]
    fn a_relist_removes_what_it_lacks_only_when_it_is_whole() {
        let (codec, kind, mut cache) =
            (Codec::new(Registry::new(core_kinds()), "system".into()), Mesh::kind(), Cache::default());
        ["gone", "restored"].iter().for_each(|name| cache.fetched(&codec, kind, &mesh(name, 9)));
        cache.drain();
        cache.take(&codec, kind, Event::Init);
        cache.take(&codec, kind, Event::InitApply(mesh("restored", 5)));
        cache.fetched(&codec, kind, &mesh("meanwhile", 6));
        assert_eq!(rows(&mut cache), ["restored@5", "meanwhile@6"]);
        cache.take(&codec, kind, Event::InitDone);
        assert_eq!(rows(&mut cache), ["-gone"]);
    }
}
