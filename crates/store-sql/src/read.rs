//! The change feed.

use std::sync::Arc;

use ursa_model::Registry;
use ursa_store::{
    Authorship, RawKey,
    backend::{Position, Row, Update},
};

use crate::{
    Keyring,
    connection::{Arg, Connection},
    record,
};

/// Revision, token and fence.
pub(crate) type Head = (i64, i64, i64);

pub(crate) fn position((revision, token, _): Head) -> Position {
    Position { revision: revision.cast_unsigned(), token }
}

/// What a read found, not yet decoded, so that its transaction can end first.
pub(crate) struct Found {
    position: Position,
    complete: bool,
    rows: Vec<(String, String, String, Option<String>)>,
    last_authored: Option<Authorship>,
}

/// Reads what lies between `after` and `head`, inside a transaction that sees `head`.
pub(crate) async fn between(connection: &mut Connection, after: Option<Position>, head: Head) -> sqlx::Result<Found> {
    const KNOWN: &str = "SELECT 1 FROM ursa_positions WHERE revision = $1 AND token = $2";
    const SINCE: &str = "SELECT kind, mesh, name, body FROM ursa_resources WHERE revision > $1";
    const ALL: &str = "SELECT kind, mesh, name, body FROM ursa_resources WHERE body IS NOT NULL";
    const LAST: &str = "SELECT revision, id, author, made_at FROM ursa_commits ORDER BY revision DESC LIMIT 1";

    let mut known = None;
    if let Some(Position { revision, token }) = after {
        known = connection.query::<()>(KNOWN, &[revision.into(), Arg::Int(token)]).await?.pop().map(|()| revision);
        if known.is_none() {
            tracing::warn!(revision, "the database was restored, or this instance fell far behind; reading all again");
        }
    }
    let rows = match known {
        Some(revision) => connection.query(SINCE, &[revision.into()]).await?,
        None => connection.query(ALL, &[]).await?,
    };
    let last_authored = connection.query(LAST, &[]).await?.pop().map(authorship).transpose()?;
    Ok(Found { position: position(head), complete: known.is_none(), rows, last_authored })
}

impl Found {
    pub fn decode(self, registry: &Registry, keyring: &Keyring) -> Update {
        let Self { position, complete, rows, last_authored } = self;
        let rows = rows.into_iter().map(|(kind, mesh, name, body)| {
            let raw = RawKey { kind: kind.into(), mesh: mesh.into(), name: name.into() };
            let Some(body) = body else { return Row::Deleted(raw) };
            let key = record::key_of(registry, raw.kind.clone(), raw.mesh.clone(), raw.name.clone());
            match key.and_then(|key| record::decode(registry, keyring, key, &body)) {
                Ok(resource) => Row::Put(Arc::new(resource)),
                Err(error) => {
                    let RawKey { kind, mesh, name } = &raw;
                    tracing::error!(%kind, ?mesh, ?name, %error, "a stored resource cannot be read, and is left as it is");
                    Row::Unreadable(raw)
                }
            }
        });
        Update { position, complete, rows: rows.collect(), last_authored }
    }
}

pub(crate) fn authorship((revision, id, author, time): (i64, String, String, String)) -> sqlx::Result<Authorship> {
    let (id, time) = (id.parse().map_err(undecodable)?, time.parse().map_err(undecodable)?);
    Ok(Authorship { id, revision: revision.cast_unsigned(), author: author.into(), time })
}

pub(crate) fn undecodable(error: impl std::error::Error + Send + Sync + 'static) -> sqlx::Error {
    sqlx::Error::Decode(Box::new(error))
}
