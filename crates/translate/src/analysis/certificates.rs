//! The certificates that a mesh depends on, and that nothing renews.

use ursa_engine::View;
use ursa_model::{
    Blob, Dataplane, DataplaneInsight, Mesh, MeshExternalService, MeshIdentity, MeshTrust, Resource, Str, Timestamp,
    insight::is_online,
};

use super::Survey;
use crate::{
    mtls::{IdentityIssuer, MeshIssuer},
    world::{all, object, read_source},
};

/// A proxy's certificate is renewed when a fifth of its lifetime is left.
const OVERDUE_AT_ONE_IN: i32 = 10;

pub(super) fn check(view: &View<'_>, mesh: &Str, survey: &Survey, mut report: impl FnMut(&Resource, String)) {
    let mut check = |resource: &Resource, what: &str, pem: Option<Blob>| {
        if let Some(end) = pem.and_then(|pem| first_expiry(&pem)).filter(|end| *end < survey.horizon) {
            report(resource, format!("{what} {}", expiry(survey, end)));
        }
    };
    if let (Some(resource), Some(issuer)) = (object::<Mesh>(view, "", mesh), &*view.get(&MeshIssuer(mesh.clone()))) {
        check(
            resource.resource(),
            &format!("a certificate of its mTLS backend {}", issuer.name),
            Some(issuer.cert.clone()),
        );
    }
    for identity in all::<MeshIdentity>(view, mesh) {
        let issuer = view.get(&IdentityIssuer(identity.key().clone()));
        check(identity.resource(), "its authority's certificate", issuer.as_ref().as_ref().map(|it| it.cert.clone()));
    }
    for trust in all::<MeshTrust>(view, mesh) {
        for (index, bundle) in trust.ca_bundles.iter().enumerate() {
            let pem = bundle.pem.as_ref().map(|pem| Blob::new(pem.value.as_bytes()));
            check(trust.resource(), &format!("a certificate in spec.caBundles[{index}]"), pem);
        }
    }
    for service in all::<MeshExternalService>(view, mesh) {
        let Some(given) = service.tls.as_ref().filter(|tls| tls.enabled).and_then(|tls| tls.verification.as_ref())
        else {
            continue;
        };
        for (field, source) in [("caCert", &given.ca_cert), ("clientCert", &given.client_cert)] {
            let pem = source.as_ref().and_then(|source| read_source(view, mesh, source));
            check(service.resource(), &format!("a certificate in spec.tls.verification.{field}"), pem);
        }
    }

    for insight in all::<DataplaneInsight>(view, mesh).iter().filter(|insight| is_online(&insight.subscriptions)) {
        let times =
            insight.mtls.as_ref().and_then(|it| it.last_certificate_regeneration.zip(it.certificate_expiration_time));
        let Some(((issued, end), dataplane)) = times.zip(object::<Dataplane>(view, mesh, &insight.key().name)) else {
            continue;
        };
        if end.duration_since(survey.now) < end.duration_since(issued) / OVERDUE_AT_ONE_IN {
            report(dataplane.resource(), format!("its certificate has not been renewed, and {}", expiry(survey, end)));
        }
    }
}

fn first_expiry(text: &[u8]) -> Option<Timestamp> {
    let end = |block: &pem::Pem| {
        let (_, certificate) = x509_parser::parse_x509_certificate(block.contents()).ok()?;
        Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()
    };
    pem::parse_many(text).ok()?.iter().filter_map(end).min()
}

fn expiry(survey: &Survey, end: Timestamp) -> String {
    format!("{} at {end:.0}", if end <= survey.now { "expired" } else { "expires" })
}
