use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use super::{
    Fault, Limits,
    node::{self, Content, Fields, Node},
};

/// The JSON values that follow each other in `text`, or why it is not JSON.
pub(super) fn split(text: &str) -> Result<Vec<&RawValue>, Fault> {
    let values = serde_json::Deserializer::from_str(text).into_iter();
    values.collect::<Result<_, _>>().map_err(|error| Fault::at(error.line(), format!("not valid JSON: {error}")))
}

/// `parts` are slices of `text`, so their addresses give their lines.
pub(super) fn parse(text: &str, parts: &[&RawValue], limits: &Limits, faults: &mut Vec<Fault>) -> Vec<Node> {
    let line_ends = text.match_indices('\n').map(|(_, end)| end.as_ptr().addr()).collect();
    let parser = Parser { line_ends, limits };
    parts.iter().filter_map(|part| parser.node(part, 0).map_err(|fault| faults.push(fault)).ok()).collect()
}

struct Parser<'a> {
    line_ends: Vec<usize>,
    limits: &'a Limits,
}

impl Parser<'_> {
    fn node(&self, raw: &RawValue, depth: usize) -> Result<Node, Fault> {
        let text = raw.get();
        let line = self.line_ends.partition_point(|end| *end < text.as_ptr().addr()) + 1;
        let invalid = |error: serde_json::Error| Fault::at(line, format!("not valid JSON: {error}"));
        let content = match text.as_bytes().first() {
            Some(b'[' | b'{') if depth >= self.limits.nesting_depth => {
                return Err(Fault::at(line, self.limits.too_deep()));
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
                Content::List(items.iter().map(|item| self.node(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let mut fields = Fields::new();
                for (key, value) in serde_json::from_str::<Entries<'_>>(text).map_err(invalid)?.0 {
                    node::insert(&mut fields, key, self.node(value, depth + 1)?)?;
                }
                Content::Map(fields)
            }
            _ => Content::Scalar(serde_json::from_str::<Value>(text).map_err(invalid)?),
        };
        Ok(Node { line, content })
    }
}

/// An object's entries, repeated keys included.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
