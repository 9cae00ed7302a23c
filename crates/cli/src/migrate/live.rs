//! Reads all that a running Kuma holds, with nothing but GET.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use ursa_migrate::Entry;
use ursa_model::{Config, Registry};

use crate::{
    GlobalOptions,
    client::{Client, status_of},
    config::ApiServer,
};

/// Totals, which every control plane works out for itself.
const DERIVED: [&str; 2] = ["MeshInsight", "ServiceInsight"];

pub struct Access {
    pub url: String,
    pub token: Option<String>,
    pub ca_cert_file: Option<PathBuf>,
    pub skip_verify: bool,
}

#[derive(Default)]
pub struct Holdings {
    pub entries: Vec<Entry>,
    /// The types that the caller may not read.
    pub forbidden: Vec<String>,
}

#[derive(Deserialize)]
struct Catalogue {
    resources: Vec<Type>,
}

#[derive(Deserialize)]
struct Type {
    name: String,
    path: String,
}

/// `progress` hears of each type as it is read, with its count.
pub fn read_kuma(access: Access, registry: &Registry, progress: &mut dyn FnMut(&str, usize)) -> Result<Holdings> {
    let Access { url, token, ca_cert_file, skip_verify } = access;
    let auth_conf = token.into_iter().map(|token| ("token".to_owned(), token)).collect();
    let (api_timeout, log_level) = (Duration::from_secs(300), String::new());
    let options = GlobalOptions { config_file: None, context: None, no_config: true, api_timeout, log_level };
    let server = ApiServer { url, auth_conf, ca_cert_file, skip_verify, ..ApiServer::default() };
    read(&Client::new(&server, &options)?, registry, progress)
}

pub(super) fn read(client: &Client, registry: &Registry, progress: &mut dyn FnMut(&str, usize)) -> Result<Holdings> {
    let (index, mut holdings) = (client.json::<Value>(&[], &[])?, Holdings::default());
    let mut documents = Vec::from_iter(
        (index["clusterId"].as_str().filter(|id| !id.is_empty()))
            .map(|id| json!({"type": "Config", "name": Config::CLUSTER_ID, "config": id})),
    );
    for Type { name, path } in client.json::<Catalogue>(&["_resources"], &[])?.resources {
        if path.is_empty() || DERIVED.contains(&name.as_str()) {
            continue;
        }
        match client.list(&[&path], &[]) {
            Err(error) if matches!(status_of(&error), Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => {
                holdings.forbidden.push(path);
            }
            listing => {
                let items: Vec<Value> =
                    listing.and_then(|it| it.parse()).with_context(|| format!("cannot list {path}"))?;
                progress(&name, items.len());
                documents.extend(items);
            }
        }
    }
    for document in documents {
        holdings.entries.extend(Entry::read(document, registry).map_err(|reason| anyhow!("in a list: {reason}"))?);
    }
    Ok(holdings)
}
