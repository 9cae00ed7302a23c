//! Rewrites stored secrets, and their history, under the current key. No revision is made, as no resource changes.

use sqlx::AssertSqlSafe;
use ursa_model::{Key, Kind, Registry};

use crate::{
    Keyring, OpenError, SealError,
    connection::{Arg, Connection},
    keyring::holds_secrets,
};

const COLUMNS: [(&str, &str); 3] = [("ursa_resources", "body"), ("ursa_edits", "old_body"), ("ursa_edits", "new_body")];
/// Enough of a row to tell its key.
const HEAD_LENGTH: usize = 32;

pub(crate) async fn all(connection: &mut Connection, registry: &Registry, keyring: &Keyring) -> Result<(), OpenError> {
    let mut rewritten = 0;
    for column in COLUMNS {
        for kind in registry.kinds().filter(|kind| holds_secrets(*kind)) {
            rewritten += reseal(connection, keyring, column, kind).await?;
        }
    }
    if rewritten > 0 {
        if matches!(connection, Connection::Sqlite(_)) {
            // The earlier text would stay in free pages and in the log.
            connection.script::<()>("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        tracing::info!(rewritten, "brought the stored secrets under the current encryption key");
    }
    Ok(())
}

async fn reseal(
    connection: &mut Connection,
    keyring: &Keyring,
    (table, column): (&str, &str),
    kind: Kind,
) -> Result<usize, OpenError> {
    // The revision makes a row that another replica has since written stay as it is.
    const ROW: &str = "kind = $1 AND mesh = $2 AND name = $3 AND revision = $4";
    let list = format!(
        "SELECT mesh, name, revision, substr({column}, 1, {HEAD_LENGTH}) FROM {table} \
         WHERE kind = $1 AND {column} IS NOT NULL"
    );
    let mut rows: Vec<(String, String, i64, String)> =
        connection.query_alone(AssertSqlSafe(list), &[Arg::Text(kind.name)]).await?;
    rows.retain(|(.., head)| !keyring.is_current(head));

    for (mesh, name, revision, _) in &rows {
        let mut args = vec![Arg::Text(kind.name), Arg::Text(mesh), Arg::Text(name), Arg::Int(*revision)];
        let read = AssertSqlSafe(format!("SELECT {column} FROM {table} WHERE {ROW}"));
        let Some((stored,)) = connection.query_alone::<(String,)>(read, &args).await?.pop() else { continue };
        let key = Key::new(kind, mesh.as_str(), name.as_str());
        match keyring.open(&key, &stored).and_then(|text| keyring.seal(&key, text.into_owned())) {
            Ok(sealed) => args.push(Arg::Owned(Some(sealed))),
            // No key mends it, and reading it reports it.
            Err(SealError::Damaged) => continue,
            Err(cause) => return Err(OpenError::Sealed { resource: key.to_string(), cause }),
        }
        connection
            .query_alone::<()>(AssertSqlSafe(format!("UPDATE {table} SET {column} = $5 WHERE {ROW}")), &args)
            .await?;
    }
    Ok(rows.len())
}
