use crate::{Blob, Descriptor, Encoding, Flow, NoStatus, Scope, Spec};

records! {
    /// A key, a certificate or other private data that belongs to a mesh.
    pub struct Secret {
        /// The content, as base64.
        #[always]
        pub data: Blob,
    }

    /// Private data that belongs to no mesh.
    pub struct GlobalSecret {
        /// The content, as base64.
        #[always]
        pub data: Blob,
    }

    /// A value that the control plane keeps for itself.
    pub struct Config {
        pub config: String,
    }
}

/// Secrets go down under their own names. A zone may have some of its own, which stay there.
const SECRET_FLOW: Flow = Flow { keeps_name: true, ..Flow::DOWN };

impl Config {
    /// The entry that tells one installation from another. Zones adopt global's.
    pub const CLUSTER_ID: &str = "kuma-cluster-id";

    /// If `name` is the entry in which Kuma keeps a mesh's virtual addresses, that mesh.
    pub fn mesh_of_kumas_addresses(name: &str) -> Option<&str> {
        name.strip_prefix("kuma-")?.strip_suffix("-dns-vips")
    }
}

impl Secret {
    pub fn new(data: impl AsRef<[u8]>) -> Self {
        Self { data: Blob::new(data) }
    }
}

impl GlobalSecret {
    pub fn new(data: impl AsRef<[u8]>) -> Self {
        Self { data: Blob::new(data) }
    }
}

impl Spec for Secret {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        encoding: Encoding::Protobuf,
        flow: SECRET_FLOW,
        admin_only: true,
        ..Descriptor::of::<Self>("Secret", "secrets", "")
    };
}

impl Spec for GlobalSecret {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        aliases: &["global-secrets"],
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        flow: SECRET_FLOW,
        admin_only: true,
        ..Descriptor::of::<Self>("GlobalSecret", "globalsecrets", "")
    };
}

impl Spec for Config {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        encoding: Encoding::Protobuf,
        flow: Flow { keeps_name: true, ..Flow::DOWN },
        internal: true,
        ..Descriptor::of::<Self>("Config", "configs", "")
    };
}
