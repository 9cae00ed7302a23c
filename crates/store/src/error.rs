use std::{fmt::Display, sync::Arc};

use ursa_model::Key;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a read or a commit failed. Except after `Unavailable`, a failed commit to a ledger has written nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A precondition did not hold. The store's snapshot already shows why.
    #[error("{0} was changed by someone else; read it again and retry")]
    Conflict(Key),
    #[error("{key} belongs to {owner}, which does not exist")]
    MissingOwner { key: Key, owner: Key },
    #[error("the stored copy of {0} cannot be read; an operator must apply it again or delete it")]
    Unreadable(Key),
    #[error("a {} cannot be stored under this name: it is too long or holds a NUL character", .0.kind)]
    BadKey(Key),
    #[error("{0} cannot be stored: {1}")]
    Refused(Key, Arc<str>),
    #[error("this store keeps no history")]
    NoLedger,
    #[error("this instance is no longer the leader")]
    Fenced,
    /// The backend failed or took too long. A commit may or may not have been written.
    #[error("the store is unavailable: {0}")]
    Unavailable(Arc<str>),
    #[error("the store is closed")]
    Closed,
}

impl Error {
    pub fn unavailable(cause: impl Display) -> Self {
        Self::Unavailable(cause.to_string().into())
    }
}
