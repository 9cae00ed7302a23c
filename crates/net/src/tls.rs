//! rustls configurations. Give a client one to reqwest with `tls_backend_preconfigured`, or to tokio-rustls.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use rustls::ClientConfig;
use rustls::{
    CertificateError, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::{ParsedCertificate, VerifierBuilderError, WebPkiClientVerifier},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("no valid PEM certificate found")]
    NoCertificate,
    #[error("no unencrypted PEM private key found")]
    NoKey,
    #[error("cannot use the CA certificates: {0}")]
    Roots(#[from] VerifierBuilderError),
    #[error("{0}")]
    Unusable(String),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

/// A certificate chain and its private key, as PEM.
#[derive(Clone)]
pub struct Identity {
    pub cert_pem: Vec<u8>,
    pub key_pem: Vec<u8>,
}

impl Identity {
    pub fn new(cert_pem: impl Into<Vec<u8>>, key_pem: impl Into<Vec<u8>>) -> Self {
        Self { cert_pem: cert_pem.into(), key_pem: key_pem.into() }
    }

    pub fn from_files(cert: &Path, key: &Path) -> Result<Self, Error> {
        Ok(Self { cert_pem: read(cert)?, key_pem: read(key)? })
    }

    pub(crate) fn key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        PrivateKeyDer::from_pem_slice(&self.key_pem).map_err(|_| Error::NoKey)
    }
}

/// Which servers a client accepts.
#[derive(Clone)]
pub enum Trust {
    /// The operating system's roots.
    System,
    /// These PEM certificates only.
    Roots(Vec<u8>),
    /// Any server. Traffic is encrypted, but to whom is unknown.
    SkipVerify,
}

impl Trust {
    /// From the usual pair of settings. A CA file wins.
    pub fn new(ca_file: Option<&Path>, skip_verify: bool) -> Result<Self, Error> {
        Ok(match ca_file {
            Some(path) => Self::Roots(read(path)?),
            None if skip_verify => Self::SkipVerify,
            None => Self::System,
        })
    }
}

/// Offers HTTP/2 and HTTP/1.1. With `client_ca_pem`, clients must present a certificate from that CA.
pub fn server_config(identity: &Identity, client_ca_pem: Option<&[u8]>) -> Result<Arc<ServerConfig>, Error> {
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match client_ca_pem {
        Some(pem) => builder.with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(root_store(&certificates(pem)?), provider()).build()?,
        ),
        None => builder.with_no_client_auth(),
    };
    let mut config = builder.with_single_cert(certificates(&identity.cert_pem)?, identity.key()?)?;
    config.alpn_protocols = http_protocols();
    Ok(Arc::new(config))
}

/// Offers HTTP/2 and HTTP/1.1.
pub fn client_config(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig, Error> {
    let roots = match trust {
        Trust::System => Some(rustls_native_certs::load_native_certs().certs),
        Trust::Roots(pem) => Some(certificates(pem)?),
        Trust::SkipVerify => None,
    };
    let chains = match &roots {
        // A host without system roots trusts nobody, which must not stop a client that only speaks plain HTTP.
        Some(roots) if !roots.is_empty() => {
            Some(WebPkiServerVerifier::builder_with_provider(root_store(roots), provider()).build()?)
        }
        _ => None,
    };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { roots, chains, provider: provider() }));
    let mut config = match identity {
        Some(identity) => builder.with_client_auth_cert(certificates(&identity.cert_pem)?, identity.key()?)?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = http_protocols();
    Ok(config)
}

/// Standard verification, except that a trusted certificate may itself be the server's. Control planes' generated
/// certificates are their own CA, which webpki refuses and other TLS stacks accept.
#[derive(Debug)]
struct Verifier {
    /// `None` accepts any server.
    roots: Option<Vec<CertificateDer<'static>>>,
    chains: Option<Arc<WebPkiServerVerifier>>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let chains = self.chains.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        match chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // webpki checks the dates before it objects to a CA as the leaf, and the name after.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => {
                if !roots.contains(leaf) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, cert, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, cert, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

pub(crate) fn http_protocols() -> Vec<Vec<u8>> {
    vec![b"h2".to_vec(), b"http/1.1".to_vec()]
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).ok_or(Error::NoCertificate)
}

fn root_store(certificates: &[CertificateDer<'static>]) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates.iter().cloned());
    Arc::new(store)
}
