//! Envoy messages with stable bytes, and sets of them that proxies share.

pub mod build;
mod codec;
mod config;
mod contrast;
mod encoded;
mod holding;
mod holes;
pub mod json;
mod layer;
mod references;
mod schema;
#[cfg(test)]
mod tests;
pub mod wire;

pub use codec::{UnpackError, encode, pack, unpack};
pub use config::{ProxyConfig, ResourceType};
pub use contrast::contrast;
pub use encoded::Encoded;
pub use envoy_types::pb;
pub use holding::Holding;
pub use holes::{Caller, Hole, INSTANCE_NAME, stamped};
pub use layer::{Layer, ResourceSet};
pub use references::redirect;

/// The `FileDescriptorSet` of everything in [`pb`].
const DESCRIPTORS: &[u8] = include_bytes!("../descriptors/envoy.binpb");
