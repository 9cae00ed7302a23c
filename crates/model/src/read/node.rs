use std::collections::BTreeMap;

use serde_json::Value;

use super::Fault;
use crate::FieldError;

/// A parsed value that remembers its line. A mapping's value is on the line of its key.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Scalar(Value),
    List(Box<[Node]>),
    Map(Entries),
}

/// What a value or a key weighs beside its content.
pub(super) const FRAME_WEIGHT: usize = 3;
/// Holds the resources in a list from the API.
pub(super) const LIST_FIELD: &str = "items";

/// A mapping that is being built or edited.
pub(super) type Fields = BTreeMap<String, Node>;

/// A finished mapping, sorted by key. A small one takes a tenth of the memory of a tree.
#[derive(Clone, Debug)]
pub(super) struct Entries(Box<[(String, Node)]>);

impl Entries {
    pub fn get(&self, key: &str) -> Option<&Node> {
        let index = self.0.binary_search_by(|(name, _)| name.as_str().cmp(key)).ok()?;
        self.0.get(index).map(|(_, node)| node)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &(String, Node)> {
        self.0.iter()
    }

    pub fn into_fields(self) -> Fields {
        self.0.into_iter().collect()
    }
}

impl From<Fields> for Entries {
    fn from(fields: Fields) -> Self {
        let mut entries = Vec::with_capacity(fields.len());
        entries.extend(fields);
        Self(entries.into())
    }
}

/// Adds a field, unless the mapping has it already.
pub(super) fn insert(fields: &mut Fields, key: String, node: Node) -> Result<(), Fault> {
    if let Some(first) = fields.get(&key) {
        let starts_resource = ["type", "apiVersion", "kind", "name", "mesh"].contains(&key.as_str());
        let advice = if starts_resource { "if another resource starts here, put --- above it" } else { "keep one" };
        return Err(Fault::at(node.line, format!("{key:?} was already given on line {}; {advice}", first.line)));
    }
    fields.insert(key, node);
    Ok(())
}

impl Node {
    pub fn scalar(line: usize, value: impl Into<Value>) -> Self {
        Self { line, content: Content::Scalar(value.into()) }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.content {
            Content::Map(fields) => fields.get(key),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(fields) => fields.iter().map(|(key, node)| (key.clone(), node.to_value())).collect(),
        }
    }

    /// About the length of its JSON.
    pub fn weight(&self) -> usize {
        let content = match &self.content {
            Content::Scalar(value) => value.as_str().map_or(2, str::len),
            Content::List(items) => items.iter().map(Self::weight).sum(),
            Content::Map(fields) => fields.iter().map(|(key, node)| key.len() + FRAME_WEIGHT + node.weight()).sum(),
        };
        FRAME_WEIGHT + content
    }

    pub fn depth(&self) -> usize {
        match &self.content {
            Content::Scalar(_) => 0,
            Content::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Content::Map(fields) => 1 + fields.iter().map(|(_, node)| node.depth()).max().unwrap_or(0),
        }
    }

    /// The resources in a document: none if it is empty, several if it is a list.
    pub fn into_items(self) -> Vec<Node> {
        const LISTING: [&str; 6] = [LIST_FIELD, "total", "next", "apiVersion", "kind", "metadata"];
        match self.content {
            Content::Scalar(Value::Null) => Vec::new(),
            Content::List(items) => items.into_iter().flat_map(Self::into_items).collect(),
            Content::Map(fields)
                if fields.get(LIST_FIELD).is_some()
                    && fields.iter().all(|(key, _)| LISTING.contains(&key.as_str())) =>
            {
                fields.into_fields().remove(LIST_FIELD).map(Self::into_items).unwrap_or_default()
            }
            content => vec![Self { line: self.line, content }],
        }
    }

    pub fn locate(&self, error: &FieldError) -> Fault {
        let (mut node, mut path) = (self, error.field.as_str());
        while let Some((child, rest)) = node.step(path) {
            (node, path) = (child, rest);
        }
        Fault { line: node.line, field: error.field.clone(), reason: error.reason.clone() }
    }

    /// Follows the first segment of a path such as `to[0].tags["a.b"]`.
    fn step<'a>(&self, path: &'a str) -> Option<(&Node, &'a str)> {
        if let Some(rest) = path.strip_prefix("[\"") {
            let (key, rest) = rest.split_once("\"]")?;
            return Some((self.get(key)?, rest));
        }
        if let Some(rest) = path.strip_prefix('[') {
            let ((index, rest), Content::List(items)) = (rest.split_once(']')?, &self.content) else { return None };
            return Some((items.get(index.parse::<usize>().ok()?)?, rest));
        }
        let path = path.strip_prefix('.').unwrap_or(path);
        let (key, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        Some((self.get(key)?, rest))
    }
}
