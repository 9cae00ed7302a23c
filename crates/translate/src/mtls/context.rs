//! The parts of TLS contexts.

use ursa_model::common::{TlsVersion, TlsVersions};

use crate::envoy::{
    build,
    core::ConfigSource,
    matcher::StringMatcher,
    tls::{
        CertificateValidationContext, CommonTlsContext, SdsSecretConfig, SubjectAltNameMatcher, TlsParameters,
        common_tls_context::{CombinedCertificateValidationContext, ValidationContextType},
        subject_alt_name_matcher::SanType,
        tls_parameters::TlsProtocol,
    },
};

pub fn san(of: SanType, matcher: StringMatcher) -> SubjectAltNameMatcher {
    SubjectAltNameMatcher { san_type: of.into(), matcher: Some(matcher), ..Default::default() }
}

pub fn tls_parameters(versions: &TlsVersions) -> TlsParameters {
    let [min, max] = [versions.min, versions.max].map(|version| match version {
        TlsVersion::Auto => TlsProtocol::TlsAuto,
        TlsVersion::Tls10 => TlsProtocol::TlSv10,
        TlsVersion::Tls11 => TlsProtocol::TlSv11,
        TlsVersion::Tls12 => TlsProtocol::TlSv12,
        TlsVersion::Tls13 => TlsProtocol::TlSv13,
    });
    // Envoy's clients stop at TLS 1.2 unless told otherwise.
    let max = if min == TlsProtocol::TlSv13 { min } else { max };
    TlsParameters {
        tls_minimum_protocol_version: min.into(),
        tls_maximum_protocol_version: max.into(),
        ..Default::default()
    }
}

/// A context whose secrets come from the control plane.
pub(crate) fn sds_context(identity: &str, trust: &str, peers: Vec<SubjectAltNameMatcher>) -> CommonTlsContext {
    context_from(build::ads(), identity, trust, peers)
}

pub(super) fn context_from(
    source: Option<ConfigSource>,
    identity: &str,
    trust: &str,
    peers: Vec<SubjectAltNameMatcher>,
) -> CommonTlsContext {
    let sds = |name: &str| SdsSecretConfig { name: name.into(), sds_config: source.clone() };
    let checks = CertificateValidationContext { match_typed_subject_alt_names: peers, ..Default::default() };
    let validation = CombinedCertificateValidationContext {
        default_validation_context: Some(checks),
        validation_context_sds_secret_config: Some(sds(trust)),
        ..Default::default()
    };
    CommonTlsContext {
        tls_certificate_sds_secret_configs: vec![sds(identity)],
        validation_context_type: Some(ValidationContextType::CombinedValidationContext(validation)),
        ..Default::default()
    }
}
