//! From resources to each proxy's Envoy configuration.

mod node;

pub use node::{Node, Redirect, feature};
