use std::sync::Arc;

use ursa_envoy::{Caller, Encoded, Layer, unpack};

use crate::{
    Translation,
    envoy::tls::{CertificateValidationContext, Secret, SpiffeCertValidatorConfig, secret::Type},
    mtls::Subject,
};

/// gRPC has one pool of authorities, in which each could speak for every trust domain. So of a bundle of domains it
/// gets its own alone.
pub(super) fn adapt(sidecar: &Translation) -> Layer {
    let own_domain = sidecar.certificates.iter().find_map(|request| match &request.subject {
        Subject::Workload { mesh, .. } => Some(mesh.as_str()),
        Subject::Identity(id) => id.strip_prefix("spiffe://")?.split('/').next(),
        Subject::Admin { .. } => None,
    });
    Layer::new(sidecar.config.secrets.iter().filter_map(|secret| match bundle(secret) {
        None => Some(secret.clone()),
        Some(bundle) => {
            let own = bundle.trust_domains.into_iter().find(|domain| Some(domain.name.as_str()) == own_domain)?;
            let pool = CertificateValidationContext { trusted_ca: own.trust_bundle, ..Default::default() };
            let pool = Secret { name: secret.name().to_string(), r#type: Some(Type::ValidationContext(pool)) };
            Some(Arc::new(Encoded::new(secret.name().clone(), &pool)))
        }
    }))
}

fn bundle(secret: &Encoded) -> Option<SpiffeCertValidatorConfig> {
    let Type::ValidationContext(context) = secret.decode::<Secret>(&Caller::default()).ok()?.r#type? else {
        return None;
    };
    unpack(&context.custom_validator_config?.typed_config?).ok()
}
