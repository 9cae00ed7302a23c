//! Writes a response as body frames, a piece at a time, so that a slow client never holds a whole copy.

use std::{sync::Arc, vec};

use bytes::{BufMut, Bytes};
use tonic::Status;
use ursa_envoy::{
    Caller, Encoded,
    wire::{field_len, put_field, put_header},
};

use super::deframe::PREFIX_LEN;
use crate::machine::{Response, Variant, version_text};

/// Small resources are copied together into frames of about this size, since each frame has a cost. Larger ones
/// go out as the bytes that all streams share.
const FRAME_BYTES: usize = 16 << 10;
/// With room for the resource that ends a frame.
const FRAME_ROOM: usize = FRAME_BYTES + (4 << 10);

// Field numbers, the same in DiscoveryResponse and DeltaDiscoveryResponse.
const RESPONSE_VERSION: u32 = 1;
const RESPONSE_RESOURCES: u32 = 2;
const RESPONSE_TYPE_URL: u32 = 4;
const RESPONSE_NONCE: u32 = 5;
const RESPONSE_REMOVED: u32 = 6;
const RESOURCE_VERSION: u32 = 1;
const RESOURCE_ANY: u32 = 2;
const RESOURCE_NAME: u32 = 3;
const ANY_TYPE_URL: u32 = 1;
const ANY_VALUE: u32 = 2;

pub struct Frames {
    envelope: Envelope,
    buffer: Vec<u8>,
    unwritten: usize,
    shared: Option<Bytes>,
    resources: vec::IntoIter<Arc<Encoded>>,
}

impl Frames {
    pub fn new(variant: Variant, response: Response) -> Result<Self, Status> {
        let type_url = response.of.type_url();
        let mut head = Vec::new();
        put_field(&mut head, RESPONSE_VERSION, response.version().as_bytes());
        put_field(&mut head, RESPONSE_TYPE_URL, type_url.as_bytes());
        put_field(&mut head, RESPONSE_NONCE, response.nonce.as_bytes());
        response.removed.iter().for_each(|name| put_field(&mut head, RESPONSE_REMOVED, name.as_bytes()));

        let envelope = Envelope { variant, type_url, caller: response.caller };
        let entries = response.resources.iter().map(|entry| field_len(RESPONSE_RESOURCES, envelope.lens(entry)[0]));
        let len = head.len() + entries.sum::<usize>();
        let unwritten = PREFIX_LEN + len;
        let mut buffer = Vec::with_capacity(unwritten.min(FRAME_ROOM));
        buffer.put_u8(0);
        buffer.put_u32(len.try_into().map_err(|_| Status::resource_exhausted("the configuration is over 4 GiB"))?);
        buffer.extend(head);
        Ok(Self { envelope, buffer, unwritten, shared: None, resources: response.resources.into_iter() })
    }
}

impl Iterator for Frames {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        if let Some(shared) = self.shared.take() {
            return Some(shared);
        }
        while self.buffer.len() < FRAME_BYTES
            && let Some(resource) = self.resources.next()
        {
            if self.buffer.is_empty() {
                self.buffer.reserve(self.unwritten.min(FRAME_ROOM));
            }
            self.envelope.open(&resource, &mut self.buffer);
            self.shared = resource.shared_bytes().filter(|bytes| bytes.len() >= FRAME_BYTES).cloned();
            if self.shared.is_some() {
                break;
            }
            resource.write(&self.envelope.caller, &mut self.buffer);
        }
        self.unwritten = self.unwritten.saturating_sub(self.buffer.len() + self.shared.as_ref().map_or(0, Bytes::len));
        (!self.buffer.is_empty()).then(|| std::mem::take(&mut self.buffer).into())
    }
}

/// What is wrapped around each resource: an `Any`, and in delta a `Resource` around that.
struct Envelope {
    variant: Variant,
    type_url: &'static str,
    caller: Arc<Caller>,
}

impl Envelope {
    /// The lengths of the whole entry, of its `Any` and of the resource.
    fn lens(&self, resource: &Encoded) -> [usize; 3] {
        const VERSION_LEN: usize = 16;
        let value = resource.rendered_len(&self.caller);
        let any = field_len(ANY_TYPE_URL, self.type_url.len()) + field_len(ANY_VALUE, value);
        let named = field_len(RESOURCE_NAME, resource.name().len()) + field_len(RESOURCE_VERSION, VERSION_LEN);
        match self.variant {
            Variant::Sotw => [any, any, value],
            Variant::Delta => [named + field_len(RESOURCE_ANY, any), any, value],
        }
    }

    /// Writes everything up to the resource's own bytes.
    fn open(&self, resource: &Encoded, out: &mut Vec<u8>) {
        let [entry_len, any_len, value_len] = self.lens(resource);
        put_header(out, RESPONSE_RESOURCES, entry_len);
        if self.variant == Variant::Delta {
            put_field(out, RESOURCE_NAME, resource.name().as_bytes());
            put_field(out, RESOURCE_VERSION, version_text(resource.version(&self.caller)).as_bytes());
            put_header(out, RESOURCE_ANY, any_len);
        }
        put_field(out, ANY_TYPE_URL, self.type_url.as_bytes());
        put_header(out, ANY_VALUE, value_len);
    }
}
