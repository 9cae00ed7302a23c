//! What the control plane tells of itself. Other crates record here, and `ursa` serves and exports it.

pub mod metrics;
pub mod spans;
