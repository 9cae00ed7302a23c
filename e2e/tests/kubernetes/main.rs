//! Tests on a real Kubernetes API server.
#![cfg(test)]

mod chart;
mod joined;
mod rotation;
mod store;
mod sync;
mod zone;
