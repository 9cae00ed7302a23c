//! Tests of the binaries. They share one test binary, so that it is linked once.
#![cfg(test)]

mod demo;
mod lifecycle;
mod multizone;
mod proxyless;
mod shop;
mod xds;
