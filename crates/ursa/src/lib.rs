//! The control plane's command line, settings and wiring.

mod command;
#[cfg(test)]
mod helm_values;
mod logging;
mod manuals;
mod settings;
#[cfg(test)]
mod surface;
mod tools;
mod wiring;

pub use command::main;
pub use tools::Tool;
use ursa_model::Registry;
pub use wiring::{Embedded, injector, planner, rest_api, webhooks};

/// Every kind that this build knows.
pub fn registry() -> Registry {
    Registry::new(ursa_model::core_kinds().into_iter().chain(ursa_policies::kinds()))
}

#[test]
fn the_reference_page_of_ursactl_is_current() {
    expect_test::expect_file!["../../../docs/reference/ursactl.md"].assert_eq(&ursa_cli::reference::<Tool>());
}
