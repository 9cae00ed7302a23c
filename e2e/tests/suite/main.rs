//! Tests of the binaries. They share one test binary, so that it is linked once.
#![cfg(test)]

mod any_policy;
mod benchmark;
mod demo;
mod examples;
mod lifecycle;
mod multizone;
mod proxyless;
mod shop;
mod telemetry;
mod transparent;
mod xds;
