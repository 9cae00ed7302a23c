//! Everything that one side offers, mapped and encoded once however many streams send it.

use std::{
    collections::{BTreeSet, HashMap},
    error::Error,
    sync::{Arc, OnceLock},
};

use imbl::{OrdMap, ordmap::DiffItem};
use parking_lot::Mutex;
use prost::bytes::Bytes;
use tokio::sync::watch;
use ursa_model::{
    Key, Kind, Registry, Resource, Spec, Str, Zone,
    rollout::{Pin, Rollout},
};
use ursa_store::{Snapshot, Store};
use uuid::Uuid;

use crate::{
    audience::{self, Audience},
    codec::{self, Encoded},
    export::{Direction, home_zone},
    names::wire_name,
    relay_stamp,
};

/// An immutable value that is cheap to clone and to compare with an earlier one.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    shelves: OrdMap<Kind, Shelf>,
    /// Resources that are stored but cannot be offered, by the name of their kind.
    gaps: Arc<BTreeSet<Str>>,
    pub last_commit: Option<Uuid>,
    /// That commit's revision.
    pub watermark: u64,
}

/// One kind's items, by wire name and then by the name of the original: two originals with one display name
/// claim the same wire name, and the first stands. During a rollout an original has two items, for different zones.
#[derive(Clone, Default)]
pub(crate) struct Shelf(OrdMap<(Str, Str, Audience), Arc<Item>>);

/// An item with its wire name, and the zones that it is for.
type Named = (Str, Audience, Arc<Item>);

pub(crate) struct Item {
    key: Key,
    encoded: Encoded,
    /// What Kuma gets in its place, if it uses a field that Kuma lacks, and what is lost by that.
    downgraded: Option<(Bytes, &'static str)>,
    for_kuma: OnceLock<Result<Bytes, String>>,
    /// The zone that it is relayed from, which does not get it back.
    home: Option<Str>,
}

impl Item {
    /// Fails, with the reason, if it does not fit the peer's form or is over `limit`.
    pub fn bytes(&self, takes_json: bool, limit: usize) -> Result<Bytes, String> {
        let Encoded { bytes, .. } = &self.encoded;
        let plain = self.downgraded.as_ref().map_or(bytes, |(plain, _)| plain);
        let convert = || codec::for_kuma(self.key.kind, plain).map_err(|error| format!("Kuma cannot take it: {error}"));
        let bytes = if takes_json { bytes.clone() } else { self.for_kuma.get_or_init(convert).clone()? };
        if bytes.len() > limit {
            return Err(format!("it has {} bytes, and the other side takes {limit} in one message", bytes.len()));
        }
        Ok(bytes)
    }

    pub fn lost_on_kuma(&self) -> Option<&'static str> {
        self.downgraded.as_ref().map(|(_, loss)| *loss)
    }
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        self.encoded.hash == other.encoded.hash
    }
}

impl Catalog {
    pub fn shelf(&self, kind: Kind) -> Shelf {
        self.shelves.get(&kind).cloned().unwrap_or_default()
    }

    /// Whether the store may hold more of this kind than the shelf shows.
    pub fn has_gap(&self, kind: Kind) -> bool {
        self.gaps.contains(kind.name)
    }
}

impl Shelf {
    /// What `zone` must be sent to get from `older` to here: each wire name with its item, or none for a removal.
    pub fn changes_since(&self, older: &Shelf, zone: &str) -> Vec<(Str, Option<&Item>)> {
        let touched = older.0.diff(&self.0).map(|difference| match difference {
            DiffItem::Add(key, _) | DiffItem::Remove(key, _) | DiffItem::Update { new: (key, _), .. } => &key.0,
        });
        let mut names: Vec<&Str> = touched.collect();
        names.dedup();
        let change = |name: &Str| {
            let new = self.get(name, zone);
            (new != older.get(name, zone)).then(|| (name.clone(), new))
        };
        names.into_iter().filter_map(change).collect()
    }

    fn get(&self, name: &Str, zone: &str) -> Option<&Item> {
        let rest = self.0.range((name.clone(), Str::default(), Audience::All)..);
        let (_, item) = rest.take_while(|(key, _)| key.0 == *name).find(|(key, _)| key.2.includes(zone))?;
        (item.home.as_deref() != Some(zone)).then_some(item)
    }
}

/// Keeps a catalog in step with a series of snapshots.
pub(crate) struct Cataloguer {
    direction: Direction,
    kinds: Vec<Kind>,
    seen: Snapshot,
    /// Where each original is shelved.
    shelved: HashMap<Key, Vec<(Str, Audience)>>,
    /// Originals whose latest version could not be exported. An earlier version stays on the shelf.
    failed: BTreeSet<Key>,
    pub catalog: Catalog,
}

impl Cataloguer {
    pub fn new(direction: Direction, kinds: impl Iterator<Item = Kind>) -> Self {
        let kinds = kinds.filter(|&kind| direction.carries(kind)).collect();
        let (seen, shelved, failed, catalog) = Default::default();
        Self { direction, kinds, seen, shelved, failed, catalog }
    }

