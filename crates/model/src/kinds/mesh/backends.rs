use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Duration, Findings, Labels, Object, Seconds, Str, common::DataSource, read::decode_part};

records! {
    /// A certificate authority.
    pub struct CaBackend {
        pub name: Str,
        /// `builtin` for one that the control plane generates, or `provided` for your own.
        pub r#type: Str,
        /// Settings for the certificates that proxies get.
        pub dp_cert: Option<DpCert>,
        /// For `builtin`: `caCert.RSAbits` and `caCert.expiration`. For `provided`: `cert` and `key`.
        pub conf: Option<Object>,
        pub mode: MtlsMode,
        pub root_chain: Option<RootChain>,
    }

    pub struct DpCert {
        pub rotation: Option<Rotation>,
        /// How long an external authority may take to issue one. Neither type of backend needs it.
        pub request_timeout: Option<Seconds>,
    }

    pub struct Rotation {
        /// How long a certificate is valid, such as `12h` or `1d`. 24 hours by default.
        pub expiration: Str,
    }

    pub struct RootChain {
        /// How long an external authority may take to give its roots. Neither type of backend needs it.
        pub request_timeout: Option<Seconds>,
    }

    /// The `conf` of a `builtin` backend.
    pub struct BuiltinCa {
        pub ca_cert: BuiltinCaCert,
    }

    pub struct BuiltinCaCert {
        /// The size of the authority's key. 2048 by default.
        #[serde(rename = "RSAbits")]
        pub rsa_bits: Option<u32>,
        /// How long the authority is valid, such as `10y`, which is the default.
        pub expiration: Str,
    }

    /// The `conf` of a `provided` backend.
    pub struct ProvidedCa {
        /// The authority's certificate, as PEM.
        pub cert: Option<DataSource>,
        /// The authority's private key, as PEM.
        pub key: Option<DataSource>,
    }

    pub struct Tracing {
        pub default_backend: Str,
        pub backends: Vec<TracingBackend>,
    }

    pub struct TracingBackend {
        pub name: Str,
        /// The percentage of requests to trace.
        pub sampling: Option<serde_json::Number>,
        /// `zipkin` or `datadog`.
        pub r#type: Str,
        pub conf: Option<Object>,
    }

    pub struct Logging {
        pub default_backend: Str,
        pub backends: Vec<LoggingBackend>,
    }

    pub struct LoggingBackend {
        pub name: Str,
        pub format: String,
        /// `file` or `tcp`.
        pub r#type: Str,
        pub conf: Option<Object>,
    }

    pub struct Metrics {
        pub enabled_backend: Str,
        pub backends: Vec<MetricsBackend>,
    }

    pub struct MetricsBackend {
        pub name: Str,
        /// Always `prometheus`.
        pub r#type: Str,
        pub conf: Option<Object>,
    }

    /// The `conf` of a `prometheus` backend.
    pub struct PrometheusConf {
        pub port: u32,
        pub path: Str,
        pub tags: Labels,
        #[serde(rename = "skipMTLS")]
        pub skip_mtls: Option<bool>,
        pub aggregate: Vec<PrometheusAggregate>,
        pub envoy: Option<PrometheusEnvoy>,
        pub tls: Option<PrometheusTls>,
    }

    pub struct PrometheusEnvoy {
        pub filter_regex: Str,
        pub used_only: Option<bool>,
    }

    pub struct PrometheusTls {
        pub mode: PrometheusTlsMode,
    }

    pub struct PrometheusAggregate {
        pub name: Str,
        pub port: u32,
        pub path: Str,
        pub enabled: Option<bool>,
        pub address: Str,
    }
}

choices! {
    /// What an inbound accepts.
    pub enum MtlsMode {
        /// Mutual TLS alone.
        Strict = "STRICT",
        /// Plain text too.
        Permissive = "PERMISSIVE",
    }

    pub enum PrometheusTlsMode {
        Mesh = "activeMTLSBackend",
        Provided = "providedTLS",
        Disabled = "disabled",
    }
}

impl CaBackend {
    /// The settings of a `builtin` backend.
    pub fn builtin(&self) -> Option<BuiltinCa> {
        self.conf_of("builtin")
    }

    /// The settings of a `provided` backend.
    pub fn provided(&self) -> Option<ProvidedCa> {
        self.conf_of("provided")
    }

    /// How long proxies' certificates are valid, if the backend says.
    pub fn cert_lifetime(&self) -> Option<Duration> {
        parse_lifetime(&self.dp_cert.as_ref()?.rotation.as_ref()?.expiration)
    }

    pub(super) fn redact(&mut self) {
        if let Some(key) = self.conf.as_mut().and_then(|conf| conf.get_mut("key")) {
            let by_reference = |source: &Object| source.keys().all(|field| field == "secret" || field == "file");
            if !key.as_object().is_some_and(by_reference) {
                *key = serde_json::json!({"inlineString": crate::common::REDACTED});
            }
        }
    }

    fn conf_of<T: DeserializeOwned + JsonSchema>(&self, r#type: &str) -> Option<T> {
        if self.r#type != r#type {
            return None;
        }
        // The strict reading takes other spellings; the lenient one takes fields from a newer peer.
        decode_part(self.conf.as_ref(), &mut Findings::default().check())
            .or_else(|| serde_json::from_value(self.conf.clone()?.into()).ok())
    }
}

impl BuiltinCaCert {
    pub fn lifetime(&self) -> Option<Duration> {
        parse_lifetime(&self.expiration)
    }
}

/// Reads a duration that may also be a whole number of days, weeks or years: `30d`, `10y`.
pub fn parse_lifetime(text: &str) -> Option<Duration> {
    const DAY: i64 = 86_400_000_000_000;
    for (unit, nanos) in [('d', DAY), ('w', 7 * DAY), ('y', 365 * DAY)] {
        if let Some(count) = text.strip_suffix(unit) {
            return i64::from(count.parse::<u32>().ok()?).checked_mul(nanos).map(Duration::from_nanos);
        }
    }
    text.parse().ok()
}
