//! A restore may take no operator's commit from global, and yet take what the zones have said since. Relaying that would
//! take one zone's view of another back in time. So a zone says how far global had got, and a global that has been set
//! back waits for the other zones to sync before it serves that one.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;
use ursa_model::{Resource, Typed, ZoneInsight, label};
use ursa_store::{Commit, Expect, Snapshot};
use xxhash_rust::xxh3::xxh3_64;

/// Keeps the header within what HTTP/2 takes.
const MOST_ZONES: usize = 1000;
/// An upload id that no stream has. An empty one would say that the zone is already known to be silent.
const NO_STREAM: &str = "none";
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
        self.insights(global).filter(|it| it.uploaded_at_revision > loaded(global)).count() >= self.0.len()
    }

    /// Has those that synced earlier do so again: one may have come to another replica before this one started.
    pub fn ask_again(&self, global: &Snapshot) -> Commit {
        let mut commit = Commit::new();
        for insight in self.insights(global).filter(|it| (1..=loaded(global)).contains(&it.uploaded_at_revision)) {
            let stored = insight.resource();
            let spec = stored.spec.clone().edited(|insight: &mut ZoneInsight| {
                (insight.upload_id, insight.uploaded_at_revision) = (NO_STREAM.into(), 0);
            });
            commit.put_if(Resource { spec, ..Resource::clone(stored) }, Expect::Version(stored.version));
        }
        commit
    }

    fn insights<'a>(&'a self, global: &'a Snapshot) -> impl Iterator<Item = Typed<ZoneInsight>> + 'a {
        let all = global.all::<ZoneInsight>().take_while(|_| !self.0.is_empty());
        all.filter(|insight| self.0.contains(&short(&insight.key().name)))
    }
}

fn loaded(global: &Snapshot) -> u64 {
    global.loaded().map_or(0, |(revision, _)| revision)
}

fn short(zone: &str) -> u32 {
    xxh3_64(zone.as_bytes()) as u32
}
