use super::*;
use crate::{Check, syntax};

pub(super) fn service(service: &MeshExternalService, name: &str, check: &mut Check<'_>) {
    check.service_name(name, true);
    if let Some(extension) = &service.extension {
        return check.field("extension.type").filled(&extension.r#type);
    }
    let endpoints = service.endpoints.iter().flatten();
    check.each("endpoints", endpoints, |endpoint, check| check.field("address").host(&endpoint.address));
    check.optional("tls", service.tls.as_ref(), |tls, check| {
        check.optional("version", tls.version.as_ref(), TlsVersions::validate);
        check.optional("verification", tls.verification.as_ref(), verification);
    });
}

fn verification(verification: &Verification, check: &mut Check<'_>) {
    let Verification { server_name, subject_alt_names, ca_cert, client_cert, client_key, .. } = verification;
    check.field("serverName").require(server_name.as_deref().is_none_or(syntax::is_host_name), "must be a host name");
    check.each("subjectAltNames", subject_alt_names.iter().flatten(), |name, check| {
        check.field("value").filled(&name.value)
    });
    check.field("clientKey").require(client_key.is_some() || client_cert.is_none(), "is required with clientCert");
    check.field("clientCert").require(client_cert.is_some() || client_key.is_none(), "is required with clientKey");
    for (name, source) in [("caCert", ca_cert), ("clientCert", client_cert), ("clientKey", client_key)] {
        check.optional(name, source.as_ref(), |source, check| source.validate(false, check));
    }
}
