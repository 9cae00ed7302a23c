//! Which fields of each Envoy message hold text, messages or maps: all that a pass over encoded bytes needs,
//! at a small fraction of a descriptor pool's memory and start-up time.

use std::sync::LazyLock;

use foldhash::HashMap;
use prost::encoding::decode_varint;

use crate::wire::{fields, payload};

/// Passes stop descending here. Envoy itself refuses messages nested deeper.
pub(crate) const MAX_DEPTH: usize = 100;

static TABLE: LazyLock<Table> = LazyLock::new(Table::from_descriptors);

/// A message type.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shape(u32);

#[derive(Clone, Copy)]
pub(crate) enum Content {
    Text,
    Message(Shape),
    MapEntry(Shape),
}

impl Shape {
    /// Finds a type by its full name or type URL.
    pub fn named(name: &str) -> Option<Self> {
        TABLE.by_name.get(name.rsplit('/').next()?).copied()
    }

    pub fn is_any(self) -> bool {
        Some(self) == TABLE.any
    }

    /// Whether it is one of protobuf's own types, whose JSON does not follow their fields.
    pub fn is_well_known(self) -> bool {
        TABLE.well_known.get(self.0 as usize) == Some(&true)
    }

    /// What field `number` of `message` holds, if not a scalar or opaque bytes.
    pub fn content(self, number: u32, message: &[u8]) -> Option<Content> {
        let table = &*TABLE;
        if Some(self) == table.any && number == 2 {
            return Self::named(str::from_utf8(payload(message, 1)).ok()?).map(Content::Message);
        }
        let contents = table.contents.get(self.0 as usize)?;
        contents.iter().find(|(candidate, _)| *candidate == number).map(|(_, content)| *content)
    }
}

struct Table {
    by_name: HashMap<Box<str>, Shape>,
    contents: Vec<Box<[(u32, Content)]>>,
    any: Option<Shape>,
    well_known: Vec<bool>,
}

// Field numbers of descriptor.proto.
const SET_FILE: u32 = 1;
const FILE_PACKAGE: u32 = 2;
const FILE_MESSAGE: u32 = 4;
const MESSAGE_NAME: u32 = 1;
const MESSAGE_FIELD: u32 = 2;
const MESSAGE_NESTED: u32 = 3;
const MESSAGE_OPTIONS: u32 = 7;
const OPTIONS_MAP_ENTRY: u32 = 7;
const FIELD_NUMBER: u32 = 3;
const FIELD_TYPE: u32 = 5;
const FIELD_TYPE_NAME: u32 = 6;
const TYPE_STRING: u64 = 9;
const TYPE_MESSAGE: u64 = 11;

impl Table {
    fn from_descriptors() -> Self {
        let mut messages = Vec::new();
        for file in repeated(crate::DESCRIPTORS, SET_FILE) {
            for message in repeated(file, FILE_MESSAGE) {
                collect(text(file, FILE_PACKAGE), message, &mut messages);
            }
        }
        let by_name: HashMap<Box<str>, Shape> =
            messages.iter().zip(0..).map(|((name, _), index)| (name.as_str().into(), Shape(index))).collect();
        let describe = |field: &[u8]| {
            let content = match varint(field, FIELD_TYPE)? {
                TYPE_STRING => Content::Text,
                TYPE_MESSAGE => {
                    let shape = *by_name.get(text(field, FIELD_TYPE_NAME).trim_start_matches('.'))?;
                    let options = payload(messages.get(shape.0 as usize)?.1, MESSAGE_OPTIONS);
                    match varint(options, OPTIONS_MAP_ENTRY) {
                        Some(1) => Content::MapEntry(shape),
                        _ => Content::Message(shape),
                    }
                }
                _ => return None,
            };
            Some((u32::try_from(varint(field, FIELD_NUMBER)?).ok()?, content))
        };
        let contents =
            messages.iter().map(|(_, message)| repeated(message, MESSAGE_FIELD).filter_map(describe).collect());
        let well_known = messages.iter().map(|(name, _)| name.starts_with("google.protobuf.")).collect();
        Self { contents: contents.collect(), any: by_name.get("google.protobuf.Any").copied(), well_known, by_name }
    }
}

fn collect<'a>(scope: &str, message: &'a [u8], out: &mut Vec<(String, &'a [u8])>) {
    let name = format!("{scope}.{}", text(message, MESSAGE_NAME));
    for nested in repeated(message, MESSAGE_NESTED) {
        collect(&name, nested, out);
    }
    out.push((name, message));
}

fn repeated(message: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
    fields(message).filter(move |field| field.number == number).map(|field| field.payload)
}

fn text(message: &[u8], number: u32) -> &str {
    str::from_utf8(payload(message, number)).unwrap_or_default()
}

fn varint(message: &[u8], number: u32) -> Option<u64> {
    let mut raw = fields(message).find(|field| field.number == number)?.raw;
    decode_varint(&mut raw).and_then(|_key| decode_varint(&mut raw)).ok()
}
