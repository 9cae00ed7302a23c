mod apply;
mod line;
mod logger;
#[cfg(test)]
mod tests;
mod validate;

use ursa_model::{
    Check, Descriptor, Flow, Key, Labels, PolicyShape, Spec, Str, TargetRef, choices,
    policy::{From, Rule, To},
    records,
};

use crate::telemetry::{BackendRef, Status};

records! {
    /// Logs each HTTP request or TCP connection.
    pub struct MeshAccessLog {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        pub to: Vec<To<Conf>>,
        /// The older form of `rules`.
        pub from: Vec<From<Conf>>,
        /// Each rule adds its backends to those of the others.
        pub rules: Vec<Rule<Conf>>,
    }

    pub struct Conf {
        /// Where the lines go. Give the field that each one's `type` names.
        pub backends: Option<Vec<Backend>>,
    }

    pub struct Backend {
        #[required]
        pub r#type: BackendType,
        pub tcp: Option<TcpBackend>,
        pub file: Option<FileBackend>,
        pub open_telemetry: Option<OpenTelemetryBackend>,
    }

    /// Sends lines over a plain TCP connection.
    pub struct TcpBackend {
        pub format: Option<Format>,
        /// `HOST:PORT`.
        #[required]
        pub address: Str,
    }

    pub struct FileBackend {
        pub format: Option<Format>,
        /// A file on the proxy's machine, or `/dev/stdout`. Envoy must be able to open it.
        #[required]
        pub path: Str,
    }

    pub struct OpenTelemetryBackend {
        /// Attributes of each record. Their values are format strings.
        pub attributes: Option<Vec<Pair>>,
        /// A format string, or an OpenTelemetry `AnyValue` that holds some.
        pub body: Option<serde_json::Value>,
        /// The older form of `backendRef`: a gRPC collector's `HOST:PORT`.
        #[always]
        pub endpoint: Str,
        pub backend_ref: Option<BackendRef>,
    }

    /// Format strings take Envoy's `%COMMAND%`s and the `%KUMA_…%` ones. By default the line suits the protocol.
    pub struct Format {
        #[required]
        pub r#type: FormatType,
        /// The line.
        pub plain: Option<Str>,
        /// The fields of a JSON object.
        pub json: Option<Vec<Pair>>,
        /// Writes nothing instead of `-` or `null` for a missing value.
        #[always]
        pub omit_empty_values: bool,
    }

    pub struct Pair {
        #[required]
        pub key: Str,
        #[required]
        pub value: Str,
    }
}

choices! {
    pub enum BackendType {
        Tcp,
        File,
        OpenTelemetry,
    }

    pub enum FormatType {
        Plain,
        Json,
    }
}

impl Backend {
    fn collector(&self) -> Option<&OpenTelemetryBackend> {
        self.open_telemetry.as_ref().filter(|_| self.r#type == BackendType::OpenTelemetry)
    }
}

impl Spec for MeshAccessLog {
    type Status = Status;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: true, rules: true, from_as_rules: true }),
        ..Descriptor::of::<Self>("MeshAccessLog", "meshaccesslogs", "mal")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
