//! Reads Kuma's own table.

use futures::TryStreamExt;
use sqlx::{Connection as _, FromRow, postgres::PgConnectOptions};

use crate::{OpenError, Postgres, connection::in_time};

/// One statement sees one moment of the database, however busy Kuma is.
const EVERYTHING: &str = "SELECT type, mesh, name, coalesce(spec, '{}'), coalesce(labels::text, '{}'), status::text, \
    (extract(epoch FROM creation_time) * 1000000)::bigint FROM resources ORDER BY type, mesh, name";

/// The spec, the labels and the status are JSON.
pub struct KumaRow {
    pub kind: String,
    pub mesh: String,
    pub name: String,
    pub spec: String,
    pub labels: String,
    pub status: String,
    /// In microseconds since 1970.
    pub created: i64,
}

pub struct KumaDatabase(PgConnectOptions);

impl KumaDatabase {
    /// From `postgres://user@host:port/database?sslmode=…`. The password may be in `PGPASSWORD`.
    pub fn at(url: &str) -> Result<Self, OpenError> {
        Ok(Self(url.parse()?))
    }

    /// The one that Ursa's own tables are in.
    pub fn shared_with(own: &Postgres) -> Self {
        Self(own.options())
    }

    /// Gives each row to `take`, by type, from a transaction that cannot write.
    pub async fn read(&self, mut take: impl FnMut(KumaRow)) -> Result<(), OpenError> {
        let mut connection = in_time(sqlx::PgConnection::connect_with(&self.0)).await?;
        in_time(sqlx::raw_sql("BEGIN READ ONLY").execute(&mut connection)).await?;
        let mut rows = sqlx::raw_sql(EVERYTHING).fetch(&mut connection);
        while let Some(row) = in_time(rows.try_next()).await? {
            let (kind, mesh, name, spec, labels, status, created) = FromRow::from_row(&row)?;
            take(KumaRow { kind, mesh, name, spec, labels, status, created });
        }
        Ok(())
    }
}
