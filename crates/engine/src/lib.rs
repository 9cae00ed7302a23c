//! Incremental computation with recorded reads. It knows nothing of meshes.
//!
//! An [`Input`] is set from outside. A [`Query`] is a pure function of the inputs and queries that it reads through a
//! [`View`], and equal queries share one result. When an input changes, only its readers are computed again, and a
//! result that comes out equal stops there.

mod graph;
#[cfg(test)]
mod tests;
mod view;

use std::{collections::BTreeMap, hash::Hash, marker::PhantomData, sync::Arc};

use graph::{Graph, NodeId};
use view::Shared;
pub use view::View;

/// The key of a value that is set from outside. One that was never set reads as the default.
pub trait Input: Clone + Eq + Hash + Send + Sync + 'static {
    type Value: Clone + Default + PartialEq + Send + Sync + 'static;
}

/// A memoised function. It may depend on nothing but itself and what it reads from the view, and never on its own result.
pub trait Query: Clone + Eq + Hash + Send + Sync + 'static {
    type Output: PartialEq + Send + Sync + 'static;

    fn compute(&self, view: &View<'_>) -> Self::Output;
}

/// Keeps a query's result current until it is passed to [`Engine::unwatch`].
#[derive(Debug)]
pub struct Watch<Q> {
    node: NodeId,
    query: PhantomData<fn() -> Q>,
}

/// Identifies a watched query in the result of [`Engine::settle`]. Watches of equal queries share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(NodeId);

impl<Q> Watch<Q> {
    pub fn id(&self) -> WatchId {
        WatchId(self.node)
    }
}

/// Runs a task on several threads at once, and returns when all of them have finished it.
pub type Crew = Box<dyn Fn(&(dyn Fn() + Sync)) + Send>;

/// With fewer dirty queries than this, waking other threads costs more than it saves.
const WORTH_A_CREW: usize = 16;

#[derive(Default)]
pub struct Engine {
    shared: Shared,
    crew: Option<Crew>,
}

impl Engine {
    /// Shares large changes among threads. The results are the same.
    pub fn employ(&mut self, crew: Crew) {
        self.crew = Some(crew);
    }

    pub fn set<I: Input>(&mut self, input: &I, value: I::Value) {
        self.update(input, |current| {
            let changed = *current != value;
            *current = value;
            changed
        });
    }

    /// Edits an input in place. `edit` says whether readers could tell the difference.
    pub fn update<I: Input>(&mut self, input: &I, edit: impl FnOnce(&mut I::Value) -> bool) {
        self.graph().update(input, edit);
    }

    /// Brings every watched query up to date, and returns those whose results changed since the last call.
    pub fn settle(&mut self) -> Vec<WatchId> {
        self.propagate();
        let graph = self.graph();
        graph.collect_garbage();
        graph.take_changed().into_iter().map(WatchId).collect()
    }

    pub fn watch<Q: Query>(&mut self, query: &Q) -> Watch<Q> {
        self.prepare([query]);
        let node = self.graph().query(query);
        self.graph().pin(node);
        Watch { node, query: PhantomData }
    }

    /// Computes queries side by side, so that watching them before the next [`Engine::settle`] costs nothing more.
    pub fn prepare<'a, Q: Query>(&mut self, queries: impl IntoIterator<Item = &'a Q>) {
        self.propagate();
        for query in queries {
            let node = self.graph().query(query);
            self.graph().schedule(node);
        }
        self.propagate();
    }

    /// What only this watch needed is dropped by the next [`Engine::settle`].
    pub fn unwatch<Q>(&mut self, watch: Watch<Q>) {
        self.graph().unpin(watch.node);
    }

    /// The watched query's result as of the last [`Engine::settle`] or [`Engine::watch`].
    pub fn value<Q: Query>(&self, watch: &Watch<Q>) -> Arc<Q::Output> {
        self.shared.graph.lock().value(watch.node)
    }

    /// Reads current results once, keeping nothing that no watch needs.
    pub fn inspect<T>(&mut self, read: impl FnOnce(&View<'_>) -> T) -> T {
        self.propagate();
        let result = read(&View::new(&self.shared, None));
        self.graph().collect_garbage();
        result
    }

    /// How often each type of query was computed since the last call.
    pub fn take_counts(&mut self) -> BTreeMap<&'static str, u64> {
        self.graph().take_counts()
    }

    /// The number of inputs and results held.
    pub fn size(&self) -> usize {
        self.shared.graph.lock().size()
    }

    fn propagate(&mut self) {
        while self.graph().backlog() > 0 {
            let Self { shared, crew } = &*self;
            shared.work(|backlog| crew.is_none() || backlog < WORTH_A_CREW);
            if let Some(crew) = crew.as_ref().filter(|_| shared.graph.lock().backlog() > 0) {
                crew(&|| shared.work(|_| true));
            }
        }
    }

    fn graph(&mut self) -> &mut Graph {
        self.shared.graph.get_mut()
    }
}
