//! Reads what people write: files of documents, and single resources.
//!
//! Nothing is guessed and nothing is dropped. Every fault is reported at once, with its field and its line.

mod decode;
mod json;
mod left_out;
mod manifest;
mod node;
mod schema;
#[cfg(test)]
mod tests;
mod text;
mod unknown;
mod variables;
mod yaml;

use std::{collections::BTreeMap, fmt};

pub use decode::{Decoded, Decoder};
pub use left_out::replacement_for;
use node::Node;
pub(crate) use schema::decode_part;

use crate::{FieldError, Key, Resource};

/// How much input is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub resource_bytes: usize,
    /// For one apply, with YAML aliases expanded.
    pub apply_bytes: usize,
    pub apply_documents: usize,
    pub nesting_depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { resource_bytes: 4 << 20, apply_bytes: 64 << 20, apply_documents: 20_000, nesting_depth: 64 }
    }
}

impl Limits {
    /// Each limit's setting, which is named when the limit is passed.
    pub const RESOURCE_BYTES: &str = "URSA_API_SERVER_LIMITS_RESOURCE_BYTES";
    pub const APPLY_BYTES: &str = "URSA_API_SERVER_LIMITS_APPLY_BYTES";
    pub const APPLY_DOCUMENTS: &str = "URSA_API_SERVER_LIMITS_APPLY_DOCUMENTS";
    pub const NESTING_DEPTH: &str = "URSA_API_SERVER_LIMITS_NESTING_DEPTH";

    pub fn resource_too_big(&self) -> String {
        format!("a resource may be at most {} bytes ({})", self.resource_bytes, Self::RESOURCE_BYTES)
    }

    pub fn apply_too_big(&self) -> String {
        format!("one apply may be at most {} bytes ({}); split it", self.apply_bytes, Self::APPLY_BYTES)
    }

    pub fn too_many_documents(&self) -> String {
        format!("one apply may hold at most {} documents ({}); split it", self.apply_documents, Self::APPLY_DOCUMENTS)
    }

    fn too_deep(&self) -> String {
        format!("values may nest at most {} deep ({})", self.nesting_depth, Self::NESTING_DEPTH)
    }
}

/// A [`FieldError`] with its place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Counted from 1, over the whole file.
    pub line: usize,
    /// Empty when the fault is in the file's syntax.
    pub field: String,
    pub reason: String,
}

impl Fault {
    fn at(line: usize, reason: impl Into<String>) -> Self {
        Self { line, field: String::new(), reason: reason.into() }
    }
}

/// `12: spec.to[0]: reason`, to follow a file's name and a colon.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.field.is_empty() { "" } else { ": " };
        write!(f, "{}: {}{separator}{}", self.line, self.field, self.reason)
    }
}

/// A valid resource, and where it came from.
#[derive(Clone, Debug)]
pub struct Document {
    pub resource: Resource,
    pub warnings: Vec<FieldError>,
    source: Node,
}

impl Document {
    pub fn line(&self) -> usize {
        self.source.line
    }

    /// Places an error on the line of its field, or of the nearest field around it.
    pub fn locate(&self, error: &FieldError) -> Fault {
        self.source.locate(error)
    }
}

/// Values for `{{ name }}`.
pub type Variables = BTreeMap<String, String>;

impl Decoder {
    /// Reads a file: YAML documents, JSON, JSON lines, or lists as the API returns them, in UTF-8, 16 or 32.
    pub fn read(&self, bytes: &[u8], variables: &Variables) -> Result<Vec<Document>, Vec<Fault>> {
        let limits = self.limits();
        if bytes.len() > limits.apply_bytes {
            return Err(vec![Fault::at(1, limits.apply_too_big())]);
        }
        let text = text::decode(bytes).map_err(|fault| vec![fault])?;
        let mut faults = Vec::new();
        let as_json = variables.is_empty().then(|| json::split(&text).ok()).flatten();
        let roots = match as_json {
            Some(parts) => json::parse(&text, &parts, limits, &mut faults),
            None => yaml::parse(&text, variables, limits, &mut faults),
        };
        let nodes: Vec<Node> = roots.into_iter().flat_map(Node::into_items).collect();
        if let Some(extra) = nodes.get(limits.apply_documents) {
            return Err(vec![Fault::at(extra.line, limits.too_many_documents())]);
        }

        let mut first_lines: BTreeMap<Key, usize> = BTreeMap::new();
        let mut documents = Vec::new();
        for node in nodes {
            let Some(document) = self.read_node(node, &mut faults) else { continue };
            if let Some(first) = first_lines.insert(document.resource.key.clone(), document.line()) {
                let key = &document.resource.key;
                faults.push(Fault::at(document.line(), format!("{key} is also defined on line {first}; keep one")));
            }
            documents.push(document);
        }
        faults.sort_by_key(|fault| fault.line);
        if faults.is_empty() { Ok(documents) } else { Err(faults) }
    }

    /// Parses a request body that must be one JSON value.
    pub fn parse_json(&self, bytes: &[u8]) -> Result<serde_json::Value, Vec<Fault>> {
        let text = text::decode(bytes).map_err(|fault| vec![fault])?;
        let parts = json::split(&text).map_err(|fault| vec![fault])?;
        let mut faults = Vec::new();
        match json::parse(&text, &parts, self.limits(), &mut faults).as_slice() {
            _ if !faults.is_empty() => Err(faults),
            [node] => Ok(node.to_value()),
            _ => Err(vec![Fault::at(1, "expected one JSON object")]),
        }
    }

    fn read_node(&self, node: Node, faults: &mut Vec<Fault>) -> Option<Document> {
        if node.weight() > self.limits().resource_bytes {
            faults.push(Fault::at(node.line, self.limits().resource_too_big()));
            return None;
        }
        let (source, mut warnings) = manifest::convert(node, self.registry(), faults)?;
        match self.decode(source.to_value()) {
            Ok(decoded) => {
                warnings.extend(decoded.warnings);
                Some(Document { resource: decoded.resource, warnings, source })
            }
            Err(errors) => {
                faults.extend(errors.iter().map(|error| source.locate(error)));
                None
            }
        }
    }
}
