use super::Named;
use crate::Str;

records! {
    /// What is legal in a mesh, and yet unlikely to be meant.
    pub struct Analysis {
        #[always]
        pub findings: Vec<Finding>,
    }

    pub struct Finding {
        #[always]
        pub code: FindingCode,
        #[always]
        pub mesh: Str,
        /// The resource to look at.
        #[always]
        pub resource: Named,
        #[always]
        pub message: String,
    }
}

choices! {
    pub enum FindingCode {
        SelectsNothing = "selects-nothing",
        Overridden = "overridden",
        MissingBackend = "missing-backend",
        NoPermission = "no-permission",
        PermissionWithoutMtls = "permission-without-mtls",
        CertificateExpiry = "certificate-expiry",
    }
}
