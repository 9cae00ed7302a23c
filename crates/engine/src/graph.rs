//! Who read what, and what must be computed again.

use std::{
    any::{Any, TypeId, type_name},
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    hash::Hash,
    mem,
    sync::Arc,
};

use foldhash::fast::FixedState;

use crate::{Input, Query, View};

type HashMap<K, V> = std::collections::HashMap<K, V, FixedState>;
type HashSet<T> = std::collections::HashSet<T, FixedState>;
type Value = Arc<dyn Any + Send + Sync>;

pub(crate) type NodeId = u32;

#[derive(Default)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    vacant: Vec<NodeId>,
    tables: Tables,
    /// Lowest first, so that a node is seldom computed before what it reads. The order saves work and decides nothing:
    /// a node that saw a stale result is dirtied again when that result changes.
    dirty: BinaryHeap<Reverse<(u32, NodeId)>>,
    maybe_unused: Vec<NodeId>,
    changed: Vec<NodeId>,
    counts: HashMap<&'static str, u64>,
}

#[derive(Default)]
struct Node {
    key: Option<Arc<dyn NodeKey>>,
    value: Option<Value>,
    reads: Vec<NodeId>,
    readers: HashSet<NodeId>,
    height: u32,
    /// Watches on a query; 1 for an input that holds more than its default.
    pins: u32,
    dirty: bool,
    running: bool,
}

impl Graph {
    pub fn input<I: Input>(&mut self, input: &I) -> NodeId {
        if let Some(&node) = self.tables.of::<I>().get(input) {
            return node;
        }
        let key = Arc::new(input.clone());
        let value: Value = Arc::new(I::Value::default());
        let node =
            self.insert(Node { key: Some(Arc::new(InputKey(key.clone()))), value: Some(value), ..Node::default() });
        self.tables.of::<I>().insert(key, node);
        node
    }

    /// The query's node. A new one is dirty.
    pub fn query<Q: Query>(&mut self, query: &Q) -> NodeId {
        if let Some(&node) = self.tables.of::<Q>().get(query) {
            return node;
        }
        let key = Arc::new(query.clone());
        let node = self.insert(Node { key: Some(Arc::new(QueryKey(key.clone()))), dirty: true, ..Node::default() });
        self.tables.of::<Q>().insert(key, node);
        node
    }

    /// Has the node computed with the other dirty ones, if it needs to be.
    pub fn schedule(&mut self, node: NodeId) {
        self.dirty.push(Reverse((0, node)));
    }

    pub fn backlog(&self) -> usize {
        self.dirty.len()
    }

    pub fn is_running(&self, node: NodeId) -> bool {
        self.nodes[node as usize].running
    }

    pub fn update<I: Input>(&mut self, input: &I, edit: impl FnOnce(&mut I::Value) -> bool) {
        let id = self.input(input);
        let node = self.node(id);
        let mut value: Arc<I::Value> = node.value.take().and_then(|value| value.downcast().ok()).unwrap_or_default();
        let changed = edit(Arc::make_mut(&mut value));
        node.pins = u32::from(*value != I::Value::default());
        node.value = Some(value);
        self.maybe_unused.push(id);
        if changed {
            self.dirty_readers(id);
        }
    }

