//! A mesh's certificate authorities: the builtin ones are generated, and all are checked before they are relied on.

use std::{borrow::Cow, io::Read};

use ursa_identity::{Authority, CA_LIFETIME, DEFAULT_RSA_BITS, generate_mesh_ca, is_authority, secret_names};
use ursa_model::{Check, Key, Mesh, Resource, Secret, Timestamp, common::DataSource, mesh::CaBackend};

use super::{
    Error,
    plan::{Future, Keys},
};

fn builtin_secrets(mesh: &str, backend: &CaBackend) -> [String; 2] {
    [secret_names::builtin_ca_cert(mesh, &backend.name), secret_names::builtin_ca_key(mesh, &backend.name)]
}

pub(super) fn uses(mesh: &str, backend: &CaBackend, secret: &str) -> bool {
    match backend.provided() {
        Some(ca) => [ca.cert, ca.key].iter().flatten().any(|source| source.secret.as_deref() == Some(secret)),
        None => builtin_secrets(mesh, backend).iter().any(|name| name == secret),
    }
}

pub(super) fn check(name: &str, mesh: &Mesh, stored: Option<&Mesh>, future: &Future<'_>, check: &mut Check<'_>) {
    if let (Some(old), Some(new)) = (stored.and_then(Mesh::enabled_ca), mesh.enabled_ca()) {
        let reason = "cannot change while mTLS is on, as proxies would stop trusting each other; turn mTLS off first";
        check.field("mtls.enabledBackend").require(old.name == new.name, reason);
        check.field("mtls.backends[0].type").require(old.name != new.name || old.r#type == new.r#type, reason);
    }
    if mesh.mtls.as_ref().is_some_and(|mtls| mtls.skip_validation) {
        return;
    }
    check.field("mtls").each("backends", mesh.ca_backends(), |backend, check| {
        if let Some(ca) = backend.provided() {
            let mut read = |field, source: Option<DataSource>| {
                let content = load(name, &source?, future).map(Cow::into_owned);
                content.map_err(|reason| check.field(field).error(reason)).ok()
            };
            if let (Some(cert), Some(key)) = (read("conf.cert", ca.cert), read("conf.key", ca.key)) {
                check_pair(&cert, &key, &mut check.field("conf"));
            }
        } else if backend.builtin().is_some() {
            let [cert, key] = builtin_secrets(name, backend);
            match (future.secret(name, &cert), future.secret(name, &key)) {
                (None, None) => {}
                (Some(cert), Some(key)) => check_pair(cert, key, check),
                _ => check.error(format!("needs both of the Secrets {cert} and {key}, or neither")),
            }
        }
    });
}

pub(super) fn load<'a>(mesh: &str, source: &'a DataSource, future: &'a Future<'_>) -> Result<Cow<'a, [u8]>, String> {
    if let Some(secret) = &source.secret {
        return future
            .secret(mesh, secret)
            .map(Cow::from)
            .ok_or(format!("there is no Secret named {secret:?} in this mesh"));
    }
    let Some(path) = source.file.as_deref() else { return Ok(source.inline_bytes().unwrap_or_default().into()) };
    // Opening anything but a plain file could block for ever.
    let mut content = Vec::new();
    let read = std::path::Path::new(path).is_file()
        && std::fs::File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut content)).is_ok();
    if read { Ok(content.into()) } else { Err(format!("the control plane cannot read the file {path:?}")) }
}

fn check_pair(cert: &[u8], key: &[u8], check: &mut Check<'_>) {
    match Authority::load(cert, key).and_then(|_| is_authority(cert)) {
        Ok(is_ca) => check.require(is_ca, "has a certificate that is not a CA's; it needs basic constraint CA:TRUE"),
        Err(error) => check.error(format!("has an unusable certificate or key: {error}")),
    }
}

/// A new authority for each builtin backend that has none.
pub(super) fn missing_secrets(
    name: &str,
    mesh: &Mesh,
    future: &Future<'_>,
    keys: &mut Keys,
) -> Result<Vec<Resource>, Error> {
    let mut secrets = Vec::new();
    for backend in mesh.ca_backends() {
        let Some(settings) = backend.builtin().map(|ca| ca.ca_cert) else { continue };
        let [cert, key] = builtin_secrets(name, backend);
        if future.secret(name, &cert).is_some() || future.secret(name, &key).is_some() {
            continue;
        }
        secrets.extend(keys.get_or_make(Key::of::<Secret>(name, &cert), || {
            let lifetime = settings.lifetime().map_or(CA_LIFETIME, |lifetime| lifetime.to_std());
            let ca = generate_mesh_ca(name, settings.rsa_bits.unwrap_or(DEFAULT_RSA_BITS), Timestamp::now(), lifetime)?;
            Ok(vec![
                Resource::new(name, cert, Secret::new(ca.cert_pem)),
                Resource::new(name, key, Secret::new(ca.key_pem)),
            ])
        })?);
    }
    Ok(secrets)
}
