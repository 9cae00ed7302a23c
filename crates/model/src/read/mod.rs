//! Reads what people write: files of documents, and single resources.
//!
//! Nothing is guessed and nothing is dropped. Every fault, up to a thousand, is reported at once with its field and line.

mod decode;
mod intake;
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
use intake::Intake;
pub use left_out::{left_out_and_synced, replacement_for};
use node::Node;
pub(crate) use schema::decode_part;
pub use schema::generate as schema_of;

use crate::{FieldError, Resource};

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
        let mut intake = Intake::new(self);
        let parsed = parse(bytes, variables, &mut intake);
        intake.finish(parsed)
    }

    /// Reads the same files, and gives each document as it is written, with its line. Only the syntax is checked.
    pub fn read_unchecked(&self, bytes: &[u8]) -> Result<Vec<(usize, serde_json::Value)>, Vec<Fault>> {
        let mut intake = Intake::new(self);
        intake.unchecked = Some(Vec::new());
        let parsed = parse(bytes, &Variables::new(), &mut intake);
        intake.finish_unchecked(parsed)
    }

    /// Parses a request body that must be one JSON value.
    pub fn parse_json(&self, bytes: &[u8]) -> Result<serde_json::Value, Vec<Fault>> {
        let text = text::decode(bytes).map_err(|fault| vec![fault])?;
        if json::count(&text).map_err(|fault| vec![fault])? != 1 {
            return Err(vec![Fault::at(1, "expected one JSON object")]);
        }
        let mut intake = Intake::new(self);
        let node = json::Parser::new(&text, &mut intake).node(0, false).map_err(|fault| vec![fault])?;
        intake.finish(Ok(())).map(|_| node.to_value())
    }
}

fn parse(bytes: &[u8], variables: &Variables, intake: &mut Intake<'_>) -> Result<(), Fault> {
    if bytes.len() > intake.limits().apply_bytes {
        return Err(Fault::at(1, intake.limits().apply_too_big()));
    }
    let text = text::decode(bytes)?;
    if variables.is_empty() && json::count(&text).is_ok() {
        json::Parser::new(&text, intake).resources(0)
    } else {
        yaml::parse(&text, variables, intake)
    }
}
