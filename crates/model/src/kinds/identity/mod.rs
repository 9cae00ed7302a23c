mod validate;

use crate::{
    Check, Descriptor, Duration, Flow, Key, Labels, Spec, Str,
    common::{Condition, LabelSelector},
};

records! {
    /// Gives Dataplanes a SPIFFE identity, and says who issues their certificates.
    pub struct MeshIdentity {
        pub selector: Option<Selector>,
        #[serde(rename = "spiffeID")]
        pub spiffe_id: Option<SpiffeIdTemplate>,
        pub provider: Option<Provider>,
    }

    pub struct Selector {
        /// Picks the Dataplanes. Without it, none is picked.
        pub dataplane: Option<LabelSelector>,
    }

    /// Templates for the two parts of the ID.
    pub struct SpiffeIdTemplate {
        /// `{{ .Mesh }}.{{ .Zone }}.mesh.local` by default.
        pub trust_domain: Option<Str>,
        /// By default the service account on Kubernetes, and the workload elsewhere.
        pub path: Option<Str>,
    }

    /// Who issues the certificates. Give the field that `type` names.
    pub struct Provider {
        #[required]
        pub r#type: ProviderType,
        pub bundled: Option<Bundled>,
        pub spire: Option<Spire>,
        pub extension: Option<ProviderExtension>,
    }

    /// The control plane issues them.
    pub struct Bundled {
        /// Whether a MeshTrust is made for the authority. Enabled by default.
        pub mesh_trust_creation: Option<MeshTrustCreation>,
        /// Accepts an authority that signed itself.
        pub insecure_allow_self_signed: Option<bool>,
        pub autogenerate: Option<Autogenerate>,
        /// Your own authority, instead of `autogenerate`.
        pub ca: Option<Ca>,
        pub certificate_parameters: Option<CertificateParameters>,
    }

    pub struct Autogenerate {
        /// Has the control plane generate the authority.
        pub enabled: Option<bool>,
    }

    pub struct Ca {
        pub certificate: Option<SecureDataSource>,
        pub private_key: Option<SecureDataSource>,
    }

    pub struct CertificateParameters {
        /// How long a certificate is valid. 24 hours by default.
        pub expiry: Option<Duration>,
    }

    /// A SPIRE agent beside each proxy issues them.
    pub struct Spire {
        pub agent: Option<SpireAgent>,
    }

    pub struct SpireAgent {
        /// How long a proxy may take to connect to the agent.
        pub timeout: Option<Duration>,
    }

    /// A plugin issues them.
    pub struct ProviderExtension {
        #[required]
        pub name: Str,
        pub config: Option<serde_json::Value>,
    }

    /// Where a certificate or a key comes from. Give the field that `type` names.
    pub struct SecureDataSource {
        #[required]
        pub r#type: SecureDataSourceType,
        pub file: Option<FileSource>,
        pub env_var: Option<EnvVarSource>,
        pub insecure_inline: Option<InlineText>,
        pub secret_ref: Option<SecretRef>,
    }

    pub struct FileSource {
        /// An absolute path on the control plane's machine.
        #[required]
        pub path: Str,
    }

    pub struct EnvVarSource {
        /// A variable in the control plane's environment.
        #[required]
        pub name: Str,
    }

    pub struct InlineText {
        #[required]
        pub value: String,
    }

    pub struct SecretRef {
        #[required]
        pub kind: SecretRefKind,
        /// A Secret in the same mesh.
        #[required]
        pub name: Str,
    }

    pub struct MeshIdentityStatus {
        pub conditions: Vec<Condition>,
    }

    /// The authorities that a mesh's proxies trust for one trust domain.
    pub struct MeshTrust {
        /// The older place of `status.origin`.
        pub origin: Option<TrustOrigin>,
        #[required]
        #[schemars(length(max = 253))]
        pub trust_domain: Str,
        #[required]
        #[schemars(length(min = 1))]
        pub ca_bundles: Vec<CaBundle>,
    }

    pub struct CaBundle {
        #[required]
        pub r#type: CaBundleType,
        /// The certificates.
        pub pem: Option<InlineText>,
    }

    pub struct TrustOrigin {
        /// The MeshIdentity that the trust was made for.
        pub kri: Option<Str>,
    }

    pub struct MeshTrustStatus {
        pub origin: Option<TrustOrigin>,
        /// Present while that identity's authority is being replaced.
        pub rotation: Option<Handover>,
    }

    /// The replacement of an authority.
    pub struct Handover {
        /// Tells one rotation from the next.
        pub id: Str,
        /// The new authority's certificates, as PEM.
        pub next: String,
        /// Those that go when it ends.
        pub retired: String,
    }
}

choices! {
    pub enum ProviderType {
        Bundled,
        Spire,
        Extension,
    }

    pub enum MeshTrustCreation {
        Enabled,
        Disabled,
    }

    pub enum SecureDataSourceType {
        Secret,
        File,
        EnvVar,
        InsecureInline,
    }

    pub enum SecretRefKind {
        Secret,
    }

    pub enum CaBundleType {
        Pem,
    }
}

impl Spec for MeshIdentity {
    type Status = MeshIdentityStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::BOTH,
        inline_keys: true,
        ..Descriptor::of::<Self>("MeshIdentity", "meshidentities", "mid")
    };

    fn validate(&self, _: &Key, _: &Labels, check: &mut Check<'_>) {
        validate::identity(self, check);
    }

    fn redact(&mut self) {
        let ca = self.provider.as_mut().and_then(|provider| provider.bundled.as_mut()?.ca.as_mut());
        if let Some(key) = ca.and_then(|ca| ca.private_key.as_mut()?.insecure_inline.as_mut()) {
            key.value = crate::common::REDACTED.into();
        }
    }
}

impl Spec for MeshTrust {
    type Status = MeshTrustStatus;

    const DESCRIPTOR: &'static Descriptor =
        &Descriptor { flow: Flow::BOTH, ..Descriptor::of::<Self>("MeshTrust", "meshtrusts", "mtrust") };

    fn validate(&self, _: &Key, _: &Labels, check: &mut Check<'_>) {
        validate::trust(self, check);
    }
}
