//! Refuses a MeshExternalService whose client certificate and key are both known, and of no use to Envoy.
//!
//! Their Secrets are not held to this, as they may be replaced one after the other.

use ursa_model::{Check, MeshExternalService, common::DataSource, external_service::VerificationMode};
use ursa_translate::{ClientCertificate, Unfit};

use super::{authority, plan::Future};

pub(super) fn check(mesh: &str, service: &MeshExternalService, future: &Future<'_>, check: &mut Check<'_>) {
    let given = service.tls.as_ref().filter(|tls| tls.enabled).and_then(|tls| tls.verification.as_ref());
    let Some(given) = given.filter(|given| given.mode != VerificationMode::SkipAll) else { return };
    let read = |source: &Option<DataSource>| {
        let source = source.as_ref().filter(|source| source.file.is_none())?;
        Some(authority::load(mesh, source, future).ok()?.into_owned())
    };
    let Some((chain, key)) = read(&given.client_cert).zip(read(&given.client_key)) else { return };
    // Kuma accepts placeholders, so they get only a warning.
    if let Some(unfit) = ClientCertificate::load(&chain, &key).err().filter(|unfit| *unfit != Unfit::NotPem) {
        check.field("spec.tls.verification.clientKey").error(unfit.reason());
    }
}
