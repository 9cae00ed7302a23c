mod apply;
mod discovery;
mod page;
#[cfg(test)]
mod tests;
mod validate;

pub use discovery::pages;
use ursa_model::{Check, Descriptor, Duration, Flow, Key, Labels, PolicyShape, Spec, Str, TargetRef, choices, records};

use crate::telemetry::{BackendRef, Status};

records! {
    /// Merges each proxy's metrics with its applications', and serves them to Prometheus or pushes them to a collector.
    pub struct MeshMetric {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[always]
        pub default: Conf,
    }

    pub struct Conf {
        pub sidecar: Option<Sidecar>,
        /// Prometheus pages to merge in.
        pub applications: Option<Vec<Application>>,
        /// Where the metrics go. With none, nothing is collected.
        pub backends: Option<Vec<Backend>>,
    }

    /// Which of Envoy's metrics are kept.
    pub struct Sidecar {
        pub profiles: Option<Profiles>,
        /// Also keeps those that have never changed.
        pub include_unused: Option<bool>,
    }

    /// The profiles come first, then `exclude`, then `include`.
    pub struct Profiles {
        /// Sets of metrics; Basic by default. The lists of all policies are joined.
        pub append_profiles: Option<Vec<Profile>>,
        pub exclude: Option<Vec<Selector>>,
        pub include: Option<Vec<Selector>>,
    }

    pub struct Profile {
        #[required]
        pub name: ProfileName,
    }

    /// Picks metrics by their Prometheus names.
    pub struct Selector {
        #[required]
        pub r#type: SelectorType,
        #[required]
        pub r#match: Str,
    }

    pub struct Application {
        /// Names it in `ursa-dp`'s log.
        pub name: Option<Str>,
        #[default("default_path")]
        pub path: Str,
        /// The proxy's own address by default.
        pub address: Option<Str>,
        #[required]
        #[schemars(range(min = 1, max = 65535))]
        pub port: u32,
    }

    /// Give the field that `type` names.
    pub struct Backend {
        #[required]
        pub r#type: BackendType,
        pub prometheus: Option<Prometheus>,
        pub open_telemetry: Option<OpenTelemetry>,
    }

    /// A page on the proxy's address.
    pub struct Prometheus {
        /// Names the listener, and the Prometheus whose service discovery lists the page.
        pub client_id: Option<Str>,
        /// A proxy that already listens on this port serves no page.
        #[default("default_port")]
        #[schemars(range(min = 1, max = 65535))]
        pub port: u32,
        #[default("default_path")]
        pub path: Str,
        pub tls: Option<PrometheusTls>,
    }

    pub struct PrometheusTls {
        /// ProvidedTLS uses `ursa-dp --metrics-cert-path`, and ActiveMTLSBackend takes only callers with a mesh
        /// certificate. A proxy that has no such certificate serves no page.
        #[always]
        pub mode: TlsMode,
    }

    pub struct OpenTelemetry {
        /// The older form of `backendRef`: a gRPC collector's `HOST:PORT`.
        #[always]
        pub endpoint: Str,
        pub backend_ref: Option<BackendRef>,
        /// The time between pushes. 1m by default.
        pub refresh_interval: Option<Duration>,
    }
}

choices! {
    pub enum ProfileName {
        Basic,
        All,
        None,
    }

    pub enum SelectorType {
        Prefix,
        Regex,
        Exact,
        Contains,
    }

    pub enum BackendType {
        Prometheus,
        OpenTelemetry,
    }

    pub enum TlsMode {
        Disabled,
        Provided = "ProvidedTLS",
        Mesh = "ActiveMTLSBackend",
    }
}

fn default_path() -> Str {
    "/metrics".into()
}

fn default_port() -> u32 {
    5670
}

impl Spec for MeshMetric {
    type Status = Status;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: false, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshMetric", "meshmetrics", "mm")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
