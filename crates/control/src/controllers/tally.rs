use std::collections::{BTreeMap, btree_map::Entry};

/// Counts of things that come and go, so that a total costs nothing to keep.
#[derive(Debug)]
pub(crate) struct Tally<T>(BTreeMap<T, u32>);

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord> Tally<T> {
    /// Takes out what something used to count for, and puts in what it counts for now. Returns whether they differ.
    pub fn replace(&mut self, old: Vec<T>, new: Vec<T>) -> bool {
        if old == new {
            return false;
        }
        for item in old {
            if let Entry::Occupied(mut count) = self.0.entry(item) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
        new.into_iter().for_each(|item| *self.0.entry(item).or_default() += 1);
        true
    }

    pub fn iter(&self) -> impl Iterator<Item = (&T, u32)> {
        self.0.iter().map(|(item, &count)| (item, count))
    }

    /// In order, from `first` on.
    pub fn starting_at(&self, first: T) -> impl Iterator<Item = &T> {
        self.0.range(first..).map(|(item, _)| item)
    }

    pub fn contains(&self, item: &T) -> bool {
        self.0.contains_key(item)
    }

    pub fn count(&self, holds: impl Fn(&T) -> bool) -> u32 {
        self.iter().filter(|(item, _)| holds(item)).map(|(_, count)| count).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
