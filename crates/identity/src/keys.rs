//! The RSA keys that sign tokens.

use jsonwebtoken::{DecodingKey, EncodingKey};
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{KeyPair, RsaKeySize};
use rustls::pki_types::{PrivateKeyDer, PrivatePkcs1KeyDer, pem::PemObject};
use x509_parser::{der_parser::parse_der, prelude::FromDer, public_key::RSAPublicKey, x509::SubjectPublicKeyInfo};

use crate::{DEFAULT_RSA_BITS, Error};

pub struct SigningKey {
    pub(crate) key: EncodingKey,
    public_pkcs1: Vec<u8>,
}

impl SigningKey {
    /// A new key as PKCS#1 PEM. Takes around 100 ms.
    pub fn generate_pem() -> Result<String, Error> {
        pkcs1_pem(&generate_rsa(DEFAULT_RSA_BITS)?)
    }

    /// Reads PEM, or the bare PKCS#1 that older installations stored.
    pub fn load(secret: &[u8]) -> Result<Self, Error> {
        let der = PrivateKeyDer::from_pem_slice(secret).unwrap_or_else(|_| PrivatePkcs1KeyDer::from(secret).into());
        let pair = KeyPair::try_from(&der).map_err(|_| Error::BadRsaKey)?;
        if pair.algorithm() != &rcgen::PKCS_RSA_SHA256 {
            return Err(Error::BadRsaKey);
        }
        let key = match &der {
            PrivateKeyDer::Pkcs1(pkcs1) => EncodingKey::from_rsa_der(pkcs1.secret_pkcs1_der()),
            pkcs8 => EncodingKey::from_rsa_der(&unwrap_pkcs8(pkcs8.secret_der())?),
        };
        Ok(Self { key, public_pkcs1: pair.public_key_raw().to_vec() })
    }

    /// The public half as PKCS#1 PEM, which is what zones are given.
    pub fn public_pem(&self) -> String {
        to_pem("RSA PUBLIC KEY", &self.public_pkcs1)
    }
}

pub struct VerifyingKey(pub(crate) DecodingKey);

impl VerifyingKey {
    /// Reads a public key, or takes the public half of a signing key.
    pub fn load(secret: &[u8]) -> Result<Self, Error> {
        let pkcs1 = match pem::parse(secret) {
            Ok(pem) if pem.tag() == "RSA PUBLIC KEY" => pem.into_contents(),
            Ok(pem) if pem.tag() == "PUBLIC KEY" => {
                let (_, info) = SubjectPublicKeyInfo::from_der(pem.contents()).map_err(|_| Error::BadRsaKey)?;
                info.subject_public_key.data.to_vec()
            }
            _ => SigningKey::load(secret).map_or_else(|_| secret.to_vec(), |key| key.public_pkcs1),
        };
        // A private key would also parse as a public one, with its version, 0, for a modulus.
        match RSAPublicKey::from_der(&pkcs1) {
            Ok((_, key)) if key.modulus.len() >= 256 => Ok(Self(DecodingKey::from_rsa_der(&pkcs1))),
            _ => Err(Error::BadRsaKey),
        }
    }
}

pub(crate) fn generate_rsa(bits: u32) -> Result<KeyPair, Error> {
    let size = match bits {
        2048 => RsaKeySize::_2048,
        3072 => RsaKeySize::_3072,
        4096 => RsaKeySize::_4096,
        other => return Err(Error::RsaBits(other)),
    };
    Ok(KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size)?)
}

pub(crate) fn pkcs1_pem(key: &KeyPair) -> Result<String, Error> {
    Ok(to_pem("RSA PRIVATE KEY", &unwrap_pkcs8(key.serialized_der())?))
}

pub(crate) fn to_pem(tag: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(tag, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// PKCS#8 is a sequence of version, algorithm and the key in its algorithm's own format.
fn unwrap_pkcs8(der: &[u8]) -> Result<Vec<u8>, Error> {
    let inner = || Some(parse_der(der).ok()?.1.as_sequence().ok()?.get(2)?.as_slice().ok()?.to_vec());
    inner().ok_or(Error::BadRsaKey)
}