    /// Returns whether any stream may have something to send.
    pub fn follow(&mut self, now: Snapshot) -> bool {
        let changes = self.kinds.iter().flat_map(|&kind| now.changes_of(kind, &self.seen));
        let mut stale: Vec<Key> = changes.map(|change| change.key().clone()).collect();
        // Whether a zone's resources are relayed depends on the Zone too.
        for zone in now.changes_of(Zone::kind(), &self.seen) {
            stale.extend(now.owned_by(zone.key()).filter(|key| key.kind.flow.relayed).cloned());
            stale.push(relay_stamp::key_of(&zone.key().name));
        }
        let (pins, rollouts) = (now.changes_of(Pin::kind(), &self.seen), now.changes_of(Rollout::kind(), &self.seen));
        if pins.len() + rollouts.len() > 0 {
            let (registry, mut pins) =
                (Registry::new(self.kinds.clone()), Vec::from_iter(pins.map(|it| it.key().clone())));
            rollouts.for_each(|rollout| pins.extend(now.owned_by(rollout.key()).cloned()));
            stale.extend(pins.iter().filter_map(|pin| Pin::held_by(pin, &registry)));
        }
        let mut changed = stale.into_iter().filter(|key| self.restock(key, &now)).count() > 0;

        let failed = self.failed.iter().map(|key| Str::new_static(key.kind.name));
        let gaps: BTreeSet<Str> = now.unreadable().map(|row| row.kind.clone()).chain(failed).collect();
        if gaps != *self.catalog.gaps {
            (self.catalog.gaps, changed) = (Arc::new(gaps), true);
        }
        self.catalog.last_commit = now.last_authored().map(|commit| commit.id);
        let watermark = now.last_authored().map_or(0, |commit| commit.revision);
        changed |= std::mem::replace(&mut self.catalog.watermark, watermark) != watermark;
        self.seen = now;
        changed
    }

    fn restock(&mut self, key: &Key, now: &Snapshot) -> bool {
        let new = match self.items(key, now) {
            Ok(new) => new,
            Err(error) => {
                tracing::error!(resource = %key, %error, "cannot sync this resource");
                self.failed.insert(key.clone());
                return false;
            }
        };
        self.failed.remove(key);
        let shelf = &mut self.catalog.shelves.entry(key.kind).or_default().0;
        let take = |(name, audience): (Str, Audience)| {
            let item = shelf.remove(&(name.clone(), key.name.clone(), audience.clone()))?;
            Some((name, audience, item))
        };
        let old: Vec<Named> = self.shelved.remove(key).into_iter().flatten().filter_map(take).collect();
        let changed = old != new;
        for (name, audience, item) in new {
            self.shelved
                .entry(key.clone())
                .or_insert_with(|| Vec::with_capacity(1))
                .push((name.clone(), audience.clone()));
            shelf.insert((name, key.name.clone(), audience), item);
        }
        changed
    }

    fn items(&self, key: &Key, now: &Snapshot) -> Result<Vec<Named>, Box<dyn Error>> {
        let mut items = Vec::new();
        for (original, audience) in audience::versions(key, now)? {
            let Some(copy) = self.direction.export(&original, now)? else { continue };
            let home = home_zone(&original).filter(|_| self.direction == Direction::Down).cloned();
            let encode = |(spec, loss)| codec::encode(&Resource { spec, ..copy.clone() }).map(|it| (it.bytes, loss));
            let downgraded = (key.kind.codec.for_kuma)(&copy.spec).map(encode).transpose()?;
            let encoded = codec::encode(&copy)?;
            let item = Item { key: key.clone(), encoded, downgraded, for_kuma: OnceLock::new(), home };
            items.push((wire_name(&copy.key), audience, Arc::new(item)));
        }
        Ok(items)
    }
}

/// Publishes a store's catalog to its streams.
pub(crate) struct Publisher {
    store: Store,
    state: Mutex<(Cataloguer, watch::Sender<Catalog>)>,
}

impl Publisher {
    pub fn new(store: Store, direction: Direction) -> Self {
        let cataloguer = Cataloguer::new(direction, store.registry().kinds());
        Self { store, state: Mutex::new((cataloguer, watch::Sender::default())) }
    }

    /// Starts from what any replica has acknowledged, so that a peer that moves here is never taken back in time.
    /// The channel closes if the store does go back, so that each peer meets it anew and can refuse it.
    pub async fn subscribe(&self) -> ursa_store::Result<watch::Receiver<Catalog>> {
        self.store.current().await?;
        self.refresh();
        Ok(self.state.lock().1.subscribe())
    }

    /// Returns when the store closes.
    pub async fn run(&self) {
        let mut snapshots = self.store.watch();
        loop {
            self.refresh();
            if snapshots.changed().await.is_err() {
                return;
            }
        }
    }

    /// Returns once the catalog shows the store as this instance knows it.
    pub fn refresh(&self) {
        let (cataloguer, published) = &mut *self.state.lock();
        let now = self.store.snapshot();
        if now.may_be_restored_since(&cataloguer.seen) {
            *published = watch::Sender::default();
        }
        let changed = cataloguer.follow(now);
        published.send_if_modified(|catalog| {
            *catalog = cataloguer.catalog.clone();
            changed
        });
    }
}
