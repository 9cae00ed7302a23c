//! Names, labels, resources and kind descriptors: the vocabulary that the other crates share.

// Lets the macros name this crate in the same way inside and outside it.
extern crate self as ursa_model;

#[macro_use]
mod macros;

mod check;
mod duration;
pub mod feature;
pub mod history;
mod key;
mod kind;
mod kinds;
mod kri;
pub mod label;
mod labels;
pub mod policy;
pub mod preview;
pub mod read;
mod registry;
mod resource;
pub mod rest;
pub mod rollout;
pub mod rotation;
mod rules;
mod scalar;
pub mod sockets;
mod spec;
pub mod status;
pub mod syntax;
mod target_ref;
pub mod template;

pub use check::{Check, FieldError, Findings};
pub use duration::{Duration, DurationError};
pub use jiff::Timestamp;
pub use key::Key;
pub use kind::{Descriptor, Encoding, Flow, Kind, PolicyShape, Scope};
pub use kinds::*;
pub use kri::{Kri, KriError};
pub use labels::Labels;
pub use macros::is_default;
pub use registry::Registry;
pub use resource::{Resource, Typed};
pub use scalar::{Blob, Count, IntOrString, Object, OpaqueObject, Seconds};
pub use spec::{Body, Codec, Data, NoStatus, Spec};
pub use target_ref::{ProxyType, TargetKind, TargetRef};

/// The name of the administrators' group, and of the user that a control plane starts with.
pub const ADMIN_GROUP: &str = "mesh-system:admin";

/// An immutable string that is cheap to clone. Names and labels are copied constantly.
pub type Str = smol_str::SmolStr;
