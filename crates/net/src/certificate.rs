use std::{fmt, path::Path, sync::Arc};

use rustls::{
    ServerConfig,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use crate::{
    Reloading,
    tls::{self, Error, Identity},
};

/// What a server presents. One from files is replaced when they are, for new connections.
pub struct ServerCertificate(Reloading<Loaded>);

struct Loaded {
    pem: Vec<u8>,
    certified: Arc<CertifiedKey>,
}

impl ServerCertificate {
    pub fn fixed(identity: Identity) -> Result<Self, Error> {
        Reloading::new(Vec::new(), move |_| load(&identity)).map(Self).map_err(Error::Unusable)
    }

    pub fn from_files(cert: &Path, key: &Path) -> Result<Self, Error> {
        let named = format!("{} with {}", cert.display(), key.display());
        let parse = move |contents: &[Vec<u8>]| {
            let [cert, key] = [0, 1].map(|index| contents.get(index).cloned().unwrap_or_default());
            load(&Identity::new(cert, key)).map_err(|cause| format!("cannot use {named}: {cause}"))
        };
        Reloading::new(vec![cert.into(), key.into()], parse).map(Self).map_err(Error::Unusable)
    }

    /// The text of the certificate's file, which may hold the key too.
    pub fn pem(&self) -> Vec<u8> {
        self.0.get().pem.clone()
    }

    /// Offers HTTP/2 and HTTP/1.1.
    pub fn server_config(self: Arc<Self>) -> Result<Arc<ServerConfig>, Error> {
        let builder = ServerConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(self);
        config.alpn_protocols = tls::http_protocols();
        Ok(Arc::new(config))
    }
}

fn load(identity: &Identity) -> Result<Loaded, String> {
    let certify = || -> Result<_, Error> {
        Ok(CertifiedKey::from_der(tls::certificates(&identity.cert_pem)?, identity.key()?, &tls::provider())?)
    };
    Ok(Loaded { pem: identity.cert_pem.clone(), certified: Arc::new(certify().map_err(|error| error.to_string())?) })
}

impl ResolvesServerCert for ServerCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.get().certified.clone())
    }
}

impl fmt::Debug for ServerCertificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerCertificate").finish_non_exhaustive()
    }
}
