//! Appending to the ledger.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write as _,
    sync::Arc,
};

use async_trait::async_trait;
use sqlx::AssertSqlSafe;
use ursa_model::Resource;
use ursa_store::{
    Change, Error, RawKey, Result,
    backend::{Entry, Position, Transaction},
};

use crate::{
    Keyring,
    connection::{Arg, Connection, Connections},
    history::latest_forgotten,
    listener::{CHANNEL, Stirring},
    record,
};

pub(crate) const COMPACT_EVERY: u64 = 1024;
/// A reader that is further behind than this many revisions reads everything again.
pub(crate) const TOMBSTONES_KEPT: u64 = 10_000;

pub(crate) struct Writer {
    /// Holds the write lock. Closing it rolls back.
    pub connection: Connection,
    pub home: Arc<Connections>,
    pub stirring: Option<Arc<Stirring>>,
    pub from_revision: u64,
    pub keyring: Arc<Keyring>,
    pub commits_kept: usize,
}

#[async_trait]
impl Transaction for Writer {
    async fn append(mut self: Box<Self>, entries: &[Entry], position: Position) -> Result<()> {
        self.write_resources(entries).await.map_err(Error::unavailable)?;
        self.write_history(entries).await.map_err(Error::unavailable)?;
        self.commit(position).await.map_err(Error::unavailable)?;
        self.home.give_back(self.connection);
        Ok(())
    }

    async fn keys(&mut self) -> Result<Option<BTreeSet<RawKey>>> {
        const KEYS: &str = "SELECT kind, mesh, name FROM ursa_resources WHERE body IS NOT NULL";
        let rows = self.connection.script::<(String, String, String)>(KEYS).await.map_err(Error::unavailable)?;
        let key = |(kind, mesh, name): (String, String, String)| RawKey {
            kind: kind.into(),
            mesh: mesh.into(),
            name: name.into(),
        };
        Ok(Some(rows.into_iter().map(key).collect()))
    }

    async fn release(mut self: Box<Self>) {
        if self.connection.script::<()>("ROLLBACK").await.is_ok() {
            self.home.give_back(self.connection);
        }
    }
}

impl Writer {
    async fn write_resources(&mut self, entries: &[Entry]) -> sqlx::Result<()> {
        const REPLACE: &str =
            "ON CONFLICT (kind, mesh, name) DO UPDATE SET revision = excluded.revision, body = excluded.body";

        let latest: BTreeMap<_, _> = entries.iter().flat_map(changes).map(|it| (it.1.key(), it)).collect();
        let latest: Vec<_> = latest.into_values().collect();
        self.connection
            .insert("ursa_resources (kind, mesh, name, revision, body)", REPLACE, &latest, |&(revision, change)| {
                let [kind, mesh, name] = key_columns(change);
                Ok([kind, mesh, name, revision.into(), body(&self.keyring, &change.new)?])
            })
            .await
    }

    async fn write_history(&mut self, entries: &[Entry]) -> sqlx::Result<()> {
        const COMMITS: &str = "ursa_commits (revision, id, author, made_at)";
        const EDITS: &str = "ursa_edits (kind, mesh, name, revision, old_body, new_body)";

        let commits: Vec<_> = entries.iter().filter_map(|entry| entry.authorship.as_ref()).collect();
        let edits: Vec<_> = entries.iter().flat_map(edits).collect();
        self.connection
            .insert(COMMITS, "", &commits, |it| {
                // Postgres text cannot hold NUL, and one odd name must not fail everyone's commits.
                let texts = [it.id.to_string(), it.author.replace('\0', "\u{fffd}"), it.time.to_string()];
                let [id, author, time] = texts.map(|text| Arg::Owned(Some(text)));
                Ok([it.revision.into(), id, author, time])
            })
            .await?;
        self.connection
            .insert(EDITS, "", &edits, |&(revision, change)| {
                let [kind, mesh, name] = key_columns(change);
                Ok([
                    kind,
                    mesh,
                    name,
                    revision.into(),
                    body(&self.keyring, &change.old)?,
                    body(&self.keyring, &change.new)?,
                ])
            })
            .await
    }

    /// Only numbers go into this script, which saves a round trip for each statement.
    async fn commit(&mut self, Position { revision, token }: Position) -> sqlx::Result<()> {
        let mut script = format!(
            "UPDATE ursa_head SET revision = {revision}, token = {token};
             INSERT INTO ursa_positions VALUES ({revision}, {token});"
        );
        if revision / COMPACT_EVERY != self.from_revision / COMPACT_EVERY {
            let (horizon, forgotten) = (revision.saturating_sub(TOMBSTONES_KEPT), latest_forgotten(self.commits_kept));
            let _ = write!(
                script,
                "DELETE FROM ursa_positions WHERE revision < {horizon};
                 DELETE FROM ursa_resources WHERE revision < {horizon} AND body IS NULL;
                 DELETE FROM ursa_edits WHERE revision <= ({forgotten});"
            );
        }
        if let Some(stirring) = &self.stirring {
            let _ = write!(script, "NOTIFY {CHANNEL}, '{}';", stirring.sender);
        }
        self.connection.script::<()>(AssertSqlSafe(script + "COMMIT")).await.map(drop)
    }
}

fn changes(entry: &Entry) -> impl Iterator<Item = (u64, &Change)> {
    entry.changes.iter().map(|change| (entry.revision, change))
}

fn edits(entry: &Entry) -> impl Iterator<Item = (u64, &Change)> {
    entry.edits().map(|change| (entry.revision, change))
}

fn key_columns(change: &Change) -> [Arg<'_>; 3] {
    let key = change.key();
    [key.kind.name, &key.mesh, &key.name].map(Arg::Text)
}

fn body(keyring: &Keyring, resource: &Option<Arc<Resource>>) -> sqlx::Result<Arg<'static>> {
    let text = resource.as_deref().map(|resource| record::encode(keyring, resource)).transpose();
    text.map(Arg::Owned).map_err(sqlx::Error::Encode)
}
