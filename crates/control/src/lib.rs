//! Drives translation, proxies' lifecycles and the controllers.
pub mod admission;
pub mod controllers;
pub mod envoy_admin;
pub mod tokens;
