//! A restore may take no operator's commit from global, and yet take what the zones have said since. Relaying that would
//! take one zone's view of another back in time. So a zone says how far global had got, and a global that has been set
//! back waits for the other zones to sync before it serves that one.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;
use ursa_model::{Spec, ZoneInsight, label};
use ursa_store::Snapshot;
use xxhash_rust::xxh3::xxh3_64;

/// Keeps the header within what HTTP/2 takes.
const MOST_ZONES: usize = 1000;
/// Two machines' clocks run at slightly different rates.
const DRIFT: f64 = 1.001;

/// Global's revision in the last batch that changed anything in a zone, and when that came.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LastSeen {
    pub revision: u64,
    pub at: Instant,
}

/// The zones that one zone has copies from, by short hashes of their names.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Homes(BTreeSet<u32>);

impl LastSeen {
    /// The revision, its age in milliseconds, and the homes of the copies in `zone`.
    pub fn header(self, zone: &Snapshot) -> String {
        let relayed = zone.kinds().filter(|kind| kind.flow.relayed).flat_map(|kind| zone.list(kind));
        let copies = relayed.filter(|it| it.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL));
        let homes: BTreeSet<u32> = copies.filter_map(|it| Some(short(it.labels.get(label::ZONE)?))).collect();
        let start = format!("{} {}", self.revision, self.at.elapsed().as_millis());
        homes.iter().take(MOST_ZONES).fold(start, |header, home| format!("{header} {home:x}"))
    }
}

impl Homes {
    /// Those in `header`, if it tells of a revision that `global` had reached before it last read its database, and
    /// that the database then lacked.
    pub fn in_doubt(header: &str, global: &Snapshot) -> Self {
        let mut words = header.split(' ');
        let mut number = || words.next()?.parse::<u64>().ok();
        let (Some(revision), Some(age), Some((loaded, at))) = (number(), number(), global.loaded()) else {
            return Self::default();
        };
        if revision <= loaded || Duration::from_millis(age) <= at.elapsed().mul_f64(DRIFT) {
            return Self::default();
        }
        Self(words.take(MOST_ZONES).filter_map(|home| u32::from_str_radix(home, 16).ok()).collect())
    }

    /// Whether each has sent its resources since the database was read.
    pub fn have_synced(&self, global: &Snapshot) -> bool {
        let loaded = global.loaded().map_or(0, |(revision, _)| revision);
        let insights = global.list(ZoneInsight::kind()).take_while(|_| !self.0.is_empty());
        let synced = insights.filter(|it| it.spec::<ZoneInsight>().is_some_and(|it| it.uploaded_at_revision > loaded));
        self.0.is_subset(&synced.map(|it| short(&it.key.name)).collect())
    }
}

fn short(zone: &str) -> u32 {
    xxh3_64(zone.as_bytes()) as u32
}
