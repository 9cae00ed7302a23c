//! What operators' commits did, as the API reports it.

use crate::{Key, Str, Timestamp};

/// The author of an import's commit.
pub const IMPORTER: &str = "import from Kuma";

choices! {
    /// What a commit did to one resource.
    pub enum Outcome {
        /// The content was the same, or there was nothing to delete.
        Unchanged = "unchanged",
        Created = "created",
        Changed = "changed",
        Deleted = "deleted",
    }
}

records! {
    /// One operator's commit: an apply, a write, a deletion or a rollback.
    pub struct CommitSummary {
        #[always]
        pub revision: u64,
        #[always]
        pub author: Str,
        pub time: Option<Timestamp>,
        #[always]
        pub items: Vec<Touched>,
    }

    /// Commits, newest first.
    pub struct CommitPage {
        #[always]
        pub items: Vec<CommitSummary>,
        /// What to give as `before` for the next page.
        pub before: Option<u64>,
    }

    /// A resource, and what became of it.
    pub struct Touched {
        #[always]
        #[serde(rename = "type")]
        pub kind: Str,
        pub mesh: Str,
        #[always]
        pub name: Str,
        #[always]
        pub result: Outcome,
    }
}

impl Outcome {
    /// Of a change, given whether the resource existed before it and after it.
    pub fn between(before: bool, after: bool) -> Self {
        match (before, after) {
            (_, false) => Self::Deleted,
            (false, true) => Self::Created,
            (true, true) => Self::Changed,
        }
    }
}

impl Touched {
    pub fn new(key: &Key, result: Outcome) -> Self {
        Self { kind: Str::new_static(key.kind.name), mesh: key.mesh.clone(), name: key.name.clone(), result }
    }
}

impl std::fmt::Display for Touched {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, mesh, name, result } = self;
        write!(f, "{kind} {mesh}{}{name} {result}", if mesh.is_empty() { "" } else { "/" })
    }
}
