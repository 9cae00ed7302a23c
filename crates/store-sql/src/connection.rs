//! One connection to either database, with a deadline on every step.

use std::{io, time::Duration};

use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, FromRow, PgConnection, SqlSafeStr, SqliteConnection,
    postgres::{PgConnectOptions, PgRow},
    sqlite::{SqliteConnectOptions, SqliteRow},
};

/// Longer than a frozen replica can hold the write lock.
const DEADLINE: Duration = Duration::from_secs(8);
const MAX_ROWS_PER_INSERT: usize = 256;
const MAX_IDLE_CONNECTIONS: usize = 4;

pub(crate) async fn in_time<T>(step: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {DEADLINE:?}"));
    tokio::time::timeout(DEADLINE, step).await.map_err(late)?
}

pub(crate) enum Target {
    Postgres(Box<PgConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

/// Idle connections. Unlike sqlx's pool, it never takes back one whose work failed or was cut short: after a link
/// has died silently, such a connection would hang whoever touched it next.
pub(crate) struct Connections {
    pub target: Target,
    idle: Mutex<Vec<Connection>>,
}

impl Connections {
    pub fn new(target: Target) -> Self {
        Self { target, idle: Mutex::default() }
    }

    pub async fn connect(&self) -> sqlx::Result<Connection> {
        Ok(match &self.target {
            Target::Postgres(options) => Connection::Postgres(Box::new(in_time(options.connect()).await?)),
            Target::Sqlite(options) => Connection::Sqlite(in_time(options.connect()).await?),
        })
    }

    /// Takes a connection and runs a first statement on it, which also shows whether an idle one is still alive.
    pub async fn take<T: Record>(&self, script: &'static str) -> sqlx::Result<(Connection, Vec<T>)> {
        let idle = self.idle.lock().pop();
        if let Some(mut connection) = idle {
            match connection.script(script).await {
                Ok(rows) => return Ok((connection, rows)),
                Err(_) => self.idle.lock().clear(),
            }
        }
        let mut connection = self.connect().await?;
        let rows = connection.script(script).await?;
        Ok((connection, rows))
    }

    pub fn give_back(&self, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
    }

    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for connection in idle {
            // Whatever was committed is safe already.
            let _ = match connection {
                Connection::Postgres(connection) => in_time(connection.close()).await,
                Connection::Sqlite(connection) => in_time(connection.close()).await,
            };
        }
    }
}

pub(crate) enum Connection {
    Postgres(Box<PgConnection>),
    Sqlite(SqliteConnection),
}

/// A row that either database can yield.
pub(crate) trait Record: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin> Record for T {}

/// A bound parameter.
pub(crate) enum Arg<'a> {
    Int(i64),
    Text(&'a str),
    Owned(Option<String>),
}

impl From<u64> for Arg<'_> {
    fn from(number: u64) -> Self {
        Self::Int(number.cast_signed())
    }
}

impl Connection {
    /// Runs statements that take no parameters, all in one round trip.
    pub async fn script<T: Record>(&mut self, sql: impl SqlSafeStr) -> sqlx::Result<Vec<T>> {
        let script = sqlx::raw_sql(sql);
        match self {
            Self::Postgres(it) => collect(script.fetch(&mut **it).map(|row| T::from_row(&row?))).await,
            Self::Sqlite(it) => collect(script.fetch(it).map(|row| T::from_row(&row?))).await,
        }
    }

    /// Only inside a transaction: it takes two round trips, which a pooler must send to one server.
    pub async fn query<T: Record>(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> sqlx::Result<Vec<T>> {
        macro_rules! run_on {
            ($connection:expr) => {{
                let query = args.iter().fold(sqlx::query_as(sql), |query, arg| match arg {
                    Arg::Int(number) => query.bind(*number),
                    Arg::Text(text) => query.bind(*text),
                    Arg::Owned(text) => query.bind(text.as_deref()),
                });
                collect(query.fetch($connection)).await
            }};
        }
        match self {
            Self::Postgres(connection) => run_on!(&mut **connection),
            Self::Sqlite(connection) => run_on!(connection),
        }
    }

    /// As [`query`](Self::query), in a transaction of its own.
    pub async fn query_alone<T: Record>(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> sqlx::Result<Vec<T>> {
        self.script::<()>("BEGIN").await?;
        let rows = self.query(sql, args).await?;
        self.script::<()>("COMMIT").await?;
        Ok(rows)
    }

    /// Inserts one row for each item. Chunk sizes are powers of two, so that few statements need preparing.
    pub async fn insert<'a, T: Sync, const COLUMNS: usize>(
        &mut self,
        table: &'static str,
        on_conflict: &'static str,
        mut items: &'a [T],
        to_row: impl Fn(&'a T) -> sqlx::Result<[Arg<'a>; COLUMNS]>,
    ) -> sqlx::Result<()> {
        while let Some(power) = items.len().min(MAX_ROWS_PER_INSERT).checked_ilog2() {
            let (chunk, rest) = items.split_at(1 << power);
            let (mut args, mut values) = (Vec::new(), Vec::new());
            for item in chunk {
                let places: Vec<String> = (1..=COLUMNS).map(|column| format!("${}", args.len() + column)).collect();
                values.push(format!("({})", places.join(", ")));
                args.extend(to_row(item)?);
            }
            let sql = format!("INSERT INTO {table} VALUES {} {on_conflict}", values.join(", "));
            self.query::<()>(AssertSqlSafe(sql), &args).await?;
            items = rest;
        }
        Ok(())
    }
}

/// The deadline is on each row, so a long list may take as long as it keeps coming.
async fn collect<T>(mut rows: impl Stream<Item = sqlx::Result<T>> + Unpin) -> sqlx::Result<Vec<T>> {
    let mut all = Vec::new();
    while let Some(row) = in_time(async { rows.next().await.transpose() }).await? {
        all.push(row);
    }
    Ok(all)
}

pub(crate) fn only<T>(rows: Vec<T>) -> sqlx::Result<T> {
    rows.into_iter().next().ok_or(sqlx::Error::RowNotFound)
}
