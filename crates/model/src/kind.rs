use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
};

use crate::{Codec, Spec};

/// All that storage, sync, REST and the CLI need to know about a kind of resource.
pub struct Descriptor {
    pub name: &'static str,
    /// The REST path segment.
    pub plural: &'static str,
    /// Other path segments that lead to the kind.
    pub aliases: &'static [&'static str],
    /// The kind's name inside a KRI; empty if it has none.
    pub short: &'static str,
    pub scope: Scope,
    pub encoding: Encoding,
    pub flow: Flow,
    /// Written by the control plane alone.
    pub read_only: bool,
    /// Read and written by admins alone.
    pub admin_only: bool,
    /// May hold a private key inline, which [`Spec::redact`] takes out.
    pub inline_keys: bool,
    /// Has no REST path.
    pub internal: bool,
    pub policy: Option<PolicyShape>,
    pub codec: Codec,
}

impl Descriptor {
    /// A writable, mesh-scoped JSON kind that is not synced. Override the rest with struct update syntax.
    pub const fn of<S: Spec>(name: &'static str, plural: &'static str, short: &'static str) -> Self {
        Self {
            name,
            plural,
            aliases: &[],
            short,
            scope: Scope::Mesh,
            encoding: Encoding::Json,
            flow: Flow::NONE,
            read_only: false,
            admin_only: false,
            inline_keys: false,
            internal: false,
            policy: None,
            codec: Codec::of::<S>(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Global,
    Mesh,
}

/// How a spec travels over KDS. In REST, JSON kinds nest under `spec` and protobuf kinds lie at the top level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Protobuf,
}

/// Where a kind goes over KDS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    /// Global provides it to the zones.
    pub down: bool,
    /// A zone provides it to global.
    pub up: bool,
    /// Global passes one zone's copy on to the others. For a policy, only in the producer role.
    pub relayed: bool,
    /// Copies keep the original's name, with no hash suffix.
    pub keeps_name: bool,
}

impl Flow {
    pub const NONE: Self = Self { down: false, up: false, relayed: false, keeps_name: false };
    pub const DOWN: Self = Self { down: true, ..Self::NONE };
    pub const UP: Self = Self { up: true, ..Self::NONE };
    pub const BOTH: Self = Self { down: true, up: true, ..Self::NONE };
    pub const UP_AND_ACROSS: Self = Self { up: true, relayed: true, ..Self::NONE };
    pub const POLICY: Self = Self { relayed: true, ..Self::BOTH };
}

/// The sections that a policy's spec has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PolicyShape {
    pub to: bool,
    pub from: bool,
    pub rules: bool,
    /// A policy with no `rules` has its `from` entries read as rules.
    pub from_as_rules: bool,
}

/// A handle on a [`Descriptor`]. Kinds compare by name.
#[derive(Clone, Copy)]
pub struct Kind(&'static Descriptor);

impl Kind {
    pub const fn new(descriptor: &'static Descriptor) -> Self {
        Self(descriptor)
    }

    pub fn is<S: Spec>(self) -> bool {
        self == S::kind()
    }
}

impl Deref for Kind {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        self.0
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.name == other.name
    }
}

impl Eq for Kind {}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        if std::ptr::eq(self.0, other.0) { Ordering::Equal } else { self.name.cmp(other.name) }
    }
}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
