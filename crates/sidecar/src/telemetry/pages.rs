//! The settings that the control plane sends for us inside Envoy's configuration.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use reqwest::{Client, StatusCode};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use ursa_model::telemetry_backend::EnvPolicy;

use super::{metrics::Selection, otlp::Signal};

#[derive(Clone)]
pub struct Pages(Client);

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

impl Pages {
    pub fn at(socket: &str) -> Result<Self> {
        // A kept connection would go on reading a listener that has been removed.
        let client = Client::builder().no_proxy().tls_certs_only([]).unix_socket(socket).pool_max_idle_per_host(0);
        Ok(Self(client.timeout(Duration::from_secs(3)).build()?))
    }

    pub async fn metrics(&self) -> Option<Metrics> {
        let mut page: BTreeMap<String, BTreeMap<String, Metrics>> = self.read("meshmetric").await?;
        Some(page.remove("observability").and_then(|mut all| all.remove("metrics")).unwrap_or_default())
    }

    pub async fn collectors(&self) -> Option<Collectors> {
        self.read("otel").await
    }

    /// The default if there is no such page, and `None` if it could not be read this time.
    async fn read<T: DeserializeOwned + Default>(&self, page: &str) -> Option<T> {
        match self.0.get(format!("http://localhost/{page}")).send().await {
            Err(error) => error.is_connect().then(T::default),
            Ok(reply) if reply.status() == StatusCode::NOT_FOUND => Some(T::default()),
            Ok(reply) => reply.json().await.inspect_err(|error| tracing::debug!(page, ?error, "unreadable")).ok(),
        }
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
