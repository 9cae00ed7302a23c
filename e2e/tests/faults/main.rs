//! Faults on real processes, under real traffic. `traffic` says what every test holds them to.
#![cfg(test)]

mod database;
mod links;
mod net;
mod processes;
mod replicas;
mod soak;
mod traffic;
