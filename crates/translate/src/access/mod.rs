//! Who may call whom. Permissions give their rules in a form that can be judged here, and sent to another zone.

mod guard;
mod map;
mod traffic;
mod ways;

pub use guard::{Action, Credentials, Decision, Guard, Need, Permit};
pub use map::{Chart, service_map};
pub(crate) use traffic::{Servers, Stances};
pub use traffic::{Traffic, changed_calls};
pub(crate) use ways::{Leg, certified_names, doors_to, shown_name};
