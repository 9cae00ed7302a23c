//! The migrations, which are compiled in.

use sqlx::{
    Connection as _, Executor, SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

use crate::{OpenError, connection::Connection};

/// A migration's version is its place in this list, from 1. Never edit one that has been released.
const MIGRATIONS: [(&str, &str); 1] = [("ledger", include_str!("../../../migrations/0001_ledger.sql"))];
const NEEDED: i64 = MIGRATIONS.len() as i64;

/// Brings the schema up to date, and returns its version. Several processes may do so at once.
pub(crate) async fn migrate(connection: &mut Connection) -> Result<i64, OpenError> {
    if let Err(error @ OpenError::TooNew { .. }) = check(connection).await {
        return Err(error);
    }
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name("ursa_migrations");
    let result = match connection {
        Connection::Postgres(connection) => {
            // The migrator's own lock belongs to the session, which a pooler shares among its clients.
            let mut transaction = connection.begin().await?;
            transaction.execute("SELECT pg_advisory_xact_lock(hashtext('ursa_migrations'))").await?;
            let result = migrator.set_locking(false).run_direct(None, &mut *transaction, false).await;
            if result.is_ok() {
                transaction.commit().await?;
            }
            result
        }
        Connection::Sqlite(connection) => migrator.run_direct(None, connection, false).await,
    };
    result.map(|()| NEEDED).map_err(OpenError::Migration)
}

pub(crate) async fn check(connection: &mut Connection) -> Result<(), OpenError> {
    let table = match connection {
        Connection::Postgres(_) => "SELECT 1 WHERE to_regclass('ursa_migrations') IS NOT NULL",
        Connection::Sqlite(_) => "SELECT 1 FROM sqlite_schema WHERE name = 'ursa_migrations'",
    };
    let mut found = 0;
    if !connection.script::<()>(table).await?.is_empty() {
        let versions = connection.script::<(i64,)>("SELECT version FROM ursa_migrations WHERE success").await?;
        found = versions.into_iter().max().map_or(0, |(version,)| version);
    }
    match found {
        ..NEEDED => Err(OpenError::Unmigrated { found, needed: NEEDED }),
        NEEDED => Ok(()),
        _ => Err(OpenError::TooNew { found, needed: NEEDED }),
    }
}
