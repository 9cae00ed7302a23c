//! Runs and supervises Envoy.
