//! Which resources a change wrote. It may alter nothing for a proxy, as when it is undone before it is translated, and
//! yet not be in force there, because the proxy still lacks an earlier change to the same resource.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};
use ursa_model::{Resource, ZoneIngress, label};
use ursa_store::{Change, journal::Trace};
use xxhash_rust::xxh3::Xxh3Default;

const BATCHES_KEPT: usize = 1024;

/// Some resources, by short hashes of their names. They are sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Written(Arc<[u32]>);

/// What some resources went from and to, by short hashes that are the same on global and in a zone. They are sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Step>")]
pub struct Steps(Arc<[Step]>);

/// The hash of a name, and that of the old content with the new.
type Step = (u32, u32);

fn sorted<T: Ord>(mut items: Vec<T>) -> Arc<[T]> {
    items.sort_unstable();
    items.dedup();
    items.into()
}

impl FromIterator<u32> for Written {
    fn from_iter<I: IntoIterator<Item = u32>>(hashes: I) -> Self {
        Self(sorted(Vec::from_iter(hashes)))
    }
}

impl Written {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        self.0.iter().chain(&*other.0).copied().collect()
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|hash| self.0.binary_search(hash).is_ok())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.len() < other.len() { (self, other) } else { (other, self) };
        few.0.iter().any(|hash| many.0.binary_search(hash).is_ok())
    }
}

impl From<Vec<Step>> for Steps {
    fn from(steps: Vec<Step>) -> Self {
        Self(sorted(steps))
    }
}

impl Steps {
    /// Those of the resources whose spec or labels are no longer the same.
    pub fn of<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let is_altered = |change: &&Change| {
            let sides = change.old.as_ref().zip(change.new.as_ref());
            Trace::counts(change.key())
                && sides.is_none_or(|(old, new)| old.spec != new.spec || old.labels != new.labels)
        };
        changes.into_iter().filter(is_altered).filter_map(step).collect::<Vec<_>>().into()
    }

    pub fn written(&self) -> Written {
        self.0.iter().map(|(name, _)| *name).collect()
    }
}

fn step(change: &Change) -> Option<Step> {
    let (any, mut hasher) = (change.sides().next()?, Xxh3Default::new());
    feed(&mut hasher, [any.key.kind.name, &any.key.mesh, any.display_name()]);
    let name = hasher.digest() as u32;
    for side in [&change.old, &change.new] {
        side.iter().for_each(|resource| feed_content(&mut hasher, resource));
        feed(&mut hasher, [""]);
    }
    Some((name, hasher.digest() as u32))
}

fn feed_content(hasher: &mut Xxh3Default, resource: &Resource) {
    // An ingress's services are many, change often, and are not an operator's to write.
    let spec = match resource.spec::<ZoneIngress>() {
        Some(ingress) => serde_json::to_string(&ingress.networking),
        None => resource.spec.to_json(),
    };
    feed(hasher, [spec.as_deref().unwrap_or_default()]);
    let is_set_by_sync = |key: &str| [label::ORIGIN, label::DISPLAY_NAME].contains(&key);
    for (key, value) in resource.labels.iter().filter(|(key, _)| !is_set_by_sync(key)) {
        feed(hasher, [key.as_str(), value.as_str()]);
    }
}

fn feed<const N: usize>(hasher: &mut Xxh3Default, parts: [&str; N]) {
    for part in parts {
        hasher.update(part.as_bytes());
        hasher.update(b"\0");
    }
}

/// The steps that translation saw in the latest batches.
#[derive(Default)]
pub(super) struct Sightings(VecDeque<(Range<u64>, Steps)>);

impl Sightings {
    pub fn record(&mut self, revisions: Range<u64>, steps: Steps) {
        if !steps.0.is_empty() {
            self.0.drain(..self.0.len().saturating_sub(BATCHES_KEPT));
            self.0.push_back((revisions, steps));
        }
    }

    /// The resources whose step translation is not known to have seen in `commits`. It sees another, or none, when
    /// several commits to one resource reach it together.
    pub fn unseen(&self, steps: &Steps, commits: &Trace) -> Written {
        let mut unseen = steps.0.to_vec();
        for (_, seen) in self.0.iter().filter(|(revisions, _)| commits.overlaps(revisions)) {
            unseen.retain(|step| seen.0.binary_search(step).is_err());
        }
        Steps::from(unseen).written()
    }
}
