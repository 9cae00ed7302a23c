//! Which of a zone's own commits applied each of global's revisions.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use tokio::sync::watch;
use ursa_model::{Key, zone::Unsynced};

use super::Trace;

const MARKS_KEPT: usize = 1024;

#[derive(Default)]
pub struct Watermarks(watch::Sender<Marks>);

#[derive(Default)]
struct Marks {
    /// Global's latest revision that is applied here, while this instance syncs.
    reached: Option<u64>,
    marks: VecDeque<Mark>,
    faults: BTreeMap<Key, Unsynced>,
}

struct Mark {
    /// Global's revisions.
    covers: Range<u64>,
    trace: Trace,
    refused: Vec<Key>,
}

/// How one of global's revisions came into the store.
#[derive(Debug, PartialEq)]
pub struct Imported {
    /// `None` if another instance applied it, or it is too long ago.
    pub trace: Option<Trace>,
    /// What it changed that the store still lacks.
    pub refused: Vec<Unsynced>,
}

impl Watermarks {
    /// A batch, stored by `trace`, took the zone from global's revision `from`, if that is known, to `to`. `faults` is all
    /// that is not stored as it was sent, and `arrived` tells the batch's own keys.
    pub fn record(
        &self,
        (from, to): (Option<u64>, u64),
        trace: Trace,
        faults: &BTreeMap<Key, Unsynced>,
        arrived: impl Fn(&Key) -> bool,
    ) {
        self.0.send_modify(|Marks { reached, marks, faults: known }| {
            *reached = Some(to);
            if known != faults {
                for mark in marks.iter_mut().filter(|mark| !mark.refused.is_empty()) {
                    let count = mark.refused.len();
                    mark.refused.retain(|key| faults.contains_key(key));
                    if mark.refused.len() < count {
                        mark.trace.add(&trace);
                    }
                }
                known.clone_from(faults);
            }
            // A global that was restored or replaced uses its numbers again.
            while marks.back().is_some_and(|mark| mark.covers.end > from.unwrap_or(to).min(to) + 1) {
                marks.pop_back();
            }
            if let Some(from) = from.filter(|from| *from < to) {
                let refused = faults.keys().filter(|key| arrived(key)).cloned().collect();
                marks.drain(..marks.len().saturating_sub(MARKS_KEPT));
                marks.push_back(Mark { covers: from + 1..to + 1, trace, refused });
            }
        });
    }

    /// The sync has stopped, so what it had reached says nothing of the global that comes next.
    pub fn disconnect(&self) {
        self.0.send_modify(|marks| marks.reached = None);
    }

    /// Waits until global's `revision` has been applied.
    pub async fn imported(&self, revision: u64) -> Imported {
        let mut receiver = self.0.subscribe();
        let Ok(now) = receiver.wait_for(|now| now.reached >= Some(revision)).await else {
            unreachable!("the sender is borrowed")
        };
        let mark = now.marks.iter().rfind(|mark| mark.covers.contains(&revision));
        let own = now.faults.iter().filter(|(key, _)| mark.is_none_or(|mark| mark.refused.contains(key)));
        Imported { trace: mark.map(|mark| mark.trace.clone()), refused: own.map(|(_, it)| it.clone()).collect() }
    }

    /// All that the store lacks of what global has sent.
    pub fn refused(&self) -> Vec<Unsynced> {
        self.0.borrow().faults.values().cloned().collect()
    }
}
