//! Reading the history. Edits are erased only now and then, so each read leaves out those that are due to go.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use sqlx::AssertSqlSafe;
use ursa_model::{Key, Registry};
use ursa_store::{
    Change, Outcome,
    history::{Edit, Log, Logged, Topic},
};

use crate::{
    Keyring,
    connection::{Arg, Connection},
    read::{authorship, undecodable},
    record,
};

pub(crate) struct History<'a> {
    pub registry: &'a Registry,
    pub keyring: &'a Keyring,
    pub commits_kept: usize,
}

/// Revision, id, author and time; kind, mesh and name; the old body and the new.
type EditRow = (i64, String, String, String, String, String, String, Option<String>, Option<String>);

/// Selects the latest commit whose edits are no longer kept.
pub(crate) fn latest_forgotten(commits_kept: usize) -> String {
    let offset = i64::try_from(commits_kept).unwrap_or(i64::MAX);
    format!("SELECT revision FROM ursa_commits ORDER BY revision DESC LIMIT 1 OFFSET {offset}")
}

impl History<'_> {
    pub async fn edits(&self, connection: &mut Connection, topic: Topic<'_>) -> sqlx::Result<Vec<Edit>> {
        let (condition, args) = match topic {
            Topic::Resource(key) => {
                ("kind = $1 AND mesh = $2 AND name = $3", [key.kind.name, &key.mesh, &key.name].map(Arg::Text).into())
            }
            Topic::Commit(revision) => ("revision = $1", vec![number(revision)]),
            Topic::Deletions(kind, mesh) => {
                ("kind = $1 AND mesh = $2 AND new_body IS NULL", vec![Arg::Text(kind.name), Arg::Text(mesh)])
            }
        };
        // No stored name has a NUL, which Postgres would take for a fault in the query.
        if args.iter().any(|arg| matches!(arg, Arg::Text(text) if text.contains('\0'))) {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT revision, id, author, made_at, kind, mesh, name, old_body, new_body \
             FROM ursa_edits JOIN ursa_commits USING (revision) \
             WHERE {condition} AND revision > COALESCE(({}), 0)",
            latest_forgotten(self.commits_kept)
        );
        let rows: Vec<EditRow> = connection.query(AssertSqlSafe(sql), &args).await?;
        let mut edits = rows.into_iter().map(|row| self.edit(row)).collect::<sqlx::Result<Vec<_>>>()?;
        edits.sort_by_cached_key(|it| (std::cmp::Reverse(it.authorship.revision), it.change.key().clone()));
        Ok(edits)
    }

    fn edit(&self, (revision, id, author, time, kind, mesh, name, old, new): EditRow) -> sqlx::Result<Edit> {
        let key = record::key_of(self.registry, kind.into(), mesh.into(), name.into()).map_err(undecodable)?;
        let decode = |body: String| record::decode(self.registry, self.keyring, key.clone(), &body).map(Arc::new);
        let [old, new] = [old, new].map(|body| body.map(decode).transpose().map_err(undecodable));
        Ok(Edit { authorship: authorship((revision, id, author, time))?, change: Change::new(key, old?, new?) })
    }

    pub async fn log(&self, connection: &mut Connection, revisions: Range<u64>, most: usize) -> sqlx::Result<Log> {
        const COMMITS: &str = "SELECT revision, id, author, made_at FROM ursa_commits \
            WHERE revision >= $1 AND revision < $2 \
            AND EXISTS (SELECT 1 FROM ursa_edits WHERE ursa_edits.revision = ursa_commits.revision) \
            ORDER BY revision DESC LIMIT $3";
        const EDITS: &str = "SELECT revision, kind, mesh, name, old_body IS NOT NULL, new_body IS NOT NULL \
            FROM ursa_edits WHERE revision >= $1 AND revision <= $2";

        let forgotten = connection.script::<(i64,)>(AssertSqlSafe(latest_forgotten(self.commits_kept))).await?.pop();
        let forgotten = forgotten.map_or(0, |(revision,)| revision.cast_unsigned());
        let bounds = [revisions.start.max(forgotten + 1), revisions.end, most as u64].map(number);
        let commits: Vec<(i64, String, String, String)> = connection.query(COMMITS, &bounds).await?;
        let mut outcomes: BTreeMap<i64, Vec<(Key, Outcome)>> = BTreeMap::new();
        if let (Some(oldest), Some(newest)) = (commits.last(), commits.first()) {
            let rows: Vec<(i64, String, String, String, bool, bool)> =
                connection.query(EDITS, &[Arg::Int(oldest.0), Arg::Int(newest.0)]).await?;
            for (revision, kind, mesh, name, before, after) in rows {
                let Some(kind) = self.registry.by_name(&kind) else { continue };
                let edit = (Key::new(kind, mesh, name), Outcome::between(before, after));
                outcomes.entry(revision).or_default().push(edit);
            }
        }
        let logged = commits.into_iter().map(|commit| {
            let mut outcomes = outcomes.remove(&commit.0).unwrap_or_default();
            outcomes.sort();
            Ok(Logged { authorship: authorship(commit)?, outcomes })
        });
        Ok(Log { commits: logged.collect::<sqlx::Result<_>>()?, forgotten })
    }
}

fn number(value: u64) -> Arg<'static> {
    Arg::Int(i64::try_from(value).unwrap_or(i64::MAX))
}
