use super::*;
use crate::{Check, common::REDACTED, template::Template};

pub(super) fn identity(identity: &MeshIdentity, check: &mut Check<'_>) {
    check.optional("spiffeID", identity.spiffe_id.as_ref(), |id, check| {
        for (name, template) in [("trustDomain", &id.trust_domain), ("path", &id.path)] {
            if let Some(Err(error)) = template.as_deref().map(Template::parse) {
                check.field(name).error(error.to_string());
            }
        }
    });
    check.optional("provider", identity.provider.as_ref(), |provider, check| {
        let Provider { r#type, bundled, spire, extension } = provider;
        check.variants(
            &r#type.as_str().to_lowercase(),
            &[("bundled", bundled.is_some()), ("spire", spire.is_some()), ("extension", extension.is_some())],
        );
        check.optional("bundled", bundled.as_ref().filter(|_| *r#type == ProviderType::Bundled), self::bundled);
        check.field("spire.agent.timeout").not_negative(spire.as_ref().and_then(|spire| spire.agent.as_ref()?.timeout));
        check.optional("extension.name", extension.as_ref(), |extension, check| check.filled(&extension.name));
    });
}

fn bundled(bundled: &Bundled, check: &mut Check<'_>) {
    if bundled.autogenerate.as_ref().is_some_and(|generate| generate.enabled == Some(true)) {
        check.field("ca").require(bundled.ca.is_none(), "cannot be given together with autogenerate");
    } else {
        check.required("ca", bundled.ca.as_ref(), |ca, check| {
            check.required("certificate", ca.certificate.as_ref(), source);
            check.required("privateKey", ca.private_key.as_ref(), source);
        });
    }
    let expiry = bundled.certificate_parameters.as_ref().and_then(|parameters| parameters.expiry);
    check.field("certificateParameters.expiry").not_negative(expiry);
}

fn source(source: &SecureDataSource, check: &mut Check<'_>) {
    match source.r#type {
        SecureDataSourceType::Secret => {
            check.required("secretRef", source.secret_ref.as_ref(), |secret, check| {
                check.field("name").filled(&secret.name)
            });
        }
        SecureDataSourceType::EnvVar => {
            check.required("envVar", source.env_var.as_ref(), |variable, check| {
                check.field("name").filled(&variable.name)
            });
        }
        SecureDataSourceType::File => check.required("file", source.file.as_ref(), |file, check| {
            let direct = file.path.starts_with('/') && !file.path.contains("..");
            check.field("path").require(direct, "must be an absolute path without ..");
        }),
        SecureDataSourceType::InsecureInline => {
            check.required("insecureInline", source.insecure_inline.as_ref(), |inline, check| {
                check.field("value").filled(&inline.value);
                check.field("value").require(inline.value != REDACTED, crate::common::STILL_REDACTED);
            })
        }
    }
}

pub(super) fn trust(trust: &MeshTrust, check: &mut Check<'_>) {
    if trust.origin.is_some() {
        check.field("origin").warn("is deprecated; the control plane reports status.origin");
    }
    check.field("trustDomain").filled(&trust.trust_domain);
    check.each("caBundles", &trust.ca_bundles, |bundle, check| {
        check.required("pem", bundle.pem.as_ref(), |pem, check| {
            check.field("value").require(is_public_pem(&pem.value), "must be PEM certificates, with no private key");
        });
    });
}

fn is_public_pem(text: &str) -> bool {
    let body = || Some(text.split_once("-----BEGIN ")?.1.split_once("-----")?.1.split_once("-----END ")?.0);
    !text.contains("PRIVATE KEY")
        && body().is_some_and(|body| crate::Blob::from_base64(&body.replace(' ', "")).is_some())
}
