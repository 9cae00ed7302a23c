//! Settings, from a YAML file and then the environment. `URSA_*` wins over `KUMA_*`.

#[macro_use]
mod value;

mod environment;
mod file;
#[cfg(test)]
mod reference;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
pub use table::*;
use value::{Entry, Value};

/// Settings that are sound, with the names of Kuma's that were given and have no effect.
pub struct Loaded {
    pub settings: Settings,
    pub unsupported: Vec<String>,
}

/// Fails with every fault at once.
pub fn load(file: Option<&Path>, variables: &BTreeMap<String, String>) -> Result<Loaded> {
    let mut given = Given::default();
    if let Some(path) = file {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        file::read(&path.display().to_string(), &bytes, &mut given);
    }
    environment::read(variables, &mut given);
    let settings = Settings::read(&mut given);
    given.faults.extend(settings.iter().flat_map(Settings::contradictions));
    match settings {
        Some(settings) if given.faults.is_empty() => Ok(Loaded { settings, unsupported: given.unsupported }),
        _ => bail!("the settings are not valid:\n  {}", given.faults.join("\n  ")),
    }
}

impl Settings {
    pub fn is_global(&self) -> bool {
        self.mode == Mode::Global
    }

    pub fn is_federated_zone(&self) -> bool {
        self.mode == Mode::Zone && self.global_address.is_some()
    }

    pub fn is_kubernetes(&self) -> bool {
        self.environment == Environment::Kubernetes
    }

    pub fn work_dir(&self) -> Result<PathBuf> {
        let default = || std::env::home_dir().map(|home| home.join(".ursa"));
        self.work_dir.clone().or_else(default).context("there is no home directory; set URSA_GENERAL_WORK_DIR")
    }

    fn contradictions(&self) -> Vec<String> {
        let pairs = [
            (&self.tls_cert_file, &self.tls_key_file, "GENERAL_TLS", "FILE"),
            (&self.https_cert_file, &self.https_key_file, "API_SERVER_HTTPS_TLS", "FILE"),
            (&self.kds_cert_file, &self.kds_key_file, "MULTIZONE_GLOBAL_KDS_TLS", "FILE"),
            (&self.dp_server_cert_file, &self.dp_server_key_file, "DP_SERVER_TLS", "FILE"),
            (&self.postgres_cert_file, &self.postgres_key_file, "STORE_POSTGRES_TLS", "PATH"),
        ];
        let halves = pairs.into_iter().filter(|(cert, key, ..)| cert.is_some() != key.is_some());
        let mut faults: Vec<String> = halves
            .map(|(.., stem, end)| format!("set both URSA_{stem}_CERT_{end} and URSA_{stem}_KEY_{end}, or neither"))
            .collect();
        if self.kds_token.is_some() && self.kds_token_file.is_some() {
            faults.push("set URSA_MULTIZONE_ZONE_KDS_TOKEN or URSA_MULTIZONE_ZONE_KDS_TOKEN_FILE, not both".into());
        }
        if self.is_kubernetes() != (self.store_type == StoreType::Kubernetes) {
            faults.push("set both URSA_ENVIRONMENT and URSA_STORE_TYPE to kubernetes, or neither".into());
        } else if self.is_kubernetes() && self.is_global() {
            faults.push(
                "global needs atomic commits: set URSA_ENVIRONMENT to universal and URSA_STORE_TYPE to postgres".into(),
            );
        }
        if self.encryption_key_file.is_some() && self.store_type == StoreType::Kubernetes {
            faults.push(
                "URSA_STORE_ENCRYPTION_KEY_FILE is for SQLite and Postgres; have Kubernetes encrypt its own".into(),
            );
        }
        let accounts = self.proxy_auth == Some(ProxyAuth::ServiceAccountToken)
            || self.zone_proxy_auth == Some(ZoneProxyAuth::ServiceAccountToken);
        if accounts && !self.is_kubernetes() {
            faults.push("proxies can use serviceAccountToken only where URSA_ENVIRONMENT is kubernetes".into());
        }
        faults
    }
}

/// What the user wrote, on its way to being typed.
#[derive(Default)]
struct Given {
    /// By path: where it was written, and its text.
    texts: BTreeMap<&'static str, (String, String)>,
    unsupported: Vec<String>,
    faults: Vec<String>,
    shown: serde_json::Value,
}

impl Given {
    fn take<T: Value>(&mut self, path: &'static str, default: &str) -> Option<T> {
        let (source, text) = self.texts.remove(path).unwrap_or_else(|| (path.to_owned(), default.to_owned()));
        let value = T::parse(&text).map_err(|reason| self.faults.push(format!("{source}: {reason}"))).ok()?;
        *path.split('.').fold(&mut self.shown, |section, key| &mut section[key]) = value.shown(&text);
        Some(value)
    }
}

impl Entry {
    /// The variable's name, without its prefix.
    pub(crate) fn variable(&self) -> String {
        self.irregular.first().map_or_else(|| variable_for(self.path), ToString::to_string)
    }
}

fn variable_for(path: &str) -> String {
    let letters = path.chars().flat_map(|letter| match letter {
        '.' => [None, Some('_')],
        _ => [letter.is_ascii_uppercase().then_some('_'), Some(letter.to_ascii_uppercase())],
    });
    letters.flatten().collect()
}

/// The known name closest to `name`, and how many edits away it is.
fn nearest<T: AsRef<str>>(name: &str, known: impl Iterator<Item = T>) -> Option<(usize, T)> {
    known.map(|each| (strsim::damerau_levenshtein(name, each.as_ref()), each)).min_by_key(|(edits, _)| *edits)
}
