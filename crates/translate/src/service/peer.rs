//! Whom a client expects at the far end of a cluster, and by which server name it asks for them.

use std::collections::BTreeSet;

use ursa_engine::{Query, View};
use ursa_model::{
    Kri, MeshService, ServiceInsight, Str, TargetKind, label,
    service::{IdentityType, TlsStatus},
};

use super::{
    Service, Target,
    gates::{MeshEgresses, zone_addresses},
};
use crate::{Hashed, MeshSettings, mtls::service_id, plan::ClusterPlan, policy::Outbound, world::object};

/// The service as which a ZoneEgress ends mesh TLS.
pub(crate) const EGRESS_SERVICE: &str = "zone-egress";

/// Gives a cluster its mesh TLS, unless it must be plain text.
pub(crate) fn secure(cx: &Outbound<'_>, plan: &mut ClusterPlan) {
    let (Some(mtls), mesh) = (&cx.scope.mtls, &cx.scope.mesh) else { return };
    let target = cx.destination.target.whole_service();
    let peers = cx.view.get(&Peers { mesh: mesh.clone(), target, permissive: cx.scope.permissive() });
    let Some(peers) = peers.as_deref() else { return };
    let older = cx.destination.sni(&mesh.name);
    let Target::Port(kri) = &cx.destination.target else {
        plan.tls = Some(mtls.client(&older, peers));
        return;
    };
    let forms = cx.view.get(&NameForms { service: kri.with_section(""), by_kri: mtls.has_identity() });
    let name = |by_kri: bool| if by_kri { kri.sni() } else { older.clone() };
    plan.tls = Some(mtls.client(&name(forms.0), peers));
    plan.sni_by_zone = forms.1.iter().map(|zone| (zone.clone(), name(!forms.0))).collect();
}

/// Mesh-scoped zone proxies know a service by its KRI, and ZoneIngress and ZoneEgress by a hash.
#[derive(Clone, PartialEq, Eq, Hash)]
struct NameForms {
    service: Kri,
    /// What the caller says where no zone proxy is involved.
    by_kri: bool,
}

impl Query for NameForms {
    /// Whether the name is the KRI's, and the zones that need the other form.
    type Output = (bool, BTreeSet<Str>);

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let mesh = &self.service.mesh;
        let Some(service) = Service::find(view, &self.service) else { return Default::default() };
        if service.kind == TargetKind::MeshExternalService {
            return (view.get(&MeshEgresses(mesh.clone())).is_some(), BTreeSet::new());
        }
        let remote = service.parts(view).into_iter().filter(|part| !part.is_local());
        let zones = remote.map(|part| part.resource.labels.value(label::ZONE));
        let others: BTreeSet<Str> =
            zones.filter(|zone| zone_addresses(view, mesh, zone).is_empty() == self.by_kri).collect();
        match service.kind {
            TargetKind::MeshService => (self.by_kri == others.is_empty(), BTreeSet::new()),
            _ => (self.by_kri, others),
        }
    }
}

/// The identities that a destination's servers may have. `None` while a permissive mesh has servers without one,
/// which could not answer TLS.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Peers {
    mesh: Hashed<MeshSettings>,
    target: Target,
    permissive: bool,
}

impl Query for Peers {
    type Output = Option<Vec<Str>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let mesh = &self.mesh;
        let Target::Port(kri) = &self.target else {
            let service = self.target.service_tag()?;
            return (!self.permissive || all_certified(view, mesh, service))
                .then(|| vec![service_id(&mesh.name, service)]);
        };
        let service = Service::find(view, kri)?;
        if service.kind == TargetKind::MeshExternalService {
            return Some(match &*view.get(&MeshEgresses(mesh.name.clone())) {
                Some(own) => own.identities.iter().cloned().collect(),
                None => vec![service_id(&mesh.name, EGRESS_SERVICE)],
            });
        }
        let ready =
            service.resource.status::<MeshService>().is_some_and(|status| status.tls.status == Some(TlsStatus::Ready));
        if self.permissive && service.kind == TargetKind::MeshService && service.is_local() && !ready {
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
