use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use ursa_k8s::store::Conditions;
use ursa_model::{Registry, rollout};
use ursa_store::{Instance, Memory, Options, Store};
use ursa_store_sql::{Keyring, OpenError, Postgres, Sqlite, TlsMode};

use crate::{
    registry,
    settings::{PostgresTls, Settings, StoreType},
};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Waits for a database that is down or slow, and fails on one that refuses.
pub async fn open(settings: &Settings, cluster: Option<&ursa_k8s::Client>) -> Result<(Store, Option<Conditions>)> {
    let (instance, audit_interval) = (Instance::on(&super::hostname()), settings.drift_check_interval.to_std());
    let options = Options { instance, audit_interval, ..Options::default() };
    let (keyring, kept) = (keyring(settings)?, settings.history_commits.max(1));
    match settings.store_type {
        StoreType::Memory => Ok((Store::open(Memory::with_history(kept), registry(), options).await?, None)),
        StoreType::Sqlite => {
            let ledger = sqlite(settings)?.open(stored_kinds()).await?.with_keyring(keyring).await?;
            Ok((Store::open(ledger.with_history(kept), registry(), options).await?, None))
        }
        StoreType::Kubernetes => loop {
            let client = cluster.context("the Kubernetes store needs URSA_ENVIRONMENT=kubernetes")?.clone();
            let objects = ursa_k8s::store::Kubernetes::open(client, super::kubernetes::codec(settings)).await;
            let conditions = objects.conditions();
            match Store::open_objects(objects, registry(), options.clone()).await {
                Ok(store) => return Ok((store, Some(conditions))),
                Err(error) => tracing::warn!(%error, "waiting for Kubernetes"),
            }
            tokio::time::sleep(RETRY_AFTER).await;
        },
        StoreType::Postgres => loop {
            let ledger = async { postgres(settings).open(stored_kinds()).await?.with_keyring(keyring.clone()).await };
            let error = match ledger.await {
                Ok(ledger) => match Store::open(ledger.with_history(kept), registry(), options.clone()).await {
                    Ok(store) => return Ok((store, None)),
                    Err(error) => error.to_string(),
                },
                Err(error @ OpenError::Unreachable(_)) => error.to_string(),
                Err(error) => return Err(error.into()),
            };
            tracing::warn!(host = settings.postgres_host, port = settings.postgres_port, error, "waiting for Postgres");
            tokio::time::sleep(RETRY_AFTER).await;
        },
    }
}

/// A database also holds rollouts, which are no part of the API's or of Kubernetes' types.
fn stored_kinds() -> Registry {
    Registry::new(registry().kinds().chain(rollout::kinds()))
}

/// Returns what to tell the user.
pub async fn migrate(settings: &Settings) -> Result<String> {
    let version = match settings.store_type {
        StoreType::Memory => return Ok("This store has nothing to migrate.".into()),
        StoreType::Kubernetes => {
            let (client, definitions) = (super::kubernetes::client().await?, ursa_k8s::crd::definitions(&registry()));
            let applied = ursa_k8s::install::apply_definitions(&client, &definitions).await;
            applied.context("cannot apply the custom resource definitions")?;
            return Ok(format!("The {} custom resource definitions are up to date.", definitions.len()));
        }
        StoreType::Sqlite => sqlite(settings)?.migrate().await?,
        StoreType::Postgres => postgres(settings).migrate().await?,
    };
    Ok(format!("The database is at schema version {version}."))
}

fn keyring(settings: &Settings) -> Result<Arc<Keyring>> {
    let Some(path) = &settings.encryption_key_file else { return Ok(Arc::default()) };
    let read = || anyhow::Ok(Arc::new(std::fs::read_to_string(path)?.parse()?));
    read().with_context(|| format!("cannot use the encryption keys in {}", path.display()))
}

/// The file is named after its control plane, so that a zone never opens global's resources as its own.
fn sqlite(settings: &Settings) -> Result<Sqlite> {
    let name = if settings.is_global() { "global.db".to_owned() } else { format!("zone-{}.db", *settings.zone_name) };
    let path = settings.sqlite_path.clone().map_or_else(|| settings.work_dir().map(|folder| folder.join(name)), Ok)?;
    Ok(Sqlite { path })
}

pub(super) fn postgres(settings: &Settings) -> Postgres {
    Postgres {
        host: settings.postgres_host.clone(),
        port: settings.postgres_port,
        user: settings.postgres_user.clone(),
        password: settings.postgres_password.0.clone(),
        database: settings.postgres_database.clone(),
        tls: match settings.postgres_tls {
            PostgresTls::Disable => TlsMode::Disable,
            PostgresTls::VerifyNone => TlsMode::VerifyNone,
            PostgresTls::VerifyCa => TlsMode::VerifyCa,
            PostgresTls::VerifyFull => TlsMode::VerifyFull,
        },
        ca_file: settings.postgres_ca_file.clone(),
        client_cert_file: settings.postgres_cert_file.clone(),
        client_key_file: settings.postgres_key_file.clone(),
    }
}
