//! The store: one handle over any backend, mirrored in memory as immutable snapshots.
//!
//! Reads never touch the backend. One task owns the mirror: it follows the backend's [`Feed`], and turns the commits
//! that are waiting into one transaction on its [`Ledger`].

pub mod backend;
mod commit;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod error;
pub mod history;
pub mod journal;
mod membership;
mod memory;
mod mirror;
mod plan;
mod snapshot;
mod store;

pub use backend::{Feed, Ledger};
pub use commit::{Authorship, Commit, Committed, Expect, Fence};
pub use error::{Error, Result};
pub use membership::{Instance, Membership, Options};
pub use memory::Memory;
pub use snapshot::{Change, RawKey, Snapshot};
pub use store::Store;
pub use ursa_model::history::Outcome;
