//! Names, labels, resources and kind descriptors: the vocabulary that the other crates share.

mod check;
mod duration;
mod key;
mod kind;
mod kri;
pub mod label;
mod labels;
mod registry;
mod resource;
mod spec;
mod target_ref;

pub use check::{Check, FieldError, Findings};
pub use duration::{Duration, DurationError};
pub use jiff::Timestamp;
pub use key::Key;
pub use kind::{Descriptor, Encoding, Flow, Kind, PolicyShape, Scope};
pub use kri::{Kri, KriError};
pub use labels::Labels;
pub use registry::Registry;
pub use resource::{Resource, Typed};
pub use spec::{Body, Codec, Data, NoStatus, Spec};
pub use target_ref::{ProxyType, TargetKind, TargetRef};

/// An immutable string that is cheap to clone. Names and labels are copied constantly.
pub type Str = smol_str::SmolStr;
