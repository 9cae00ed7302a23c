//! Self-signed certificates. Making an RSA key takes around 100 ms, so keep those off async threads.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose};

use crate::{
    Certified, Error, San,
    authority::params,
    keys::{generate_rsa, pkcs1_pem},
};

pub const CA_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
pub const DEFAULT_RSA_BITS: u32 = 2048;
/// The DNS name by which a proxy's admin listener knows the control plane.
pub const ADMIN_CLIENT_NAME: &str = "kuma-cp";

/// The root of a mesh's builtin backend.
pub fn generate_mesh_ca(mesh: &str, rsa_bits: u32, now: Timestamp, lifetime: Duration) -> Result<Certified, Error> {
    rsa_root(mesh, &[San::Uri(format!("spiffe://{mesh}"))], rsa_bits, now, lifetime)
}

#[derive(Clone, Copy, Debug)]
pub enum RootKey {
    /// Of this many bits.
    Rsa(u32),
    P256,
}

/// A root to follow a mesh's present one. Its name differs, so that no verifier takes one for the other.
pub fn generate_next_mesh_ca(mesh: &str, key: RootKey, now: Timestamp, lifetime: Duration) -> Result<Certified, Error> {
    let name = format!("{mesh} {:08x}", uuid::Uuid::new_v4().as_fields().0);
    let names = [San::Uri(format!("spiffe://{mesh}"))];
    if let RootKey::Rsa(bits) = key {
        return rsa_root(&name, &names, bits, now, lifetime);
    }
    let (mut params, not_after) = params(&names, now, lifetime)?;
    make_root(&mut params, &name);
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    Ok(Certified { cert_pem: params.self_signed(&key)?.pem(), key_pem: key.serialize_pem(), not_after })
}

/// The root that secures proxies' admin listeners. It is stored as [`Certified::bundle`].
pub fn generate_admin_ca(now: Timestamp) -> Result<Certified, Error> {
    rsa_root("Envoy Admin CA", &[], DEFAULT_RSA_BITS, now, CA_LIFETIME)
}

/// A server certificate that is its own CA, so that clients can be told to trust it.
pub fn self_signed_server(hosts: &[impl AsRef<str>], now: Timestamp) -> Result<Certified, Error> {
    let names: Vec<_> = hosts.iter().map(|host| San::host(host.as_ref())).collect();
    let (mut params, not_after) = params(&names, now, CA_LIFETIME)?;
    make_root(&mut params, "Control plane");
    params.key_usages.push(KeyUsagePurpose::DigitalSignature);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    Ok(Certified { cert_pem: params.self_signed(&key)?.pem(), key_pem: key.serialize_pem(), not_after })
}

/// RSA in PKCS#1, because Kuma zones sign with these keys too.
fn rsa_root(name: &str, names: &[San], bits: u32, now: Timestamp, lifetime: Duration) -> Result<Certified, Error> {
    let (mut params, not_after) = params(names, now, lifetime)?;
    make_root(&mut params, name);
    let key = generate_rsa(bits)?;
    Ok(Certified { cert_pem: params.self_signed(&key)?.pem(), key_pem: pkcs1_pem(&key)?, not_after })
}

fn make_root(params: &mut CertificateParams, common_name: &str) {
    params.distinguished_name.push(DnType::OrganizationName, "Ursa");
    params.distinguished_name.push(DnType::OrganizationalUnitName, "Mesh");
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
}
