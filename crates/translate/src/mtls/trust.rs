//! A mesh's MeshTrusts, as one secret in which each authority speaks for its own trust domain alone.

use std::{collections::BTreeMap, sync::Arc};

use ursa_engine::{Query, View};
use ursa_envoy::{Encoded, Layer, pack};
use ursa_model::{MeshTrust, Str};

use super::issuer::MeshIssuer;
use crate::{
    Fault,
    envoy::{
        build,
        core::TypedExtensionConfig,
        tls::{
            CertificateValidationContext, Secret, SpiffeCertValidatorConfig, secret,
            spiffe_cert_validator_config::TrustDomain,
        },
    },
    world::all,
};

pub(super) const SECRET: &str = "system_trust_bundle";

/// The certificates of each trust domain, as PEM.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Trusts(pub Str);

#[derive(Default, PartialEq)]
pub(super) struct Trusted {
    pub domains: BTreeMap<Str, String>,
    pub faults: Vec<Fault>,
}

impl Query for Trusts {
    type Output = Trusted;

    fn compute(&self, view: &View<'_>) -> Trusted {
        let mut trusted = Trusted::default();
        for trust in all::<MeshTrust>(view, &self.0) {
            for (index, bundle) in trust.ca_bundles.iter().enumerate() {
                // Envoy would refuse the whole secret for one bad bundle.
                match bundle.pem.as_ref().and_then(|pem| certificates(pem.value.as_bytes())) {
                    Some(pem) => trusted.domains.entry(trust.trust_domain.clone()).or_default().push_str(&pem),
                    None => {
                        let message = format!("spec.caBundles[{index}] holds no X.509 certificate, and is left out");
                        trusted.faults.push(Fault { culprit: trust.key().clone(), message });
                    }
                }
            }
        }
        trusted
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Bundle {
    pub mesh: Str,
    /// Proxies that the mesh's own CA certifies go on trusting each other, whatever the MeshTrusts list.
    pub with_mesh_ca: bool,
}

impl Query for Bundle {
    type Output = Layer;

    fn compute(&self, view: &View<'_>) -> Layer {
        let mut domains = view.get(&Trusts(self.mesh.clone())).domains.clone();
        if self.with_mesh_ca
            && let Some(pem) =
                view.get(&MeshIssuer(self.mesh.clone())).as_ref().as_ref().and_then(|ca| certificates(&ca.cert))
        {
            domains.entry(self.mesh.clone()).or_default().push_str(&pem);
        }
        let domain = |(name, pem): (Str, String)| TrustDomain {
            name: name.into(),
            trust_bundle: build::inline_bytes(pem),
            ..Default::default()
        };
        let config = SpiffeCertValidatorConfig {
            trust_domains: domains.into_iter().map(domain).collect(),
            ..Default::default()
        };
        let validator =
            TypedExtensionConfig { name: "envoy.tls.cert_validator.spiffe".into(), typed_config: Some(pack(&config)) };
        let context = CertificateValidationContext { custom_validator_config: Some(validator), ..Default::default() };
        let secret = Secret { name: SECRET.into(), r#type: Some(secret::Type::ValidationContext(context)) };
        Layer::new([Arc::new(Encoded::new(SECRET, &secret))])
    }
}

/// The well-formed certificates in some PEM, and nothing else of it.
pub(crate) fn certificates(text: &[u8]) -> Option<String> {
    let blocks = pem::parse_many(text).ok()?.into_iter();
    let valid = blocks
        .filter(|block| block.tag() == "CERTIFICATE" && x509_parser::parse_x509_certificate(block.contents()).is_ok());
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    Some(pem::encode_many_config(&valid.collect::<Vec<_>>(), config)).filter(|pem| !pem.is_empty())
}
