mod validate;

use crate::{
    Check, Descriptor, Flow, Key, Labels, Spec, Str,
    common::{DataSource, Extension, Protocol, TlsVersions},
    hostname_generator::{Address, GeneratorStatus},
    service::Vip,
};

records! {
    /// A destination outside the mesh, reached through the zone's egress.
    pub struct MeshExternalService {
        /// How workloads call it.
        #[required]
        pub r#match: Match,
        pub extension: Option<Extension>,
        /// Where the traffic goes.
        pub endpoints: Option<Vec<Endpoint>>,
        pub tls: Option<Tls>,
    }

    pub struct Match {
        #[always]
        pub r#type: MatchType,
        /// The port that workloads dial.
        #[required]
        #[schemars(range(min = 1, max = 65535))]
        pub port: u32,
        #[always]
        #[schemars(extend("enum" = ["tcp", "grpc", "http", "http2"]))]
        pub protocol: Protocol,
    }

    pub struct Endpoint {
        /// An IP address or a host name.
        #[required]
        #[schemars(length(min = 1))]
        pub address: Str,
        #[required]
        #[schemars(range(min = 1, max = 65535))]
        pub port: u32,
        /// Lower numbers get the traffic first; 0 by default.
        #[schemars(range(max = 128))]
        pub priority: Option<u32>,
    }

    /// TLS from the egress to the endpoints.
    pub struct Tls {
        #[always]
        pub enabled: bool,
        pub version: Option<TlsVersions>,
        /// Lets the server renegotiate the session.
        #[always]
        pub allow_renegotiation: bool,
        pub verification: Option<Verification>,
    }

    pub struct Verification {
        #[always]
        pub mode: VerificationMode,
        /// The SNI to send; by default the endpoint's address.
        pub server_name: Option<Str>,
        /// Names of which the server's certificate must have one; by default the endpoint's address.
        pub subject_alt_names: Option<Vec<SanMatch>>,
        /// The authorities to trust; by default the system's.
        pub ca_cert: Option<DataSource>,
        /// The certificate to present.
        pub client_cert: Option<DataSource>,
        /// The key of `clientCert`.
        pub client_key: Option<DataSource>,
    }

    pub struct SanMatch {
        #[always]
        pub r#type: SanMatchType,
        #[required]
        pub value: Str,
    }

    pub struct MeshExternalServiceStatus {
        #[always]
        pub vip: Vip,
        /// The host names that lead to the service.
        pub addresses: Vec<Address>,
        pub hostname_generators: Vec<GeneratorStatus>,
    }
}

choices! {
    pub enum MatchType {
        /// By the host names that HostnameGenerators give it.
        HostnameGenerator,
    }

    /// What is checked in the server's certificate.
    pub enum VerificationMode {
        /// Its issuer and its names.
        Secured,
        SkipSan = "SkipSAN",
        SkipCa = "SkipCA",
        SkipAll,
    }

    pub enum SanMatchType {
        Exact,
        Prefix,
    }
}

impl Spec for MeshExternalService {
    type Status = MeshExternalServiceStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::BOTH,
        inline_keys: true,
        ..Descriptor::of::<Self>("MeshExternalService", "meshexternalservices", "extsvc")
    };

    fn validate(&self, key: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::service(self, labels.get(crate::label::DISPLAY_NAME).unwrap_or(&key.name), check);
    }

    fn redact(&mut self) {
        if let Some(key) = self.tls.as_mut().and_then(|tls| tls.verification.as_mut()?.client_key.as_mut()) {
            key.redact();
        }
    }
}
