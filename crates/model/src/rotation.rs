//! The replacement of a mesh's CA or a MeshIdentity's, as the API takes and reports it.

use crate::{Blob, Duration, Key, Secret};

records! {
    /// How to replace a CA.
    #[serde(deny_unknown_fields)]
    pub struct RotationRequest {
        /// The key of a generated root.
        pub key_type: KeyType,
        /// Your own authority, as PEM in base64, in place of a generated root.
        pub cert: Option<Blob>,
        /// Its private key.
        pub key: Option<Blob>,
        /// How long each stage lasts after the last proxy has confirmed it. 10 seconds by default.
        pub pause: Option<Duration>,
        /// Wait for no zone or proxy. Those that are behind may be cut off.
        pub force: bool,
    }

    pub struct RotationProgress {
        #[always]
        pub stage: Stage,
        /// How many zones and proxies have yet to confirm the stage.
        #[always]
        pub waiting: u32,
        /// The first few of them.
        #[always]
        pub waiting_for: Vec<String>,
    }
}

choices! {
    pub enum KeyType {
        Rsa = "rsa",
        Ec = "ec",
    }

    pub enum Stage {
        /// No rotation is under way.
        Done = "done",
        /// Proxies are told to trust the new CA beside the old.
        Trusting = "trusting",
        /// Proxies are given certificates from the new CA.
        Reissuing = "reissuing",
    }
}

/// The Secret that holds the new CA, and exists for as long as a rotation is under way.
pub fn record_of(mesh: &str) -> Key {
    Key::of::<Secret>(mesh, format!("{mesh}.ca-rotation"))
}
