//! The names of the secrets that hold keys. A signing key's name is its prefix followed by its serial number.

pub const ADMIN_USER_TOKEN: &str = "admin-user-token";
pub const ENVOY_ADMIN_CA: &str = "envoy-admin-ca";
/// Certifies global's replicas to each other.
pub const REPLICA_CA: &str = "inter-cp-ca";
pub const USER_SIGNING_KEY_PREFIX: &str = "user-token-signing-key-";
pub const USER_REVOCATIONS: &str = "user-token-revocations";
pub const ZONE_SIGNING_KEY_PREFIX: &str = "zone-token-signing-key-";
/// Zones get only the public half of a zone signing key, under this name.
pub const ZONE_PUBLIC_KEY_PREFIX: &str = "zone-token-signing-public-key-";
pub const ZONE_REVOCATIONS: &str = "zone-token-revocations";

pub fn dataplane_signing_key_prefix(mesh: &str) -> String {
    format!("dataplane-token-signing-key-{mesh}-")
}

pub fn dataplane_revocations(mesh: &str) -> String {
    format!("dataplane-token-revocations-{mesh}")
}

pub fn builtin_ca_cert(mesh: &str, backend: &str) -> String {
    format!("{mesh}.ca-builtin-cert-{backend}")
}

pub fn builtin_ca_key(mesh: &str, backend: &str) -> String {
    format!("{mesh}.ca-builtin-key-{backend}")
}
