//! Tests beside a real Kuma 2.14. `make test-kuma KUMA_BIN=folder` runs them.
#![cfg(test)]

mod fleet;
mod kubernetes;
mod legacy;
mod mixing;
mod swaps;
