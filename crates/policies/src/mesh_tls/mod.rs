mod apply;
#[cfg(test)]
mod tests;

use ursa_model::{
    Check, Descriptor, Flow, Key, Labels, NoStatus, PolicyShape, Spec, TargetKind, TargetRef, choices,
    common::TlsVersions,
    policy::{From, Rule, validate},
    records,
};

use crate::checks;

records! {
    /// Says whether proxies insist on mesh TLS, and which versions and ciphers it uses. It needs mTLS to be on.
    pub struct MeshTls {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        /// The older form of `rules`.
        pub from: Vec<From<Conf>>,
        pub rules: Vec<Rule<Conf>>,
    }

    pub struct Conf {
        /// For both ends of a connection, so only with a top-level `kind: Mesh`.
        pub tls_version: Option<TlsVersions>,
        /// The suites for TLS 1.2 and older. Only with a top-level `kind: Mesh`.
        pub tls_ciphers: Option<Vec<Cipher>>,
        /// Permissive also takes plain text, which no permission checks. By default, the mode of the Mesh's CA.
        pub mode: Option<Mode>,
    }
}

choices! {
    pub enum Mode {
        Strict,
        Permissive,
    }

    pub enum Cipher {
        EcdsaAes128 = "ECDHE-ECDSA-AES128-GCM-SHA256",
        EcdsaAes256 = "ECDHE-ECDSA-AES256-GCM-SHA384",
        EcdsaChacha = "ECDHE-ECDSA-CHACHA20-POLY1305",
        RsaAes128 = "ECDHE-RSA-AES128-GCM-SHA256",
        RsaAes256 = "ECDHE-RSA-AES256-GCM-SHA384",
        RsaChacha = "ECDHE-RSA-CHACHA20-POLY1305",
    }
}

impl Cipher {
    /// Proxies' keys are ECDSA, so RSA suites alone would fail every handshake. These are their ECDSA twins.
    fn stand_ins(listed: &[Self]) -> Vec<Self> {
        let twin = |cipher: &Self| match cipher {
            Self::RsaAes128 => Some(Self::EcdsaAes128),
            Self::RsaAes256 => Some(Self::EcdsaAes256),
            Self::RsaChacha => Some(Self::EcdsaChacha),
            Self::EcdsaAes128 | Self::EcdsaAes256 | Self::EcdsaChacha => None,
        };
        listed.iter().map(twin).collect::<Option<_>>().unwrap_or_default()
    }
}

impl Spec for MeshTls {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: false, from: true, rules: true, from_as_rules: true }),
        ..Descriptor::of::<Self>("MeshTLS", "meshtlses", "mtls")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        let Self { target_ref, from, rules } = self;
        let inbound = !from.is_empty() || !rules.is_empty();
        let whole_mesh =
            checks::top_level_without_services(target_ref.as_ref(), inbound, labels, check) == TargetKind::Mesh;
        checks::optional_sections(0, from.len(), rules.len(), check);
        let conf = |conf: &Conf, check: &mut Check<'_>| {
            let reason = "needs a top-level targetRef of kind Mesh, as both ends must agree on it";
            let has_ciphers = conf.tls_ciphers.as_ref().is_some_and(|ciphers| !ciphers.is_empty());
            check.field("tlsCiphers").require(whole_mesh || !has_ciphers, reason);
            if !Cipher::stand_ins(conf.tls_ciphers.as_deref().unwrap_or_default()).is_empty() {
                check
                    .field("tlsCiphers")
                    .warn("are all for RSA keys, and proxies have ECDSA keys; the ECDSA form of each is added");
            }
            check.optional("tlsVersion", conf.tls_version.as_ref(), |versions, check| {
                check.require(whole_mesh, reason);
                versions.validate(check);
            });
        };
        validate::from(from, &[TargetKind::Mesh], check, conf);
        validate::rules(rules, check, conf);
    }
}
