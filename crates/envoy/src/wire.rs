//! Reading and writing protobuf fields without their message types.

use bytes::BufMut;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint, encoded_len_varint, key_len};

/// Writes the key and length of a length-delimited field, whose payload the caller writes next.
pub fn put_header(out: &mut impl BufMut, number: u32, len: usize) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(len as u64, out);
}

/// Writes a whole length-delimited field.
pub fn put_field(out: &mut impl BufMut, number: u32, payload: &[u8]) {
    put_header(out, number, payload.len());
    out.put_slice(payload);
}

/// The encoded size of a length-delimited field with a payload of `len` bytes.
pub fn field_len(number: u32, len: usize) -> usize {
    key_len(number) + encoded_len_varint(len as u64) + len
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub number: u32,
    /// Key, length and payload.
    pub raw: &'a [u8],
    /// Empty unless the field is length-delimited.
    pub payload: &'a [u8],
}

/// The fields of a message. A malformed tail comes last, as field 0, so that copying every `raw` loses nothing.
pub fn fields(mut rest: &[u8]) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let field = first_field(rest).unwrap_or(Field { number: 0, raw: rest, payload: &[] });
        rest = &rest[field.raw.len()..];
        Some(field)
    })
}

/// The payload of the first field with this number, or nothing.
pub fn payload(message: &[u8], number: u32) -> &[u8] {
    fields(message).find(|field| field.number == number).map_or(&[], |field| field.payload)
}

fn first_field(message: &[u8]) -> Option<Field<'_>> {
    let mut rest = message;
    let (number, wire_type) = decode_key(&mut rest).ok()?;
    let mut payload: &[u8] = &[];
    match wire_type {
        WireType::Varint => _ = decode_varint(&mut rest).ok()?,
        WireType::SixtyFourBit => rest = rest.get(8..)?,
        WireType::ThirtyTwoBit => rest = rest.get(4..)?,
        WireType::LengthDelimited => {
            let len = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
            (payload, rest) = rest.split_at_checked(len)?;
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    }
    Some(Field { number, raw: &message[..message.len() - rest.len()], payload })
}
