use std::{
    fs::{DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use sqlx::{
    ConnectOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use ursa_model::Registry;

use crate::{
    OpenError, SqlLedger,
    connection::{Connections, Target},
    schema,
};

/// A database file that one process owns.
#[derive(Clone, Debug)]
pub struct Sqlite {
    pub path: PathBuf,
}

impl Sqlite {
    /// Creates and migrates the database if need be.
    pub async fn open(&self, registry: Registry) -> Result<SqlLedger, OpenError> {
        let (connections, lock) = self.claim()?;
        let mut connection = connections.connect().await?;
        schema::migrate(&mut connection).await?;
        connections.give_back(connection);
        Ok(SqlLedger::new(connections, registry, Some(lock)))
    }

    /// Returns the schema's version.
    pub async fn migrate(&self) -> Result<i64, OpenError> {
        let (connections, _lock) = self.claim()?;
        schema::migrate(&mut connections.connect().await?).await
    }

    fn claim(&self) -> Result<(Connections, File), OpenError> {
        let failed = |cause| OpenError::File { path: self.path.clone(), cause };
        if let Some(folder) = self.path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
        }
        // The lock has a file of its own, since closing any handle on the database would drop SQLite's locks.
        let lock = create_private(&self.path.with_added_extension("lock")).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(self.path.clone()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        create_private(&self.path).map_err(failed)?;

        let options = SqliteConnectOptions::new()
            .filename(&self.path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .disable_statement_logging();
        Ok((Connections::new(Target::Sqlite(Box::new(options))), lock))
    }
}

/// The database holds the meshes' keys, so only its owner may read it.
fn create_private(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}
