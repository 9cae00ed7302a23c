//! Lets one encoded resource stand for many proxies: its strings may have holes, which are filled with each
//! proxy's own values as the resource is sent.

use std::fmt;

use bytes::Bytes;
use smol_str::SmolStr;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{
    schema::{Content, MAX_DEPTH, Shape},
    wire::{field_len, fields, put_header},
};

/// Users' text never contains NUL, so it can neither pass for a stamp nor for a hole.
const STAMP: &str = "\0\u{1}";
/// Stands for the name of each [instance](crate::Encoded::instance) of the resource that it is in.
pub const INSTANCE_NAME: &str = "\0\u{1}\0z";
const INSTANCE_LETTER: u8 = b'z';

/// Something that differs between the proxies that share a resource. Format it into a [`stamped`] string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hole {
    Tags,
    Service,
    Address,
    Zone,
    Workload,
    Name,
    LogPipe,
}

impl Hole {
    pub const ALL: [Self; 7] =
        [Self::Tags, Self::Service, Self::Address, Self::Zone, Self::Workload, Self::Name, Self::LogPipe];

    fn letter(self) -> u8 {
        b'a' + self as u8
    }
}

impl fmt::Display for Hole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\0{}", char::from(self.letter()))
    }
}

/// Marks a string as having [`Hole`]s. The result may go in any string field, or into a longer string.
pub fn stamped(text: impl fmt::Display) -> String {
    format!("{STAMP}{text}")
}

/// One proxy's value for each [`Hole`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    hashes: [u64; Hole::ALL.len()],
    values: [SmolStr; Hole::ALL.len()],
}

impl Caller {
    #[must_use]
    pub fn with(mut self, hole: Hole, value: impl Into<SmolStr>) -> Self {
        let value = value.into();
        self.hashes[hole as usize] = if value.is_empty() { 0 } else { xxh3_64(value.as_bytes()) };
        self.values[hole as usize] = value;
        self
    }

    pub fn get(&self, hole: Hole) -> &str {
        &self.values[hole as usize]
    }
}

/// An encoded message cut open at its holes.
#[derive(Debug)]
pub(crate) struct Template {
    pieces: Vec<Piece>,
    holes: Vec<Hole>,
}

#[derive(Debug)]
enum Piece {
    Literal(Bytes),
    Hole(Hole),
    InstanceName,
    /// A length-delimited field, whose length depends on the caller.
    Field(u32, Vec<Piece>),
}

impl Template {
    /// `None` if the message has no stamped string.
    pub fn cut(type_name: &str, message: &Bytes) -> Option<Self> {
        if !is_stamped(message) {
            return None;
        }
        let mut holes = Vec::new();
        let pieces = cut_message(Shape::named(type_name)?, message, &mut holes, 0)?;
        Some(Self { pieces, holes })
    }

    pub fn rendered_len(&self, caller: &Caller, name: &str) -> usize {
        len(&self.pieces, caller, name)
    }

    pub fn write(&self, caller: &Caller, name: &str, out: &mut Vec<u8>) {
        write(&self.pieces, caller, name, out);
    }

    /// Mixes in only the values that this template uses, so that a change to another resends nothing.
    pub fn version(&self, hash: u64, caller: &Caller) -> u64 {
        let mix = |hash, hole: &Hole| xxh3_64_with_seed(&caller.hashes[*hole as usize].to_le_bytes(), hash);
        self.holes.iter().fold(hash, mix)
    }
}

fn is_stamped(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, STAMP.as_bytes()).is_some()
}

fn cut_message(shape: Shape, message: &Bytes, holes: &mut Vec<Hole>, depth: usize) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    let (mut literal_start, mut position) = (0, 0);
    for field in fields(message) {
        let start = position;
        position += field.raw.len();
        if depth > MAX_DEPTH || !is_stamped(field.payload) {
            continue;
        }
        let payload = message.slice_ref(field.payload);
        let inner = match shape.content(field.number, message) {
            Some(Content::Text) => Some(cut_text(&payload, holes)),
            Some(Content::Message(inner) | Content::MapEntry(inner)) => cut_message(inner, &payload, holes, depth + 1),
            None => None,
        };
        if let Some(inner) = inner {
            pieces.extend([Piece::Literal(message.slice(literal_start..start)), Piece::Field(field.number, inner)]);
            literal_start = position;
        }
    }
    if pieces.is_empty() {
        return None;
    }
    pieces.push(Piece::Literal(message.slice(literal_start..)));
    Some(pieces)
}

fn cut_text(text: &Bytes, holes: &mut Vec<Hole>) -> Vec<Piece> {
    let mut parts = text.split(|byte| *byte == 0);
    let mut pieces: Vec<_> = parts.next().map(|head| Piece::Literal(text.slice_ref(head))).into_iter().collect();
    for (letter, literal) in parts.filter_map(<[u8]>::split_first) {
        if let Some(hole) = Hole::ALL.into_iter().find(|hole| hole.letter() == *letter) {
            pieces.push(Piece::Hole(hole));
            if !holes.contains(&hole) {
                holes.push(hole);
            }
        } else if *letter == INSTANCE_LETTER {
            pieces.push(Piece::InstanceName);
        }
        pieces.push(Piece::Literal(text.slice_ref(literal)));
    }
    pieces
}

fn len(pieces: &[Piece], caller: &Caller, name: &str) -> usize {
    let piece_len = |piece: &Piece| match piece {
        Piece::Literal(bytes) => bytes.len(),
        Piece::Hole(hole) => caller.get(*hole).len(),
        Piece::InstanceName => name.len(),
        Piece::Field(number, inner) => field_len(*number, len(inner, caller, name)),
    };
    pieces.iter().map(piece_len).sum()
}

fn write(pieces: &[Piece], caller: &Caller, name: &str, out: &mut Vec<u8>) {
    for piece in pieces {
        match piece {
            Piece::Literal(bytes) => out.extend_from_slice(bytes),
            Piece::Hole(hole) => out.extend_from_slice(caller.get(*hole).as_bytes()),
            Piece::InstanceName => out.extend_from_slice(name.as_bytes()),
            Piece::Field(number, inner) => {
                put_header(out, *number, len(inner, caller, name));
                write(inner, caller, name, out);
            }
        }
    }
}
