//! The listeners by which a Dataplane serves as its mesh's own zone ingress or egress.

use ursa_model::{
    Labels, MeshExternalService,
    common::Protocol,
    dataplane::{Listener, ListenerType},
    mesh::MeshServicesMode,
    service::section_name,
};

use super::subject::Subject;
use crate::{
    Hashed, Scope, Withheld, feature,
    plan::{ListenerPlan, Origin},
    policy::{Inbound, Local, Outbound, PortRole, ProxyPlan},
    service::Target,
    world::{addresses, all},
    zone_proxy::{Relays, passage, refusal},
};

/// What the proxy's ingress listeners pass connections to, if it has any.
pub(super) fn relays(subject: &Subject) -> Option<Relays> {
    listeners(subject)
        .any(|listener| listener.r#type == ListenerType::ZoneIngress)
        .then(|| Relays::Mesh(scope(subject)))
}

pub(super) fn add(cx: &Local<'_>, subject: &Subject, plan: &mut ProxyPlan) {
    for listener in listeners(subject) {
        let (role, origin, kind) = match listener.r#type {
            ListenerType::ZoneIngress => (PortRole::ZoneIngress, Origin::Ingress, "zoneingress"),
            ListenerType::ZoneEgress if cx.scope.has_identity() => (PortRole::ZoneEgress, Origin::Egress, "zoneegress"),
            _ => continue,
        };
        let name = format!("self_{kind}_dp_{}", section_name(Some(&listener.name), listener.port));
        let address = addresses(cx.view, &listener.address).into_iter().next().unwrap_or_else(|| cx.ip.clone());
        let mut one = ListenerPlan::inbound(&name, origin, &address, listener.port, cx.node.has(feature::REUSE_PORT));
        one.listener.stat_prefix = name;
        one.inspect_tls();
        match role {
            PortRole::ZoneEgress => add_external_services(cx, &scope(subject), &mut one, &mut plan.withheld),
            _ => one.chains = cx.view.get(&Relays::Mesh(scope(subject))).chains(),
        }

        let no_tags = Labels::default();
        let selectors = subject.selectors_of_port(&listener.name, listener.port, &no_tags);
        let cx = Inbound::new(cx, selectors, role, Protocol::Tcp, &no_tags);
        cx.policies().for_each(|policy| (policy.inbound)(&cx, &mut one));
        one.chains.extend(one.chains.is_empty().then(refusal));
        plan.listeners.push(one);
    }
}

pub(super) fn listeners(subject: &Subject) -> impl Iterator<Item = &Listener> {
    subject.dataplane.networking.listeners.iter().filter(|_| subject.scope.mesh.services == MeshServicesMode::Exclusive)
}

/// Its clusters go by KRIs, unless the proxy's outbounds have taken those names.
fn scope(subject: &Subject) -> Hashed<Scope> {
    let calls = subject.redirect.is_some() || !subject.dataplane.networking.outbound.is_empty();
    Hashed::new(Scope { unified_names: !(calls && subject.scope.unified_names), ..(*subject.scope).clone() })
}

fn add_external_services(
    local: &Local<'_>,
    scope: &Hashed<Scope>,
    listener: &mut ListenerPlan,
    withheld: &mut Vec<Withheld>,
) {
    for service in all::<MeshExternalService>(local.view, &scope.mesh.name) {
        let Some(cx) = Outbound::new(local.view, scope, &Target::port(service.resource().kri())) else { continue };
        let Target::Port(kri) = &cx.destination.target else { continue };
        let name = cx.destination.cluster(scope.unified_names);
        let taken = listener.chains.iter().any(|chain| chain.server_name() == Some(&kri.sni()));
        let Some((mut chain, mut cluster, unfit)) = passage(&cx, local.node, &service, &name).filter(|_| !taken) else {
            continue;
        };
        chain.tls = scope.mtls.as_ref().map(|mtls| mtls.open_server());
        cx.policies().for_each(|policy| (policy.outbound_cluster)(&cx, &mut cluster));
        listener.chains.push(chain.for_server_name(&kri.sni()));
        listener.clusters.push(cluster);
        withheld.extend(unfit);
    }
}
