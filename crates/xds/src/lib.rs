//! The xDS protocol. It knows encoded resources, not meshes.
//!
//! [`machine`] holds every rule of the protocol, without I/O. The transport feeds it requests and configuration,
//! and writes out its responses.

pub mod machine;
mod source;
mod transport;

pub use source::{Event, Session, Source};
pub use transport::{Settings, router};
