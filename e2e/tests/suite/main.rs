//! Tests of the binaries. They share one test binary, so that it is linked once.
#![cfg(test)]

mod lifecycle;
mod multizone;
