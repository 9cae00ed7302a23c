//! The certificates that a mesh depends on, and that nothing renews.

use ursa_engine::View;
use ursa_model::{
    Blob, Dataplane, DataplaneInsight, Kind, Mesh, MeshExternalService, MeshIdentity, MeshTrust, Resource, Secret,
    Spec, Str, Timestamp, insight::is_online,
};

use super::Survey;
use crate::{
    mtls::{IdentityIssuer, MeshIssuer},
    world::{all, object, read_source},
};

/// What [`authority_expiry`] reads.
pub fn authority_kinds() -> [Kind; 3] {
    [Mesh::kind(), MeshIdentity::kind(), Secret::kind()]
}

/// When the first of the authorities that sign a mesh's certificates expires.
pub fn authority_expiry(view: &View<'_>, mesh: &Str) -> Option<Timestamp> {
    let identities = all::<MeshIdentity>(view, mesh);
    let issuers = identities.iter().map(|identity| view.get(&IdentityIssuer(identity.key().clone())));
    let ends = issuers.filter_map(|issuer| first_expiry(&issuer.as_ref().as_ref()?.cert));
    ends.chain(view.get(&MeshIssuer(mesh.clone())).as_ref().as_ref().and_then(|it| first_expiry(&it.cert))).min()
}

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
        let end =
            insight.mtls.as_ref().filter(|it| it.is_overdue(survey.now)).and_then(|it| it.certificate_expiration_time);
        if let Some((end, dataplane)) = end.zip(object::<Dataplane>(view, mesh, &insight.key().name)) {
            report(dataplane.resource(), format!("its certificate has not been renewed, and {}", expiry(survey, end)));
        }
    }
}

/// Of the certificates in a PEM text.
pub fn first_expiry(text: &[u8]) -> Option<Timestamp> {
    let end = |block: &pem::Pem| {
        let (_, certificate) = x509_parser::parse_x509_certificate(block.contents()).ok()?;
        Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()
    };
    pem::parse_many(text).ok()?.iter().filter_map(end).min()
}

fn expiry(survey: &Survey, end: Timestamp) -> String {
    format!("{} at {end:.0}", if end <= survey.now { "expired" } else { "expires" })
}
