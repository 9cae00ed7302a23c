//! The protobuf JSON mapping. The first call loads the descriptor pool, which nothing else needs.

use std::sync::LazyLock;

use prost::{Message, Name};
use prost_reflect::{DescriptorError, DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::Value;

use crate::codec::stabilize;

static POOL: LazyLock<Result<DescriptorPool, DescriptorError>> =
    LazyLock::new(|| DescriptorPool::decode(crate::DESCRIPTORS));

/// Of what a proxy says of itself. Envoy's list of its extensions takes a few thousand.
pub const MOST_NODE_VALUES: usize = 20_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not a known Envoy type")]
    UnknownType(String),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Malformed(#[from] prost::DecodeError),
    #[error("cannot load Envoy's type descriptors: {0}")]
    Descriptors(&'static DescriptorError),
}

/// How field names are written. Both are always read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    CamelCase,
    SnakeCase,
}

/// Writes a message with camel-case field names.
pub fn to_value<M: Message + Name>(message: &M) -> Result<Value, Error> {
    bytes_to_value(&M::full_name(), &message.encode_to_vec(), Spelling::CamelCase)
}

/// Reads a message, refusing unknown fields and types.
pub fn from_value<M: Message + Name + Default>(value: &Value) -> Result<M, Error> {
    Ok(M::decode(value_to_bytes(&M::full_name(), value)?.as_slice())?)
}

/// `type_name` is a full name or a type URL.
pub fn bytes_to_value(type_name: &str, message: &[u8], spelling: Spelling) -> Result<Value, Error> {
    let options = SerializeOptions::new().use_proto_field_name(spelling == Spelling::SnakeCase);
    let message = DynamicMessage::decode(descriptor(type_name)?, message)?;
    Ok(message.serialize_with_options(serde_json::value::Serializer, &options)?)
}

/// `type_name` is a full name or a type URL. The bytes are stable.
pub fn value_to_bytes(type_name: &str, value: &Value) -> Result<Vec<u8>, Error> {
    let message = DynamicMessage::deserialize(descriptor(type_name)?, value)?;
    Ok(stabilize(type_name, message.encode_to_vec()))
}

/// `type_name` is a full name or a type URL.
pub fn descriptor(type_name: &str) -> Result<MessageDescriptor, Error> {
    let name = type_name.rsplit('/').next().unwrap_or(type_name);
    POOL.as_ref().map_err(Error::Descriptors)?.get_message_by_name(name).ok_or_else(|| Error::UnknownType(name.into()))
}

/// How many values in `text` are inside more than `depth` lists or objects, an empty one counting as holding one.
/// It allocates nothing, so it can judge text that would be too costly to read.
pub fn values_below(text: &[u8], depth: usize) -> usize {
    let (mut count, mut open, mut is_quoted, mut bytes) = (0, 0_usize, false, text.iter());
    while let Some(byte) = bytes.next() {
        match (byte, is_quoted) {
            (b'"', _) => is_quoted = !is_quoted,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[' | b',', false) => {
                open += usize::from(*byte != b',');
                count += usize::from(open > depth);
            }
            (b'}' | b']', false) => open = open.saturating_sub(1),
            _ => {}
        }
    }
    count
}
