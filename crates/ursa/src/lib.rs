//! The control plane's command line, settings and wiring.

mod command;
mod logging;
mod settings;
mod wiring;

pub use command::main;
use ursa_model::Registry;

/// Every kind that this build knows.
pub fn registry() -> Registry {
    Registry::new(ursa_model::core_kinds().into_iter().chain(ursa_policies::kinds()))
}
