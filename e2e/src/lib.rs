//! Tests of the binaries, with real Envoy and Postgres.