    #[expect(clippy::expect_used, reason = "only a query that reads itself, which no input can cause, gets here")]
    pub fn value<T: Send + Sync + 'static>(&self, node: NodeId) -> Arc<T> {
        let value = self.nodes[node as usize].value.clone();
        value.and_then(|value| value.downcast().ok()).expect("a node is read only after it was computed")
    }

    pub fn link(&mut self, reader: NodeId, read: NodeId) {
        if self.node(read).readers.insert(reader) {
            let height = self.node(read).height + 1;
            let reader = self.node(reader);
            reader.reads.push(read);
            reader.height = reader.height.max(height);
        }
    }

    pub fn next_dirty(&mut self) -> Option<NodeId> {
        std::iter::from_fn(|| self.dirty.pop())
            .map(|Reverse((_, node))| node)
            .find(|&node| self.nodes[node as usize].dirty)
    }

    /// Forgets what a dirty node read last time, and hands out what is needed to compute it.
    pub fn begin(&mut self, id: NodeId) -> Option<(Arc<dyn NodeKey>, Option<Value>)> {
        if !self.node(id).dirty {
            return None;
        }
        self.unlink(id);
        let node = self.node(id);
        (node.dirty, node.running, node.height) = (false, true, 0);
        let (key, previous) = (node.key.clone()?, node.value.clone());
        *self.counts.entry(key.name()).or_default() += 1;
        Some((key, previous))
    }

    /// With `None`, the result came out the same.
    pub fn finish(&mut self, id: NodeId, value: Option<Value>) {
        let node = self.node(id);
        node.running = false;
        let Some(value) = value else { return };
        node.value = Some(value);
        if node.pins > 0 {
            self.changed.push(id);
        }
        self.dirty_readers(id);
    }

    pub fn pin(&mut self, node: NodeId) {
        self.node(node).pins += 1;
    }

    pub fn unpin(&mut self, node: NodeId) {
        self.node(node).pins -= 1;
        self.maybe_unused.push(node);
    }

    /// Runs only between computations, so that a result which is dropped and wanted again in one batch survives.
    pub fn collect_garbage(&mut self) {
        while let Some(id) = self.maybe_unused.pop() {
            let node = self.node(id);
            if node.pins == 0 && node.readers.is_empty() && node.key.is_some() {
                self.unlink(id);
                if let Some(key) = mem::take(self.node(id)).key {
                    key.forget(&mut self.tables);
                }
                self.vacant.push(id);
            }
        }
    }

    pub fn take_changed(&mut self) -> Vec<NodeId> {
        let mut changed = mem::take(&mut self.changed);
        changed.sort_unstable();
        changed.dedup();
        changed.retain(|&node| self.nodes[node as usize].pins > 0);
        changed
    }

    pub fn take_counts(&mut self) -> BTreeMap<&'static str, u64> {
        self.counts.drain().collect()
    }

    pub fn size(&self) -> usize {
        self.nodes.len() - self.vacant.len()
    }

    fn node(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    fn insert(&mut self, node: Node) -> NodeId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.nodes.push(Node::default());
            (self.nodes.len() - 1) as NodeId
        });
        *self.node(id) = node;
        self.maybe_unused.push(id);
        id
    }

    fn unlink(&mut self, id: NodeId) {
        for read in mem::take(&mut self.node(id).reads) {
            let readers = &mut self.node(read).readers;
            readers.remove(&id);
            if readers.is_empty() {
                self.maybe_unused.push(read);
            }
        }
    }

    fn dirty_readers(&mut self, id: NodeId) {
        let readers = mem::take(&mut self.node(id).readers);
        for &reader in &readers {
            let node = self.node(reader);
            if !mem::replace(&mut node.dirty, true) {
                let height = node.height;
                self.dirty.push(Reverse((height, reader)));
            }
        }
        self.node(id).readers = readers;
    }
}

/// One map from keys to nodes for each type of key.
#[derive(Default)]
pub(crate) struct Tables(HashMap<TypeId, Box<dyn Any + Send>>);

impl Tables {
    #[expect(clippy::expect_used, reason = "each table is filed under its own type")]
    fn of<K: Eq + Hash + Send + Sync + 'static>(&mut self) -> &mut HashMap<Arc<K>, NodeId> {
        let table = self.0.entry(TypeId::of::<K>()).or_insert_with(|| Box::new(HashMap::<Arc<K>, NodeId>::default()));
        table.downcast_mut().expect("the table has the key's type")
    }
}

pub(crate) trait NodeKey: Send + Sync {
    /// The new value, unless it equals `previous`.
    fn compute(&self, view: &View<'_>, previous: Option<&Value>) -> Option<Value>;
    fn forget(&self, tables: &mut Tables);
    fn name(&self) -> &'static str;
}

struct InputKey<I>(Arc<I>);

impl<I: Input> NodeKey for InputKey<I> {
    fn compute(&self, _: &View<'_>, _: Option<&Value>) -> Option<Value> {
        None
    }

    fn forget(&self, tables: &mut Tables) {
        tables.of::<I>().remove(&*self.0);
    }

    fn name(&self) -> &'static str {
        type_name::<I>()
    }
}

struct QueryKey<Q>(Arc<Q>);

impl<Q: Query> NodeKey for QueryKey<Q> {
    fn compute(&self, view: &View<'_>, previous: Option<&Value>) -> Option<Value> {
        let output = self.0.compute(view);
        let same = previous.and_then(|value| value.downcast_ref()) == Some(&output);
        (!same).then(|| Arc::new(output) as Value)
    }

    fn forget(&self, tables: &mut Tables) {
        tables.of::<Q>().remove(&*self.0);
    }

    fn name(&self) -> &'static str {
        let path = type_name::<Q>();
        path.rsplit("::").next().unwrap_or(path)
    }
}
