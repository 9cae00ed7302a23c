use std::{mem, sync::Arc};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{
    Input, Query,
    graph::{Graph, NodeId},
};

/// The graph, for threads that compute side by side. It is never locked while a query runs.
#[derive(Default)]
pub(crate) struct Shared {
    pub graph: Mutex<Graph>,
    finished: Condvar,
}

/// The only way for a query to read anything. Every read is recorded, misses included.
pub struct View<'a> {
    shared: &'a Shared,
    reader: Option<NodeId>,
}

impl<'a> View<'a> {
    pub(crate) fn new(shared: &'a Shared, reader: Option<NodeId>) -> Self {
        Self { shared, reader }
    }

    pub fn read<I: Input>(&self, input: &I) -> Arc<I::Value> {
        let mut graph = self.shared.graph.lock();
        let node = graph.input(input);
        self.record(&mut graph, node)
    }

    pub fn get<Q: Query>(&self, query: &Q) -> Arc<Q::Output> {
        let mut graph = self.shared.graph.lock();
        let node = graph.query(query);
        self.shared.refresh(&mut graph, node);
        self.record(&mut graph, node)
    }

    fn record<T: Send + Sync + 'static>(&self, graph: &mut Graph, node: NodeId) -> Arc<T> {
        if let Some(reader) = self.reader {
            graph.link(reader, node);
        }
        graph.value(node)
    }
}

impl Shared {
    /// Computes dirty nodes, lowest first, while `go_on` holds for their number.
    pub fn work(&self, go_on: impl Fn(usize) -> bool) {
        let mut graph = self.graph.lock();
        while go_on(graph.backlog())
            && let Some(node) = graph.next_dirty()
        {
            self.refresh(&mut graph, node);
        }
    }

    /// Computes the node if it is new or dirty. Waiting for another thread cannot deadlock, as reads have no cycles.
    fn refresh(&self, graph: &mut MutexGuard<'_, Graph>, node: NodeId) {
        self.finished.wait_while(graph, |graph| graph.is_running(node));
        let Some((key, previous)) = graph.begin(node) else { return };
        let value = MutexGuard::unlocked(graph, || {
            let abandon = Abandon(self, node);
            let value = key.compute(&View::new(self, Some(node)), previous.as_ref());
            mem::forget(abandon);
            value
        });
        let replaced = value.is_some() && previous.is_some();
        graph.finish(node, value);
        self.finished.notify_all();
        if replaced {
            MutexGuard::unlocked(graph, || drop(previous));
        }
    }
}

/// Keeps a query that panics from leaving other threads waiting for ever.
struct Abandon<'a>(&'a Shared, NodeId);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        self.0.graph.lock().finish(self.1, None);
        self.0.finished.notify_all();
    }
}
