use crate::{Check, Descriptor, Flow, Key, Labels, Spec, Str, common::Condition};

records! {
    /// An OpenTelemetry collector that logs, traces and metrics can be sent to.
    pub struct MeshOpenTelemetryBackend {
        pub endpoint: Option<Endpoint>,
        /// gRPC by default.
        pub protocol: Option<ExportProtocol>,
        pub env: Option<EnvPolicy>,
    }

    pub struct Endpoint {
        /// An IP address or a host name; by default the proxy's own machine.
        pub address: Option<Str>,
        /// 4317 by default.
        pub port: Option<u32>,
        /// A prefix for the request paths. For HTTP only.
        pub path: Option<Str>,
    }

    /// What the proxy's `OTEL_EXPORTER_OTLP_*` variables may change.
    pub struct EnvPolicy {
        #[always]
        pub mode: EnvMode,
        #[always]
        pub precedence: EnvPrecedence,
        /// Whether the variables for a single signal count. True by default.
        pub allow_signal_overrides: Option<bool>,
    }

    pub struct MeshOpenTelemetryBackendStatus {
        pub conditions: Vec<Condition>,
    }
}

choices! {
    pub enum ExportProtocol {
        Grpc = "grpc",
        Http = "http",
    }

    /// Whether the variables are read.
    pub enum EnvMode {
        Optional,
        Disabled,
        Required,
    }

    /// Which wins when both a variable and a field are set.
    pub enum EnvPrecedence {
        EnvFirst,
        ExplicitFirst,
    }
}

impl Spec for MeshOpenTelemetryBackend {
    type Status = MeshOpenTelemetryBackendStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::BOTH,
        ..Descriptor::of::<Self>("MeshOpenTelemetryBackend", "meshopentelemetrybackends", "motb")
    };

    fn validate(&self, _: &Key, _: &Labels, check: &mut Check<'_>) {
        check.optional("endpoint", self.endpoint.as_ref(), |endpoint, check| {
            check.optional("address", endpoint.address.as_ref(), |address, check| check.host(address));
            check.optional("port", endpoint.port, |port, check| check.port(port));
            check.optional("path", endpoint.path.as_ref().filter(|path| !path.is_empty()), |path, check| {
                check.require(self.protocol == Some(ExportProtocol::Http), "needs `protocol: http`");
                check.require(
                    path.starts_with('/') && !path.contains(['?', '#']),
                    "must start with / and have no ? or #",
                );
            });
        });
    }
}
