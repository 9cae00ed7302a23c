//! Parts that several kinds share.

use crate::{Blob, Labels, Str};

/// What a reader who is not an admin sees in place of an inline key.
pub const REDACTED: &str = "[redacted]";

choices! {
    /// What a port speaks.
    pub enum Protocol {
        Tcp = "tcp",
        Http = "http",
        Http2 = "http2",
        Grpc = "grpc",
        Kafka = "kafka",
    }

    /// Whether a condition holds.
    pub enum ConditionStatus {
        Unknown,
        True,
        False,
    }

    /// A version of TLS.
    pub enum TlsVersion {
        Auto = "TLSAuto",
        Tls10 = "TLS10",
        Tls11 = "TLS11",
        Tls12 = "TLS12",
        Tls13 = "TLS13",
    }
}

records! {
    /// Picks resources by their labels.
    pub struct LabelSelector {
        /// Labels that a resource must all have. With none, every resource is picked.
        pub match_labels: Option<Labels>,
    }

    /// One fact that a controller reports about a resource.
    pub struct Condition {
        /// Which fact this is.
        #[required]
        pub r#type: Str,
        #[required]
        pub status: ConditionStatus,
        /// Why, as one word.
        #[always]
        pub reason: Str,
        /// Why, as a sentence.
        #[always]
        pub message: String,
    }

    /// Where a certificate or a key comes from. Give one field.
    pub struct DataSource {
        /// The name of a Secret in the same mesh.
        pub secret: Option<Str>,
        /// A file on the control plane's machine. Only a Mesh's provided CA may use it.
        pub file: Option<Str>,
        /// The content, as base64.
        pub inline: Option<Blob>,
        /// The content, as text.
        pub inline_string: Option<String>,
    }

    /// The TLS versions to allow.
    pub struct TlsVersions {
        /// The oldest.
        #[always]
        pub min: TlsVersion,
        /// The newest.
        #[always]
        pub max: TlsVersion,
    }

    /// Hands a resource to a plugin.
    pub struct Extension {
        /// The plugin's name.
        #[required]
        pub r#type: Str,
        /// Settings that only the plugin reads.
        pub config: Option<serde_json::Value>,
    }

    /// Envoy's admin interface.
    pub struct EnvoyAdmin {
        /// The port on which the control plane reaches it.
        pub port: u32,
    }
}

impl Protocol {
    /// The value of a `kuma.io/protocol` tag, in any case.
    pub fn from_tag(value: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|protocol| protocol.as_str().eq_ignore_ascii_case(value))
    }

    pub fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::Http2 | Self::Grpc)
    }
}

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.as_ref().is_none_or(|wanted| labels.includes(wanted))
    }
}

impl DataSource {
    /// The content, when the source itself holds it.
    pub fn inline_bytes(&self) -> Option<&[u8]> {
        self.inline.as_deref().or(self.inline_string.as_deref().map(str::as_bytes))
    }
}
