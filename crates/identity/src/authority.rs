//! Loading a CA and issuing leaf certificates from it.

use std::{fmt, net::IpAddr, time::Duration};

use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rcgen::{
    CertificateParams, DistinguishedName, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose, SanType,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use time::OffsetDateTime;
use x509_parser::{certificate::X509Certificate, extensions::GeneralName};

use crate::{Error, keys::to_pem};

/// Certificates are backdated by this much, for peers whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);
const UNSAFE_IN_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'`');

/// A subject alternative name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum San {
    Uri(String),
    Dns(String),
    Ip(IpAddr),
}

impl San {
    /// An IP address if `host` is one, else a DNS name.
    pub fn host(host: &str) -> Self {
        host.parse().map_or_else(|_| Self::Dns(host.to_owned()), Self::Ip)
    }

    pub(crate) fn to_rcgen(&self) -> Result<SanType, Error> {
        Ok(match self {
            Self::Uri(uri) => SanType::URI(utf8_percent_encode(uri, UNSAFE_IN_URI).to_string().try_into()?),
            Self::Dns(name) => SanType::DnsName(name.as_str().try_into()?),
            Self::Ip(address) => SanType::IpAddress(*address),
        })
    }
}

/// A workload's identity under `Mesh.mtls`: a SPIFFE ID for each service, then a `kuma://` URI for each tag.
pub fn workload_sans<'a>(mesh: &str, tags: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<San> {
    let tags: std::collections::BTreeSet<_> = tags.into_iter().collect();
    let services = tags.iter().filter(|(key, _)| *key == "kuma.io/service");
    let services = services.map(|(_, service)| format!("spiffe://{mesh}/{service}"));
    services.chain(tags.iter().map(|(key, value)| format!("kuma://{key}/{value}"))).map(San::Uri).collect()
}

/// A certificate, followed by any intermediates, with its private key.
#[derive(Clone, PartialEq, Eq)]
pub struct Certified {
    pub cert_pem: String,
    pub key_pem: String,
    pub not_after: Timestamp,
}

impl Certified {
    /// The certificate and then the key, as the Envoy admin CA is stored.
    pub fn bundle(&self) -> String {
        format!("{}{}", self.cert_pem, self.key_pem)
    }
}

impl fmt::Debug for Certified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certified").field("not_after", &self.not_after).finish_non_exhaustive()
    }
}

/// A CA that can sign.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    cert_pem: String,
    /// Empty for a root.
    intermediates_pem: String,
    self_signed: bool,
    /// In seconds since the epoch.
    validity: std::ops::Range<i64>,
}

impl Authority {
    /// The first certificate is the one that signs. Both arguments may be the same bundle.
    pub fn load(cert_pem: &[u8], key_pem: &[u8]) -> Result<Self, Error> {
        let chain = certificates(cert_pem)?;
        let signer = chain.first().ok_or(Error::NoCertificate)?;
        let key = PrivateKeyDer::from_pem_slice(key_pem).map_err(|_| Error::BadPrivateKey)?;
        let key = KeyPair::try_from(&key).map_err(|_| Error::BadPrivateKey)?;
        let parsed = parse(signer)?;
        if !parsed.is_ca() {
            return Err(Error::NotAnAuthority);
        }
        if parsed.public_key().subject_public_key.data != key.public_key_raw() {
            return Err(Error::KeyMismatch);
        }
        let (mut cert_pem, mut intermediates_pem) = (String::new(), String::new());
        for certificate in &chain {
            let (pem, parsed) = (to_pem("CERTIFICATE", certificate), parse(certificate)?);
            if parsed.subject() != parsed.issuer() {
                intermediates_pem.push_str(&pem);
            }
            cert_pem.push_str(&pem);
        }
        Ok(Self {
            issuer: Issuer::from_ca_cert_der(signer, key)?,
            cert_pem,
            intermediates_pem,
            self_signed: parsed.subject() == parsed.issuer(),
            validity: parsed.validity().not_before.timestamp()..parsed.validity().not_after.timestamp(),
        })
    }

    /// What peers must trust. Holds certificates only.
    pub fn cert_pem(&self) -> &str {
        &self.cert_pem
    }

    /// Whether the certificate that signs is a root.
    pub fn is_self_signed(&self) -> bool {
        self.self_signed
    }

    pub fn is_valid_at(&self, now: Timestamp) -> bool {
        self.validity.contains(&now.as_second())
    }

    /// Issues a client and server certificate for a new P-256 key.
    pub fn issue(&self, names: &[San], now: Timestamp, lifetime: Duration) -> Result<Certified, Error> {
        let (mut params, not_after) = params(names, now, lifetime)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyAgreement];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let cert_pem = params.signed_by(&key, &self.issuer)?.pem() + &self.intermediates_pem;
        Ok(Certified { cert_pem, key_pem: key.serialize_pem(), not_after })
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

/// The certificates alone, from PEM that may also hold a private key.
pub fn certificates_pem(pem: &[u8]) -> Result<String, Error> {
    Ok(certificates(pem)?.iter().map(|certificate| to_pem("CERTIFICATE", certificate)).collect())
}

/// Whether the first certificate is a CA.
pub fn is_authority(cert_pem: &[u8]) -> Result<bool, Error> {
    Ok(parse(certificates(cert_pem)?.first().ok_or(Error::NoCertificate)?)?.is_ca())
}

/// The subject alternative names of the first certificate.
pub fn subject_names(cert_pem: &[u8]) -> Result<Vec<San>, Error> {
    let chain = certificates(cert_pem)?;
    let parsed = parse(chain.first().ok_or(Error::NoCertificate)?)?;
    let extension = parsed.subject_alternative_name().map_err(|_| Error::BadCertificate)?;
    let convert = |name: &GeneralName<'_>| match *name {
        GeneralName::URI(uri) => Some(San::Uri(uri.into())),
        GeneralName::DNSName(name) => Some(San::Dns(name.into())),
        GeneralName::IPAddress(octets) => {
            let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok().map(San::Ip)
        }
        _ => None,
    };
    Ok(extension.iter().flat_map(|extension| &extension.value.general_names).filter_map(convert).collect())
}

/// What all certificates start from, and when they expire.
pub(crate) fn params(
    names: &[San],
    now: Timestamp,
    lifetime: Duration,
) -> Result<(CertificateParams, Timestamp), Error> {
    let convert = |at: Timestamp| OffsetDateTime::from_unix_timestamp(at.as_second()).map_err(|_| Error::Lifetime);
    let not_after = now.checked_add(lifetime).and_then(|at| Timestamp::from_second(at.as_second()));
    let not_after = not_after.map_err(|_| Error::Lifetime)?;
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.subject_alt_names = names.iter().map(San::to_rcgen).collect::<Result<_, _>>()?;
    params.not_before = convert(now.checked_sub(CLOCK_SKEW).map_err(|_| Error::Lifetime)?)?;
    params.not_after = convert(not_after)?;
    Ok((params, not_after))
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(|_| Error::BadCertificate)
}

fn parse(der: &[u8]) -> Result<X509Certificate<'_>, Error> {
    x509_parser::parse_x509_certificate(der).map(|(_, certificate)| certificate).map_err(|_| Error::BadCertificate)
}
