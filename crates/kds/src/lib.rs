//! KDS, the protocol between global and its zones, in Kuma's wire format.
//!
//! Both directions are made of the same parts. On the sending side, a `Catalog` holds each resource mapped and
//! encoded once, and a `Sender` per stream turns the difference between two catalogs into responses. On the other
//! side, a `Receiver` gathers responses into a `Batch`, which becomes one commit. All of that is synchronous;
//! `stream` joins it to gRPC.

mod admin;
mod audience;
mod catalog;
mod codec;
mod export;
pub mod global;
mod greeting;
mod holdings;
mod import;
mod lag;
mod names;
mod question;
mod receiver;
mod rehearsal;
mod relay_stamp;
mod sender;
mod stream;
#[cfg(test)]
mod tests;
pub mod zone;

#[allow(unused_qualifications, reason = "generated code")]
mod wire {
    tonic::include_proto!("kuma.mesh.v1alpha1");
}

pub use admin::{AdminQuery, EnvoyAdmin};
pub use names::{hashed_name, is_zone_name};
pub use question::{Answerers, Question};
pub use rehearsal::{Rehearsal, Rehearsed};

/// The most that either side takes in one message.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// How many resources are named as not synced.
const MAX_UNSYNCED: usize = 100;

/// The protocol and the specs that it carries, each an encoded `FileDescriptorSet`.
pub const DESCRIPTOR_SETS: [&[u8]; 2] =
    [include_bytes!(concat!(env!("OUT_DIR"), "/protocol.bin")), include_bytes!(concat!(env!("OUT_DIR"), "/specs.bin"))];
