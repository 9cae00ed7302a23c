//! The SQLite and Postgres backends. They share one schema and nearly all of their SQL.

mod connection;
mod history;
mod keyring;
mod kuma;
mod lease;
mod ledger;
mod listener;
mod postgres;
mod read;
mod record;
mod reseal;
mod schema;
mod sqlite;
#[cfg(test)]
mod tests;
mod write;

use std::path::PathBuf;

pub use keyring::{BadKeyring, Keyring, SealError};
pub use kuma::{KumaDatabase, KumaRow};
pub use ledger::SqlLedger;
pub use postgres::{Postgres, TlsMode};
pub use sqlite::Sqlite;

/// Why a database cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{} is in use by another control plane; give each its own work directory, or use Postgres", .0.display())]
    InUse(PathBuf),
    #[error("cannot open {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("the database has schema version {found} and this build needs {needed}; run `ursa-cp migrate up`")]
    Unmigrated { found: i64, needed: i64 },
    #[error("the database has schema version {found} and this build knows only {needed}; run a newer ursa-cp")]
    TooNew { found: i64, needed: i64 },
    #[error("the migration failed: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error("cannot read the stored {resource}: {cause}")]
    Sealed { resource: String, cause: SealError },
    /// Trying again later may work.
    #[error("cannot reach the database: {0}")]
    Unreachable(sqlx::Error),
    #[error("cannot use the database: {0}")]
    Refused(sqlx::Error),
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        use std::io::ErrorKind::{InvalidData, NotFound, PermissionDenied};
        let passing = match &error {
            // These kinds stand for a certificate that is refused or cannot be read.
            sqlx::Error::Io(cause) => !matches!(cause.kind(), InvalidData | NotFound | PermissionDenied),
            // The server is out of connections, or is starting or stopping.
            sqlx::Error::Database(cause) => cause.code().is_some_and(|it| it == "53300" || it.starts_with("57P")),
            _ => false,
        };
        if passing { Self::Unreachable(error) } else { Self::Refused(error) }
    }
}
