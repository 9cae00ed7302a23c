//! Measures any Kuma-compatible control plane through its REST API and ADS. docs/performance.md has the method.

mod chart;
mod check;
mod envoy;
mod figure;
mod lab;
mod mesh;
mod plane;
mod proxy;
pub mod report;
mod usage;
mod workload;

pub use envoy::Variant;
pub use figure::{Figure, Figures};
pub use workload::{Pace, Workload};
