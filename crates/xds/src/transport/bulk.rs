//! Bounds what a request may cost before its token is checked. Decoded, small values take hundreds of times their size.

use prost::{
    Message,
    encoding::{DecodeContext, decode_key, skip_field},
};
use tonic::Status;
use ursa_envoy::json::{MOST_NODE_VALUES, values_below};

use super::call::malformed;
use crate::machine::{MAX_NAME_BYTES, MAX_NAMES};

/// For all of a first request but its names. It has room for the largest resource that a proxy may bring.
const MOST_NODE_BYTES: usize = 640 << 10;

/// Decodes a call's first message. `name_fields` are the numbers of the fields that list resources.
pub fn decode_first<M: Message + Default>(mut rest: &[u8], name_fields: &[u32]) -> Result<M, Status> {
    let (mut message, mut names, mut node_bytes) = (M::default(), 0, 0);
    while !rest.is_empty() {
        let start = rest;
        let (number, wire_type) = decode_key(&mut rest).map_err(malformed)?;
        skip_field(wire_type, number, &mut rest, DecodeContext::default()).map_err(malformed)?;
        let field = &start[..start.len() - rest.len()];
        match name_fields.contains(&number) {
            true => names += 1,
            false => node_bytes += field.len(),
        }
        if node_bytes > MOST_NODE_BYTES {
            return Err(malformed(format!("the node has over {MOST_NODE_BYTES} bytes")));
        }
        if names > name_fields.len() * MAX_NAMES {
            return Err(too_many_names());
        }
        // One at a time, since prost would read all of a value that runs over its field's end before it failed.
        message.merge(field).map_err(malformed)?;
    }
    Ok(message)
}

pub fn check_json(request: &[u8]) -> Result<(), Status> {
    // Names are two deep, in a list in the request.
    if values_below(request, 2) > MOST_NODE_VALUES {
        return Err(malformed(format!("the node has over {MOST_NODE_VALUES} values")));
    }
    if values_below(request, 0) > MAX_NAMES + MOST_NODE_VALUES { Err(too_many_names()) } else { Ok(()) }
}

pub fn too_many_names() -> Status {
    let limit = format!("{MAX_NAMES} names of one type, or {MAX_NAME_BYTES} bytes of them");
    Status::resource_exhausted(format!("subscribed to over {limit}"))
}
