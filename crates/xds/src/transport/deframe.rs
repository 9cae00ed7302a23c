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

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{FutureExt, stream};
    use tonic::Code;

    use super::*;

    const LIMIT: usize = 40;

    /// The messages in a whole body, and how it ends.
    fn expected(mut body: &[u8]) -> (Vec<Bytes>, Code) {
        let mut messages = Vec::new();
        while let Some((prefix, rest)) = body.split_at_checked(PREFIX_LEN) {
            let length = prefix[1..].iter().fold(0, |sum, byte| sum * 256 + usize::from(*byte));
            match rest.split_at_checked(length) {
                _ if prefix[0] != 0 => return (messages, Code::Unimplemented),
                _ if length > LIMIT => return (messages, Code::ResourceExhausted),
                None => break,
                Some((message, rest)) => {
                    messages.push(Bytes::copy_from_slice(message));
                    body = rest;
                }
            }
        }
        (messages, if body.is_empty() { Code::Ok } else { Code::InvalidArgument })
    }

    /// `SEEDS=100..500` tries other seeds than the usual few.
    #[test]
    fn fuzz_a_body_gives_the_same_messages_however_it_is_cut() {
        let seeds = std::env::var("SEEDS").unwrap_or("0..8".into());
        let (first, end) = seeds.split_once("..").unwrap();
        for seed in first.parse::<u64>().unwrap() * 200..end.parse::<u64>().unwrap() * 200 {
            let (mut random, mut body) = (fastrand::Rng::with_seed(seed), Vec::new());
            for _ in 0..random.usize(..6) {
                let length = random.u8(..LIMIT as u8 + 2);
                body.extend([0, 0, 0, 0, length].into_iter().chain((0..length).map(|_| random.u8(..3))));
            }
            for _ in 0..random.usize(..3).min(body.len()) {
                let place = random.usize(..body.len());
                _ = body.splice(place..=place, (0..random.usize(..3)).map(|_| random.u8(..)));
            }
            let (mut rest, mut chunks) = (Bytes::from(body.clone()), Vec::new());
            while !rest.is_empty() {
                chunks.push(Ok::<_, Infallible>(rest.split_to(random.usize(..=rest.len().min(30)))));
            }
            let (mut deframer, mut messages) =
                (Deframer::new(Body::from_stream(stream::iter(chunks)), LIMIT), Vec::new());
            let end = loop {
                match deframer.next().now_or_never().unwrap() {
                    Ok(Some(message)) => messages.push(message),
                    end => break end.map_or_else(|status| status.code(), |_| Code::Ok),
                }
            };
            assert_eq!((messages, end), expected(&body), "on {body:?}");
        }
    }
}
