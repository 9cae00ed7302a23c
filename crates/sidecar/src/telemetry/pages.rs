//! What the zone's pages say about telemetry.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use ursa_model::telemetry_backend::EnvPolicy;

use super::{metrics::Selection, otlp::Signal};
use crate::pages::Page;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metrics {
    #[serde(deserialize_with = "or_default")]
    pub applications: Vec<Application>,
    #[serde(deserialize_with = "or_default")]
    pub backends: Vec<MetricsBackend>,
    pub sidecar: Selection,
    pub extra_labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Application {
    pub name: String,
    pub address: String,
    pub port: u16,
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricsBackend {
    pub open_telemetry: Option<Push>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Push {
    /// A socket on which Envoy takes metrics for a collector.
    pub endpoint: String,
    pub refresh_interval: Option<ursa_model::Duration>,
}

#[derive(Default, PartialEq, Deserialize)]
pub struct Collectors {
    pub backends: Vec<Backend>,
}

/// A MeshOpenTelemetryBackend, with the signals that this proxy sends it.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Backend {
    pub name: String,
    pub socket_path: String,
    /// `HOST:PORT`, with no host for this machine.
    pub endpoint: String,
    #[serde(rename = "useHTTP")]
    pub use_http: bool,
    #[serde(rename = "useHTTPS")]
    pub use_https: bool,
    pub path: String,
    pub env_policy: EnvPolicy,
    pub logs: Option<Use>,
    pub metrics: Option<Use>,
    pub traces: Option<Use>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Use {
    pub refresh_interval: Option<ursa_model::Duration>,
}

impl Backend {
    pub fn signal(&self, signal: Signal) -> Option<&Use> {
        match signal {
            Signal::Logs => self.logs.as_ref(),
            Signal::Metrics => self.metrics.as_ref(),
            Signal::Traces => self.traces.as_ref(),
        }
    }
}

impl Metrics {
    /// `None` until the page is known.
    pub fn read(page: &Page) -> Option<Self> {
        let mut all: BTreeMap<String, BTreeMap<String, Self>> = page.parse()?;
        Some(all.remove("observability").and_then(|mut all| all.remove("metrics")).unwrap_or_default())
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
