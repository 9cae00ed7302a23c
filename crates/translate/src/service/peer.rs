//! Whom a client expects at the far end of a cluster.

use std::collections::BTreeSet;

use ursa_engine::{Query, View};
use ursa_model::{
    MeshService, ServiceInsight, Str, TargetKind,
    service::{IdentityType, TlsStatus},
};

use super::{Service, Target};
use crate::{Hashed, MeshSettings, envoy::tls::UpstreamTlsContext, mtls::service_id, policy::Outbound, world::object};

/// The service as which a ZoneEgress ends mesh TLS.
pub(crate) const EGRESS_SERVICE: &str = "zone-egress";

/// `None` for plain text.
pub(crate) fn client_tls(cx: &Outbound<'_>) -> Option<UpstreamTlsContext> {
    let (mtls, mesh) = (cx.scope.mtls.as_ref()?, &cx.scope.mesh);
    let peers = cx.view.get(&Peers { mesh: mesh.clone(), target: cx.destination.target.whole_service() });
    Some(mtls.client(&cx.destination.sni(&mesh.name), peers.as_deref()?))
}

/// The identities that a destination's servers may have. `None` while a permissive mesh has servers without one,
/// which could not answer TLS.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Peers {
    mesh: Hashed<MeshSettings>,
    target: Target,
}

impl Query for Peers {
    type Output = Option<Vec<Str>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let mesh = &self.mesh;
        let Target::Port(kri) = &self.target else {
            let service = self.target.service_tag()?;
            return (!mesh.permissive || all_certified(view, mesh, service))
                .then(|| vec![service_id(&mesh.name, service)]);
        };
        let service = Service::find(view, kri)?;
        if service.kind == TargetKind::MeshExternalService {
            return Some(vec![service_id(&mesh.name, EGRESS_SERVICE)]);
        }
        let ready =
            service.resource.status::<MeshService>().is_some_and(|status| status.tls.status == Some(TlsStatus::Ready));
        if mesh.permissive && service.kind == TargetKind::MeshService && service.is_local() && !ready {
            return None;
        }
        let parts = service.parts(view);
        let identities =
            parts.iter().filter_map(|part| part.resource.spec::<MeshService>()?.identities.as_ref()).flatten();
        let peers = identities.map(|identity| match identity.r#type {
            IdentityType::ServiceTag => service_id(&mesh.name, &identity.value),
            IdentityType::SpiffeId => identity.value.clone(),
        });
        Some(Vec::from_iter(peers.collect::<BTreeSet<_>>()))
    }
}

fn all_certified(view: &View<'_>, mesh: &MeshSettings, service: &Str) -> bool {
    let insight = object::<ServiceInsight>(view, &mesh.name, &ServiceInsight::name_for(&mesh.name));
    insight.as_ref().and_then(|insight| insight.services.get(service)).is_some_and(|summary| {
        let issued = mesh.ca.as_ref().and_then(|ca| summary.issued_backends.get(ca)).copied().unwrap_or(0);
        issued >= summary.dataplanes.online.saturating_add(summary.dataplanes.offline)
    })
}
