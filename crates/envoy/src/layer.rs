//! A proxy's resources of one type are a few layers, most of which it shares with other proxies.

use std::{cmp::Ordering, sync::Arc};

use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Encoded;

/// Immutable resources, sorted by name.
#[derive(Debug, Default)]
pub struct Layer {
    resources: Box<[Arc<Encoded>]>,
    hash: u64,
}

impl Layer {
    /// Of several resources with one name, the first is kept.
    pub fn new(resources: impl IntoIterator<Item = impl Into<Arc<Encoded>>>) -> Self {
        let mut resources: Vec<Arc<Encoded>> = resources.into_iter().map(Into::into).collect();
        resources.sort_by(|a, b| a.name().cmp(b.name()));
        resources.dedup_by(|a, b| a.name() == b.name());
        let hash = resources.iter().fold(0, |hash: u64, resource| {
            hash.wrapping_add(xxh3_64_with_seed(resource.name().as_bytes(), resource.hash()))
        });
        Self { resources: resources.into(), hash }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Encoded>> {
        let index = self.resources.binary_search_by(|resource| resource.name().as_str().cmp(name)).ok()?;
        self.resources.get(index)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Arc<Encoded>> {
        self.resources.iter()
    }

    pub fn len(&self) -> usize {
        self.resources.len()
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    pub fn hash(&self) -> u64 {
        self.hash
    }
}

impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Eq for Layer {}

/// A few layers. The first that holds a name wins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceSet {
    layers: Vec<Arc<Layer>>,
}

impl ResourceSet {
    /// Layers are compared by position, so keep each kind of layer in its place, even when empty.
    pub fn new(layers: impl IntoIterator<Item = impl Into<Arc<Layer>>>) -> Self {
        Self { layers: layers.into_iter().map(Into::into).collect() }
    }

    /// Adds a layer below the others.
    pub fn push(&mut self, layer: impl Into<Arc<Layer>>) {
        self.layers.push(layer.into());
    }

    pub fn layers(&self) -> &[Arc<Layer>] {
        &self.layers
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Encoded>> {
        self.layers.iter().find_map(|layer| layer.get(name))
    }

    pub fn is_empty(&self) -> bool {
        self.layers.iter().all(|layer| layer.is_empty())
    }

    /// The winning resources, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Encoded>> {
        let mut heads: Vec<_> = self.layers.iter().map(|layer| layer.iter().peekable()).collect();
        std::iter::from_fn(move || {
            let next = heads.iter_mut().filter_map(|head| head.peek().copied()).min_by_key(|found| found.name())?;
            for head in &mut heads {
                head.next_if(|resource| resource.name() == next.name());
            }
            Some(next)
        })
    }

    /// The names that were added, changed or removed since `older`, sorted. Equal layers cost nothing.
    pub fn changed_since<'a>(&'a self, older: &'a Self) -> Vec<&'a SmolStr> {
        let mut names = Vec::new();
        for position in 0..self.layers.len().max(older.layers.len()) {
            let (new, old) = (self.layers.get(position), older.layers.get(position));
            if new != old {
                let resources = |layer: Option<&'a Arc<Layer>>| layer.map_or(&[][..], |layer| &layer.resources);
                differences(resources(new), resources(old), &mut names);
            }
        }
        names.sort_unstable();
        names.dedup();
        names.retain(|name| self.get(name) != older.get(name));
        names
    }
}

impl From<Layer> for ResourceSet {
    fn from(layer: Layer) -> Self {
        Self::new([layer])
    }
}

fn differences<'a>(mut left: &'a [Arc<Encoded>], mut right: &'a [Arc<Encoded>], names: &mut Vec<&'a SmolStr>) {
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        if Arc::ptr_eq(a, b) {
            (left, right) = (left_rest, right_rest);
            continue;
        }
        match a.name().cmp(b.name()) {
            Ordering::Less => {
                names.push(a.name());
                left = left_rest;
            }
            Ordering::Greater => {
                names.push(b.name());
                right = right_rest;
            }
            Ordering::Equal => {
                names.extend((a != b).then(|| a.name()));
                (left, right) = (left_rest, right_rest);
            }
        }
    }
    names.extend(left.iter().chain(right).map(|resource| resource.name()));
}
