//! Reads Kuma, and says how far it has got.

use anyhow::{Context, Result, ensure};
use tokio::runtime::Runtime;
use ursa_cli::migrate::{Access, read_kuma};
use ursa_migrate::Entry;
use ursa_model::{Registry, Timestamp};
use ursa_store_sql::{KumaDatabase, KumaRow};

use super::{Options, say};
use crate::{settings::Settings, wiring::store};

const ROWS_BETWEEN_REPORTS: usize = 10_000;

pub(super) fn read(runtime: &Runtime, settings: &Settings, options: &Options) -> Result<Vec<Entry>> {
    let registry = crate::registry();
    let Some(url) = options.from_api.clone() else {
        let database = match options.from_postgres.as_ref().and_then(Option::as_deref) {
            Some(url) => KumaDatabase::at(url).context("--from-postgres takes postgres://user@host/name")?,
            None => KumaDatabase::shared_with(&store::postgres(settings)),
        };
        return runtime.block_on(from_postgres(&database, &registry)).context("cannot read Kuma's table");
    };
    let read_token = |path: &std::path::Path| {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        anyhow::Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    let token = options.token_file.as_deref().map(read_token).transpose()?;
    let access = Access { url, token, ca_cert_file: options.ca_cert_file.clone(), skip_verify: options.skip_verify };
    let holdings = read_kuma(access, &registry, &mut report)?;
    ensure!(
        holdings.forbidden.is_empty(),
        "Kuma gives {} only to an admin, so nothing was written; pass an admin's token with --token-file",
        holdings.forbidden.join(" and ")
    );
    Ok(holdings.entries)
}

async fn from_postgres(database: &KumaDatabase, registry: &Registry) -> Result<Vec<Entry>> {
    let mut rows = Vec::new();
    let take = |row| {
        rows.push(row);
        if rows.len() % ROWS_BETWEEN_REPORTS == 0 {
            eprintln!("Read {} rows so far", rows.len());
        }
    };
    database.read(take).await?;
    for of_kind in rows.chunk_by(|a: &KumaRow, b| a.kind == b.kind) {
        report(&of_kind[0].kind, of_kind.len());
    }
    let read = |row: &KumaRow| {
        let entry = Entry {
            kind: row.kind.as_str().into(),
            mesh: row.mesh.as_str().into(),
            name: row.name.as_str().into(),
            labels: serde_json::from_str::<Option<_>>(&row.labels)?.unwrap_or_default(),
            created: Timestamp::from_microsecond(row.created).ok(),
            ..Entry::default()
        };
        serde_json::Result::Ok(entry.with_spec(
            serde_json::from_str(&row.spec)?,
            serde_json::from_str(&row.status)?,
            registry,
        ))
    };
    let named = |row: &KumaRow| read(row).with_context(|| format!("{} {:?} is damaged", row.kind, row.name));
    rows.iter().map(named).collect()
}

fn report(kind: &str, count: usize) {
    if count > 0 {
        say(&format!("Read {count} of {kind}"));
    }
}
