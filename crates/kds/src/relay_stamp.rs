//! A restore may take no operator's commit from global, and yet take what the zones have said since. Relaying that would
//! take one zone's view of another back in time. So what global relays of each home zone has a stamp, which rises with
//! each change and is stored and synced with it. A zone shows its stamps, and waits until global's are as high.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use ursa_model::{Config, Key, Resource, Timestamp, Zone, ZoneInsight, label};
use ursa_store::{Commit, Expect, Snapshot};
use xxhash_rust::xxh3::xxh3_64;

use crate::export::{goes_down, home_zone};

const PREFIX: &str = "ursa-relay-";
/// Keeps the header within what HTTP/2 takes. The latest stamps go, since a restore loses those first.
const MOST_SHOWN: usize = 256;
/// An upload id that no stream has. An empty one would say that the zone is already known to be silent.
const NO_STREAM: &str = "none";

/// Stands for a zone's name, which need not suit a header or a ConfigMap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Home(u64);

/// It outlives its Zone, so that a global without one has lost it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    stamp: u64,
    /// The highest that a zone has shown and global lacked. The home's next whole sync reaches it.
    sought: u64,
}

/// The stamps that a zone has shown.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Shown(BTreeMap<Home, u64>);

impl Home {
    fn named(zone: &str) -> Self {
        Self(xxh3_64(zone.as_bytes()))
    }

    fn of(key: &Key) -> Option<Self> {
        let hash = key.name.strip_prefix(PREFIX).filter(|_| key.kind.is::<Config>())?;
        u64::from_str_radix(hash, 16).ok().map(Self)
    }

    fn key(self) -> Key {
        Key::global::<Config>(format!("{PREFIX}{:x}", self.0))
    }

    fn read(self, snapshot: &Snapshot) -> Record {
        let record = snapshot.typed::<Config>("", &self.key().name);
        record.and_then(|record| serde_json::from_str(&record.config).ok()).unwrap_or_default()
    }

    fn resource(self, record: Record) -> Resource {
        Resource::new("", self.key().name, Config { config: serde_json::to_string(&record).unwrap_or_default() })
    }
}

pub(crate) fn key_of(zone: &str) -> Key {
    Home::named(zone).key()
}

pub(crate) fn is_stamp(key: &Key) -> bool {
    Home::of(key).is_some()
}

/// Raises `zone`'s stamp in `commit`, which applies a batch of that zone's, if there is cause to. `whole_at` is the time,
/// once the stream has brought all that other zones route by. Until then global may still have a backup's.
pub(crate) fn raise(zone: &str, whole_at: Option<Timestamp>, global: &Snapshot, commit: &mut Commit) {
    let is_relayed = |(key, new): (&Key, Option<&Resource>)| {
        let old = global.get(key).map(AsRef::as_ref);
        key.kind.flow.relayed && old.into_iter().chain(new).any(|it| goes_down(it, global))
    };
    let home = Home::named(zone);
    let Record { stamp, sought } = home.read(global);
    if whole_at.is_some() && sought > stamp || commit.writes().any(is_relayed) {
        // The time only saves a round: it tends to be above whatever a restore has lost.
        let floor = whole_at.map(|time| sought.max(time.as_millisecond().try_into().unwrap_or_default()));
        let stamp = stamp.saturating_add(1).max(floor.unwrap_or_default());
        let labels = [(label::ORIGIN, label::ORIGIN_ZONE), (label::ZONE, zone)];
        let record = home.resource(Record { stamp, sought }).with_labels(labels);
        commit.put_if(record, Expect::still(global.get(&home.key())));
    }
}

/// Whether a stamp on global is still of any use to the zones.
pub(crate) fn is_current(stamp: &Resource, global: &Snapshot) -> bool {
    home_zone(stamp).is_some_and(|zone| global.typed::<Zone>("", zone).is_some())
}

impl Shown {
    pub fn header(zone: &Snapshot) -> String {
        let homes = zone.all::<Config>().filter_map(|record| Home::of(record.key()));
        let mut stamps = Vec::from_iter(homes.map(|home| (home, home.read(zone).stamp)));
        stamps.sort_by_key(|(_, stamp)| Reverse(*stamp));
        let words = stamps.iter().take(MOST_SHOWN).map(|(Home(home), stamp)| format!("{home:x}={stamp:x}"));
        Vec::from_iter(words).join(" ")
    }

    pub fn read(header: &str) -> Self {
        let number = |text| u64::from_str_radix(text, 16).ok();
        let pairs = header.split(' ').take(MOST_SHOWN).filter_map(|word| word.split_once('='));
        Self(pairs.filter_map(|(home, stamp)| Some((Home(number(home)?), number(stamp)?))).collect())
    }

    pub fn are_reached(&self, global: &Snapshot) -> bool {
        self.0.iter().all(|(home, shown)| home.read(global).stamp >= *shown)
    }

    /// Asks for each stamp that global lacks, and ends its home's stream so that a batch comes.
    pub fn seek(&self, global: &Snapshot) -> Commit {
        let mut commit = Commit::new();
        for (home, &sought) in &self.0 {
            let (known, stored) = (home.read(global), global.get(&home.key()));
            if sought > known.stamp.max(known.sought) {
                let labels = stored.map(|it| it.labels.clone()).unwrap_or_default();
                commit.put_if(home.resource(Record { sought, ..known }).with_labels(labels), Expect::still(stored));
            }
        }
        let is_sought = |zone: &str| commit.writes().any(|(key, _)| *key == key_of(zone));
        let streams = global.all::<ZoneInsight>().filter(|it| !it.upload_id.is_empty() && is_sought(&it.key().name));
        for insight in Vec::from_iter(streams) {
            let stored = insight.resource();
            let spec = stored.spec.clone().edited(|insight: &mut ZoneInsight| insight.upload_id = NO_STREAM.into());
            commit.put_if(Resource { spec, ..Resource::clone(stored) }, Expect::Version(stored.version));
        }
        commit
    }
}
