//! Tests of the binaries. They share one test binary, so that it is linked once.
#![cfg(test)]

mod any_policy;
mod benchmark;
mod demo;
mod examples;
mod explain;
mod fuzz;
mod lifecycle;
mod limits;
mod migration;
mod monitoring;
mod multizone;
mod preview;
mod proxyless;
mod rollouts;
mod rotation;
mod secrecy;
mod shop;
mod subsets;
mod telemetry;
mod tooling;
mod transparent;
mod upgrade;
mod waiting;
mod xds;
