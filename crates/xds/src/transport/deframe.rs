use axum::body::Body;
use bytes::{Buf, Bytes, BytesMut};
use http_body_util::BodyExt;
use tonic::Status;

/// A flag for compression, and the length.
pub const PREFIX_LEN: usize = 5;

/// Splits a request body into gRPC messages, keeping no buffer between them.
pub struct Deframer {
    body: Body,
    buffer: BytesMut,
    limit: usize,
}

impl Deframer {
    pub fn new(body: Body, limit: usize) -> Self {
        Self { body, buffer: BytesMut::new(), limit }
    }

    /// `None` when the client has finished. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        loop {
            if let Some(message) = self.take_message()? {
                return Ok(Some(message));
            }
            match self.body.frame().await {
                Some(Ok(frame)) => self.buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                Some(Err(error)) => return Err(Status::cancelled(error.to_string())),
                None if self.buffer.is_empty() => return Ok(None),
                None => return Err(Status::invalid_argument("the stream ended in the middle of a request")),
            }
        }
    }

    fn take_message(&mut self) -> Result<Option<Bytes>, Status> {
        let Some(&[compressed, ref len @ ..]) = self.buffer.first_chunk::<PREFIX_LEN>() else { return Ok(None) };
        let (len, limit) = (u32::from_be_bytes(*len) as usize, self.limit);
        if compressed != 0 {
            return Err(Status::unimplemented("compressed requests are not supported"));
        }
        if len > limit {
            return Err(Status::resource_exhausted(format!("the request has {len} bytes, over the limit of {limit}")));
        }
        if self.buffer.len() - PREFIX_LEN < len {
            return Ok(None);
        }
        self.buffer.advance(PREFIX_LEN);
        let message = self.buffer.split_to(len).freeze();
        if self.buffer.is_empty() {
            self.buffer = BytesMut::new();
        }
        Ok(Some(message))
    }
}
