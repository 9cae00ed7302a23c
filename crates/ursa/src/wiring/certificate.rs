//! The certificate that the control plane serves with.

use std::{
    fs::{self, DirBuilder},
    io::{ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use ursa_model::Timestamp;
use ursa_net::{ServerCertificate, tls::Identity};

use crate::settings::Settings;

/// A port's own certificate, or else the general one, or else a self-signed one.
pub fn for_port(settings: &Settings, cert: &Option<PathBuf>, key: &Option<PathBuf>) -> Result<Arc<ServerCertificate>> {
    match (cert.as_ref().or(settings.tls_cert_file.as_ref()), key.as_ref().or(settings.tls_key_file.as_ref())) {
        (Some(cert), Some(key)) => Ok(ServerCertificate::from_files(cert, key)?.into()),
        _ => {
            let folder = settings.work_dir()?;
            let identity = self_signed(&folder, settings)
                .with_context(|| format!("cannot keep a certificate in {}", folder.display()))?;
            Ok(ServerCertificate::fixed(identity)?.into())
        }
    }
}

/// What proxies and the Kubernetes API server must trust, as PEM.
pub fn authority(settings: &Settings) -> Result<String> {
    let Some(path) = &settings.ca_file else {
        let own = for_port(settings, &settings.dp_server_cert_file, &settings.dp_server_key_file)?;
        return Ok(ursa_identity::certificates_pem(&own.pem())?);
    };
    let read = || anyhow::Ok(ursa_identity::certificates_pem(&fs::read(path)?)?);
    let pem = read().with_context(|| format!("cannot read the CA in {}", path.display()))?;
    ensure!(!pem.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(pem)
}

/// It is kept, so that proxies that trust it can come back after a restart. The key and the certificate share a
/// file, so that processes that start together agree on one pair; `server.crt` is a copy to hand to clients.
fn self_signed(folder: &Path, settings: &Settings) -> Result<Identity> {
    const END: &str = "-----END CERTIFICATE-----\n";
    let (both, public) = (folder.join("server.pem"), folder.join("server.crt"));
    if !both.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(ursa_identity::self_signed_server(&own_names(settings), Timestamp::now())?.bundle().as_bytes())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&both) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => return Err(failure.error.into()),
            _ => tracing::info!(file = %public.display(), "made a self-signed certificate"),
        }
    }
    let pem = fs::read_to_string(&both)?;
    let (cert, key) = pem.split_once(END).context("server.pem is damaged; delete it to get a new one")?;
    let cert = format!("{cert}{END}");
    if !fs::read_to_string(&public).is_ok_and(|copy| copy == cert) {
        fs::write(&public, &cert)?;
    }
    Ok(Identity::new(cert, key))
}

/// The names and addresses by which this machine may be dialled.
fn own_names(settings: &Settings) -> Vec<String> {
    let mut names =
        ["localhost", "127.0.0.1", "::1", &super::hostname(), &settings.xds_host].map(String::from).to_vec();
    names.extend(settings.tls_names.iter().cloned());
    names.extend(if_addrs::get_if_addrs().into_iter().flatten().map(|interface| interface.ip().to_string()));
    names.retain(|name| !name.is_empty() && name.is_ascii());
    names.sort();
    names.dedup();
    names
}
