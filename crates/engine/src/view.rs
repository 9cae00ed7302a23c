use std::{cell::RefCell, sync::Arc};

use crate::{
    Input, Query,
    graph::{Graph, NodeId},
};

/// The only way for a query to read anything. Every read is recorded, misses included.
pub struct View<'a> {
    graph: &'a RefCell<Graph>,
    reader: Option<NodeId>,
}

impl<'a> View<'a> {
    pub(crate) fn new(graph: &'a RefCell<Graph>, reader: Option<NodeId>) -> Self {
        Self { graph, reader }
    }

    pub fn read<I: Input>(&self, input: &I) -> Arc<I::Value> {
        let node = self.graph.borrow_mut().input(input);
        self.record(node)
    }

    pub fn get<Q: Query>(&self, query: &Q) -> Arc<Q::Output> {
        self.record(fresh(self.graph, query))
    }

    fn record<T: Send + Sync + 'static>(&self, node: NodeId) -> Arc<T> {
        let mut graph = self.graph.borrow_mut();
        if let Some(reader) = self.reader {
            graph.link(reader, node);
        }
        graph.value(node)
    }
}

/// The query's node, computed now if it is new or dirty.
pub(crate) fn fresh<Q: Query>(graph: &RefCell<Graph>, query: &Q) -> NodeId {
    let (node, dirty) = graph.borrow_mut().query(query);
    if dirty {
        recompute(graph, node);
    }
    node
}

pub(crate) fn recompute(graph: &RefCell<Graph>, node: NodeId) {
    let Some((key, previous)) = graph.borrow_mut().begin(node) else { return };
    if let Some(value) = key.compute(&View::new(graph, Some(node)), previous.as_ref()) {
        graph.borrow_mut().finish(node, value);
    }
}
