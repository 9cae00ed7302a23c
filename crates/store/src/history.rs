//! What a ledger remembers of operators' commits.
//!
//! It keeps the versions that a set number of the latest ones replaced and wrote. The id of every commit stays for
//! ever, since an id that is unknown is taken as the sign of a restore.

use ursa_model::{Key, Kind};

use crate::{Authorship, Change, Outcome};

/// How many commits keep their versions, unless a ledger is told otherwise.
pub const DEFAULT_COMMITS_KEPT: usize = 10_000;

/// What an operator's commit did to one resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub authorship: Authorship,
    pub change: Change,
}

/// Which edits to read.
#[derive(Clone, Copy, Debug)]
pub enum Topic<'a> {
    Resource(&'a Key),
    /// Those of the commit with this revision.
    Commit(u64),
    /// Those that deleted a resource of this kind and mesh.
    Deletions(Kind, &'a str),
}

impl Topic<'_> {
    pub fn covers(self, revision: u64, change: &Change) -> bool {
        let key = change.key();
        match self {
            Self::Resource(wanted) => key == wanted,
            Self::Commit(wanted) => revision == wanted,
            Self::Deletions(kind, mesh) => key.kind == kind && key.mesh == mesh && change.new.is_none(),
        }
    }
}

/// Commits without their content.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    /// Newest first.
    pub commits: Vec<Logged>,
    /// The latest commit whose edits are no longer kept, or 0.
    pub forgotten: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub authorship: Authorship,
    /// In key order.
    pub outcomes: Vec<(Key, Outcome)>,
}
