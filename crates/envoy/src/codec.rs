//! Encoding with stable bytes. The generated types keep maps in `HashMap`s, so equal messages would otherwise
//! encode differently, and could be neither hashed nor shared.

use prost::{Message, Name};

use crate::{
    pb::google::protobuf::Any,
    schema::{Content, MAX_DEPTH, Shape},
    wire::{fields, payload},
};

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error("expected a {expected}, found a {found}")]
    WrongType { expected: String, found: String },
    #[error(transparent)]
    Malformed(#[from] prost::DecodeError),
}

/// Encodes a message so that equal messages give equal bytes.
pub fn encode<M: Message + Name>(message: &M) -> Vec<u8> {
    stabilize(&M::full_name(), message.encode_to_vec())
}

pub fn pack<M: Message + Name>(message: &M) -> Any {
    Any { type_url: M::type_url(), value: encode(message) }
}

pub fn unpack<M: Message + Name + Default>(any: &Any) -> Result<M, UnpackError> {
    let expected = M::full_name();
    if any.type_url.rsplit('/').next() != Some(&expected) {
        return Err(UnpackError::WrongType { expected, found: any.type_url.clone() });
    }
    Ok(M::decode(any.value.as_slice())?)
}

/// Sorts the entries of every map in an encoded message, inside `Any` too.
pub(crate) fn stabilize(type_name: &str, message: Vec<u8>) -> Vec<u8> {
    let Some(shape) = Shape::named(type_name) else { return message };
    let mut out = Vec::with_capacity(message.len());
    copy_sorted(shape, &message, &mut out, 0);
    out
}

/// Sorting changes no length, so keys and lengths are copied as they are.
fn copy_sorted(shape: Shape, message: &[u8], out: &mut Vec<u8>, depth: usize) {
    if depth > MAX_DEPTH {
        return out.extend_from_slice(message);
    }
    let mut fields = fields(message).peekable();
    while let Some(field) = fields.next() {
        let mut descend = |shape, raw: &[u8], payload: &[u8]| {
            out.extend_from_slice(&raw[..raw.len() - payload.len()]);
            copy_sorted(shape, payload, out, depth + 1);
        };
        match shape.content(field.number, message) {
            Some(Content::Message(inner)) => descend(inner, field.raw, field.payload),
            Some(Content::MapEntry(inner)) => {
                let mut entries = vec![field];
                entries.extend(std::iter::from_fn(|| fields.next_if(|next| next.number == field.number)));
                // Keys that are not text all compare as empty, and fall back to the entry, which starts with the key.
                entries.sort_by_cached_key(|entry| (payload(entry.payload, 1), entry.payload));
                entries.iter().for_each(|entry| descend(inner, entry.raw, entry.payload));
            }
            Some(Content::Text) | None => out.extend_from_slice(field.raw),
        }
    }
}
