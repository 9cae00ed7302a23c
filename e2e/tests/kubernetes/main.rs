//! Tests on a real Kubernetes API server.
#![cfg(test)]

mod store;
mod zone;
