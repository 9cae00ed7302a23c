//! Tests on a real Kubernetes API server.
#![cfg(test)]

mod joined;
mod store;
mod zone;
