//! From resources to each proxy's Envoy configuration.
//!
//! A [`World`] files resources into the engine's indexes. Queries then build, in stages: destinations and their
//! endpoints; the policy entries that reach each; the Envoy resources that proxies share; and each proxy's set.

pub mod access;
mod admin;
pub mod analysis;
mod client_certificate;
pub mod diff;
pub mod envoy;
pub mod explain;
mod hashed;
pub mod identity;
pub mod inspect;
mod mesh;
pub mod mtls;
mod node;
mod output;
pub mod plan;
pub mod policy;
mod proxy;
mod proxyless;
mod scope;
pub mod service;
mod sidecar;
pub mod world;
mod zone_proxy;

pub use client_certificate::{ClientCertificate, Unfit};
pub use hashed::Hashed;
pub use mesh::MeshSettings;
pub use node::{Node, Redirect};
pub use output::{Fault, Withheld};
pub use proxy::{Proxy, Purpose, Translation};
pub use scope::{Scope, Traits};
pub use ursa_model::feature;
pub use world::{Installation, World};
