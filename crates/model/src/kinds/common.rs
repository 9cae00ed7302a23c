//! Parts that several kinds share.

use crate::{Blob, Check, Labels, Str, syntax};

/// What a reader who is not an admin sees in place of an inline key.
pub const REDACTED: &str = "[redacted]";
pub(crate) const STILL_REDACTED: &str = "was redacted when it was read; read it as an admin, or put the key back";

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

impl Condition {
    pub fn new(r#type: &str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        let status = if holds { ConditionStatus::True } else { ConditionStatus::False };
        Self { r#type: r#type.into(), status, reason: reason.into(), message: message.into() }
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

    pub(crate) fn validate(&self, file_allowed: bool, check: &mut Check<'_>) {
        let lengths = [
            self.secret.as_deref().map(str::len),
            self.file.as_deref().map(str::len),
            self.inline.as_deref().map(<[u8]>::len),
            self.inline_string.as_deref().map(str::len),
        ];
        let given: Vec<usize> = lengths.into_iter().flatten().collect();
        check.require(
            matches!(given[..], [length] if length > 0),
            "must have exactly one of secret, inline and inlineString, not empty",
        );
        check.field("file").require(file_allowed || self.file.is_none(), "cannot be used here; use a secret");
        check.require(self.inline_string.as_deref() != Some(REDACTED), STILL_REDACTED);
    }

    pub(crate) fn redact(&mut self) {
        if self.inline_bytes().is_some() {
            *self = Self { inline_string: Some(REDACTED.into()), ..Self::default() };
        }
    }
}

impl TlsVersions {
    pub fn validate(&self, check: &mut Check<'_>) {
        check.field("min").require(self.max == TlsVersion::Auto || self.min <= self.max, "must not be newer than max");
    }
}

impl Check<'_> {
    /// For a resource whose name becomes one label of host names and server names.
    pub(crate) fn service_name(&mut self, name: &str, limited: bool) {
        let mut root = self.root();
        if limited && name.len() > 63 {
            root.field("name").error("must be at most 63 characters long");
        } else if !syntax::is_strict_dns_label(name) {
            root.field("name")
                .warn("is deprecated in this form; start with a letter, and use no dots and at most 63 characters");
        }
    }
}
