//! Certificate authorities, certificates and tokens, in Kuma's formats. Knows nothing of the store or the clock.

mod authority;
mod generate;
mod keys;
pub mod secret_names;
#[cfg(test)]
mod tests;
pub mod token;

pub use authority::{Authority, Certified, San, certificates_pem, is_authority, subject_names, workload_sans};
pub use generate::{
    ADMIN_CLIENT_NAME, CA_LIFETIME, DEFAULT_RSA_BITS, RootKey, generate_admin_ca, generate_mesh_ca,
    generate_next_mesh_ca, self_signed_server,
};
pub use keys::{SigningKey, VerifyingKey};

/// No variant carries key material.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no PEM certificate found")]
    NoCertificate,
    #[error("the certificate is not valid X.509")]
    BadCertificate,
    #[error(
        "no usable private key found: expected unencrypted RSA (2048 bits or more) or EC, as PKCS#1, PKCS#8 or SEC1"
    )]
    BadPrivateKey,
    #[error("expected an RSA key of 2048 bits or more, as PKCS#1, PKCS#8 or PKIX")]
    BadRsaKey,
    #[error("the certificate is not a CA: its basic constraints must say CA:TRUE")]
    NotAnAuthority,
    #[error("the private key does not belong to the certificate")]
    KeyMismatch,
    #[error("RSA keys of {0} bits are not supported: use 2048, 3072 or 4096")]
    RsaBits(u32),
    #[error("the lifetime is too long")]
    Lifetime,
    #[error("cannot make the certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot sign the token: {0}")]
    Token(#[from] jsonwebtoken::errors::Error),
}
