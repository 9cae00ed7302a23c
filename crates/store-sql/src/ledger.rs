use std::{fs::File, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use ursa_model::Registry;
use ursa_store::{
    Error, Feed, Fence, Instance, Ledger, Membership, Result,
    backend::{Begun, Position, Update},
    history::{DEFAULT_COMMITS_KEPT, Edit, Log, Topic},
};
use uuid::Uuid;

use crate::{
    Keyring, OpenError,
    connection::{Arg, Connection, Connections, Target, only},
    history::History,
    lease,
    listener::Stirring,
    read::{self, Head},
    reseal,
    write::Writer,
};

const HEAD: &str = "SELECT revision, token, fence FROM ursa_head";

/// Scripts that start a transaction. The last two also select the head.
struct Dialect {
    begin: &'static str,
    begin_read: &'static str,
    begin_write: &'static str,
}

const SQLITE: Dialect = Dialect {
    begin: "BEGIN",
    begin_read: "BEGIN; SELECT revision, token, fence FROM ursa_head",
    begin_write: "BEGIN IMMEDIATE; SELECT revision, token, fence FROM ursa_head",
};

/// The timeout keeps a frozen replica from holding the write lock.
const POSTGRES: Dialect = Dialect {
    begin: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'",
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '5s';
        SELECT revision, token, fence FROM ursa_head",
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s';
        SELECT revision, token, fence FROM ursa_head FOR UPDATE",
};

/// An open SQLite or Postgres database, for [`ursa_store::Store::open`].
pub struct SqlLedger {
    registry: Registry,
    keyring: Arc<Keyring>,
    connections: Arc<Connections>,
    dialect: Dialect,
    commits_kept: usize,
    /// Only for Postgres, which replicas share.
    listening: Option<(Arc<Stirring>, AbortOnDropHandle<()>)>,
    /// Only for SQLite, which they must not.
    file_lock: Mutex<Option<File>>,
}

impl SqlLedger {
    pub(crate) fn new(connections: Connections, registry: Registry, file_lock: Option<File>) -> Self {
        let (dialect, listening) = match &connections.target {
            Target::Sqlite(_) => (SQLITE, None),
            Target::Postgres(options) => {
                let stirring = Stirring::new();
                let task = tokio::spawn(stirring.clone().listen((**options).clone()));
                (POSTGRES, Some((stirring, AbortOnDropHandle::new(task))))
            }
        };
        let (keyring, connections) = (Arc::default(), Arc::new(connections));
        let file_lock = Mutex::new(file_lock);
        Self { registry, keyring, connections, dialect, commits_kept: DEFAULT_COMMITS_KEPT, listening, file_lock }
    }

    /// Keeps the versions of this many commits.
    #[must_use]
    pub fn with_history(self, commits_kept: usize) -> Self {
        Self { commits_kept, ..self }
    }

    /// Brings every stored secret under the keyring's first key. Fails if one is under a key that it lacks.
    pub async fn with_keyring(mut self, keyring: Arc<Keyring>) -> Result<Self, OpenError> {
        let (mut connection, _) = self.connections.take::<()>("SELECT 1").await?;
        reseal::all(&mut connection, &self.registry, &keyring).await?;
        self.connections.give_back(connection);
        self.keyring = keyring;
        Ok(self)
    }

    async fn take_with_head(&self, script: &'static str) -> sqlx::Result<(Connection, Head)> {
        let (connection, head) = self.connections.take(script).await?;
        Ok((connection, only(head)?))
    }

    async fn try_read(&self, after: Option<Position>) -> sqlx::Result<Update> {
        if let Some(position) = after {
            let (connection, head) = self.take_with_head(HEAD).await?;
            self.connections.give_back(connection);
            if read::position(head) == position {
                return Ok(Update { position, ..Update::default() });
            }
        }
        let (mut connection, head) = self.take_with_head(self.dialect.begin_read).await?;
        let found = read::between(&mut connection, after, head).await?;
        connection.script::<()>("COMMIT").await?;
        self.connections.give_back(connection);
        Ok(found.decode(&self.registry, &self.keyring))
    }

    async fn try_begin(&self, after: Position) -> sqlx::Result<Begun> {
        let (mut connection, head) = self.take_with_head(self.dialect.begin_write).await?;
        let (position, mut missed) = (read::position(head), None);
        if position != after {
            missed =
                Some(read::between(&mut connection, Some(after), head).await?.decode(&self.registry, &self.keyring));
        }
        let stirring = self.listening.as_ref().map(|(stirring, _)| stirring.clone());
        let writer = Writer {
            connection,
            home: self.connections.clone(),
            stirring,
            from_revision: position.revision,
            keyring: self.keyring.clone(),
            commits_kept: self.commits_kept,
        };
        Ok(Begun { transaction: Box::new(writer), missed, fence: Fence(head.2.cast_unsigned()) })
    }

    fn past(&self) -> History<'_> {
        History { registry: &self.registry, keyring: &self.keyring, commits_kept: self.commits_kept }
    }

    /// A connection with a transaction open.
    async fn connection(&self) -> Result<Connection> {
        Ok(self.connections.take::<()>(self.dialect.begin).await.map_err(Error::unavailable)?.0)
    }

    /// Commits, and keeps the connection, if its work went well.
    async fn finish<T>(&self, result: sqlx::Result<T>, mut connection: Connection) -> Result<T> {
        let value = result.map_err(Error::unavailable)?;
        connection.script::<()>("COMMIT").await.map_err(Error::unavailable)?;
        self.connections.give_back(connection);
        Ok(value)
    }
}

#[async_trait]
impl Feed for SqlLedger {
    async fn read(&self, after: Option<Position>) -> Result<Update> {
        self.try_read(after).await.map_err(Error::unavailable)
    }

    fn is_shared(&self) -> bool {
        self.listening.is_some()
    }

    async fn stirred(&self) {
        match &self.listening {
            Some((stirring, _)) => stirring.wake.notified().await,
            None => std::future::pending().await,
        }
    }

    async fn heartbeat(&self, instance: &Instance, lease: Duration) -> Result<Membership> {
        if !self.is_shared() {
            return Ok(Membership::alone(instance));
        }
        let mut connection = self.connection().await?;
        self.finish(lease::heartbeat(&mut connection, instance, lease).await, connection).await
    }

    async fn leave(&self, instance: &Instance) -> Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        let mut connection = self.connection().await?;
        self.finish(lease::leave(&mut connection, instance).await, connection).await
    }

    async fn close(&self) {
        if let Some((_, task)) = &self.listening {
            task.abort();
        }
        self.connections.close().await;
        self.file_lock.lock().take();
    }
}

#[async_trait]
impl Ledger for SqlLedger {
    async fn begin(&self, after: Position) -> Result<Begun> {
        self.try_begin(after).await.map_err(Error::unavailable)
    }

    async fn history(&self, topic: Topic<'_>) -> Result<Vec<Edit>> {
        let mut connection = self.connection().await?;
        self.finish(self.past().edits(&mut connection, topic).await, connection).await
    }

    async fn log(&self, revisions: Range<u64>, most: usize) -> Result<Log> {
        let mut connection = self.connection().await?;
        self.finish(self.past().log(&mut connection, revisions, most).await, connection).await
    }

    async fn has_commit(&self, id: Uuid) -> Result<bool> {
        let (mut connection, id) = (self.connection().await?, [Arg::Owned(Some(id.to_string()))]);
        let found = connection.query::<()>("SELECT 1 FROM ursa_commits WHERE id = $1", &id).await;
        Ok(!self.finish(found, connection).await?.is_empty())
    }
}
