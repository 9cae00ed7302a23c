//! From resources to each proxy's Envoy configuration.
