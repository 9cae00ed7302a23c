//! A certificate and key that users bring, held to what Envoy can load.

use rcgen::{KeyPair, PublicKeyData};
use x509_parser::{
    der_parser::{ber::Tag, parse_der},
    prelude::FromDer,
    public_key::PublicKey,
    x509::SubjectPublicKeyInfo,
};

use crate::mtls::certificates;

/// Both as PEM, with nothing else in them.
#[derive(PartialEq)]
pub struct ClientCertificate {
    pub(crate) chain: String,
    pub(crate) key: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unfit {
    /// One of the two is absent, or is a placeholder.
    NotPem,
    UnusableKey,
    Mismatch,
}

impl Unfit {
    /// What is wrong with `clientKey`.
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotPem => "must be a PEM private key, beside a PEM certificate in clientCert",
            Self::UnusableKey => {
                "must be an unencrypted key: RSA of 2048 to 8192 bits, P-256, P-384, P-521, or Ed25519 as PKCS#8 v1"
            }
            Self::Mismatch => "does not belong to the first certificate in clientCert; give that certificate's key",
        }
    }
}

impl ClientCertificate {
    pub fn load(chain: &[u8], key: &[u8]) -> Result<Self, Unfit> {
        let blocks = pem::parse_many(key).unwrap_or_default();
        let block = blocks.iter().find(|block| block.tag().ends_with("PRIVATE KEY"));
        let (chain, block) = certificates(chain).zip(block).ok_or(Unfit::NotPem)?;
        let pair = KeyPair::try_from(block.contents()).map_err(|_| Unfit::UnusableKey)?;
        let (label, own) = (label(block.contents()).ok_or(Unfit::UnusableKey)?, pair.subject_public_key_info());
        let (_, own) = SubjectPublicKeyInfo::from_der(&own).map_err(|_| Unfit::UnusableKey)?;
        if is_short(&own) {
            return Err(Unfit::UnusableKey);
        }
        let leaf = pem::parse(&chain).map_err(|_| Unfit::NotPem)?;
        let (_, leaf) = x509_parser::parse_x509_certificate(leaf.contents()).map_err(|_| Unfit::NotPem)?;
        if !is_same(leaf.public_key(), &own) {
            return Err(Unfit::Mismatch);
        }
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(Self { chain, key: pem::encode_config(&pem::Pem::new(label, block.contents()), config) })
    }
}

/// Envoy reads a key as its label says, and the label that came with it may be wrong.
fn label(key: &[u8]) -> Option<&'static str> {
    let (_, key) = parse_der(key).ok()?;
    let [version, second, ..] = &key.as_sequence().ok()?[..] else { return None };
    match (version.as_u32().ok()?, second.tag()) {
        (0, Tag::Sequence) => Some("PRIVATE KEY"),
        (0, Tag::Integer) => Some("RSA PRIVATE KEY"),
        (1, Tag::OctetString) => Some("EC PRIVATE KEY"),
        _ => None,
    }
}

/// The modulus of a full 2048 bits has a leading zero, which keeps it positive.
fn is_short(key: &SubjectPublicKeyInfo<'_>) -> bool {
    matches!(key.parsed(), Ok(PublicKey::RSA(rsa)) if rsa.modulus.len() <= 256)
}

fn is_same(certified: &SubjectPublicKeyInfo<'_>, own: &SubjectPublicKeyInfo<'_>) -> bool {
    certified.algorithm == own.algorithm
        && match (&*certified.subject_public_key.data, &*own.subject_public_key.data) {
            // A compressed point gives x, and whether y is odd.
            ([form @ (2 | 3), x @ ..], [4, both @ ..]) if both.len() == 2 * x.len() => {
                both.starts_with(x) && both.last().is_some_and(|last| last % 2 == form % 2)
            }
            (certified, own) => certified == own,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_relabelled_by_what_it_is() {
        let key = KeyPair::generate().unwrap();
        let chain = rcgen::CertificateParams::default().self_signed(&key).unwrap().pem();
        let (_, pkcs8) = parse_der(key.serialized_der()).unwrap();
        let mislabelled = pem::encode(&pem::Pem::new("RSA PRIVATE KEY", key.serialized_der()));
        let loaded = ClientCertificate::load(chain.as_bytes(), format!("{chain}{mislabelled}").as_bytes());
        assert_eq!(loaded.map(|loaded| loaded.key), Ok(key.serialize_pem()));
        assert_eq!(label(pkcs8.as_sequence().unwrap()[2].as_slice().unwrap()), Some("EC PRIVATE KEY"));
    }

    #[test]
    fn a_compressed_point_is_the_same_key() {
        let info = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().subject_public_key_info();
        let (_, own) = SubjectPublicKeyInfo::from_der(&info).unwrap();
        let point = &own.subject_public_key.data;
        for (form, is_right) in [(2 + point[64] % 2, true), (3 - point[64] % 2, false)] {
            let mut compressed = own.clone();
            compressed.subject_public_key.data = [&[form], &point[1..33]].concat().into();
            assert_eq!(is_same(&compressed, &own), is_right);
        }
    }
}
