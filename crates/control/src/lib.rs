//! Drives translation, proxies' lifecycles and the controllers.
pub mod admission;
pub mod bootstrap;
pub mod controllers;
pub mod driver;
pub mod envoy_admin;
pub mod ingresses;
pub mod proxies;
pub mod revisions;
pub mod rollout;
pub mod rotation;
pub mod sandbox;
pub mod tokens;
