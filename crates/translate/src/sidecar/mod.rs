//! A Dataplane's configuration: its own resources, and the outbound ones that it shares.

mod doors;
mod dynamic_config;
mod inbound;
mod names;
mod outbound;
pub(crate) mod pages;
mod probes;
mod reach;
mod subject;
mod transparent;
mod zone_listeners;

use std::sync::Arc;

pub(crate) use doors::{Door, Doors};
pub(crate) use names::hostnames_of;
pub(crate) use outbound::{Outbounds, cluster_plan, listener_plan};
pub(crate) use reach::{Port, Reach};
pub(crate) use subject::{Describe, Subject};
use ursa_engine::{Query, View};

use crate::{
    Proxy, Translation, admin, feature,
    mtls::CertificateRequest,
    output::{Layers, Resources},
    policy::{Context, Local, ProxyPlan},
    service::Assignments,
};

pub(crate) fn translate(view: &View<'_>, proxy: &Proxy) -> Option<Translation> {
    let subject = view.get(&Describe(proxy.clone()));
    let subject = subject.as_ref().as_ref()?;
    let own = view.get(&Own(proxy.clone()));
    let OwnParts { layers: own, certificates, .. } = own.as_ref().as_ref()?;
    let shared = outbounds_of(view, subject);

    let mut translation = Translation { certificates: certificates.clone(), ..Translation::default() };
    let Translation { config, faults, .. } = &mut translation;
    config.caller = subject.caller.clone();
    own.add_to(config, faults);
    shared.layers.add_to(config, faults);
    config.endpoints.push(view.get(&Assignments { clusters: shared.clusters.clone(), caller: subject.place.clone() }));
    if let Some(relays) = zone_listeners::relays(subject) {
        view.get(&relays).add_to(view, &mut translation);
    }
    translation.faults.extend(subject.identified.as_ref().and_then(|identified| identified.fault(&proxy.key)));
    if let Some(mtls) = &subject.scope.mtls {
        mtls.add_trust(view, &mut translation);
    }
    Some(translation)
}

pub(crate) fn outbounds_of(view: &View<'_>, subject: &Subject) -> Arc<outbound::Shared> {
    let ports = reach::without_inbounds(&view.get(&subject.reach), &subject.ip, &subject.dataplane);
    view.get(&Outbounds { scope: subject.scope.clone(), ports })
}

/// What no other proxy shares.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Own(Proxy);

#[derive(PartialEq)]
struct OwnParts {
    layers: Layers,
    certificates: Vec<CertificateRequest>,
    /// Those that Envoy does not carry.
    pages: Vec<(&'static str, String)>,
}

impl Query for Own {
    type Output = Option<OwnParts>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let subject = view.get(&Describe(self.0.clone()));
        let subject = subject.as_ref().as_ref()?;
        let (dataplane, node, inline_routes) = (&subject.dataplane, &*self.0.node, subject.scope.inline_routes);
        let cx = Local { context: Context::new(view, &subject.scope), dataplane, node, ip: &subject.ip };

        let mut plan = ProxyPlan::default();
        inbound::add(&cx, subject, &mut plan);
        if let Some(redirect) = subject.redirect {
            transparent::add(&cx, redirect, &mut plan);
        }
        zone_listeners::add(&cx, subject, &mut plan);
        probes::add(&cx, subject.redirect.is_some(), &mut plan);
        plan.clusters.extend(cx.scope.mtls.as_ref().and_then(|mtls| mtls.agent(node)));
        let networking = &dataplane.networking;
        let admin =
            admin::add(view, node, &subject.ip, &[&networking.address, &networking.advertised_address], &mut plan);
        cx.policies().for_each(|policy| (policy.proxy)(&cx, &mut plan));

        if !node.has(feature::LAUNCHER_STREAM) {
            let records = names::Records::of(view, subject, node);
            plan.pages.extend(records.map(|records| (names::PATH, (*view.get(&records)).clone())));
            dynamic_config::add(&cx, &mut plan);
        }
        let pages = std::mem::take(&mut plan.pages);

        let mut resources = Resources::default();
        resources.add_plan(Some(&cx), plan, inline_routes);
        let id = subject.identified.as_ref().and_then(|identified| identified.id.as_ref().ok());
        let workload =
            cx.scope.mtls.as_ref().and_then(|mtls| mtls.request(view, dataplane.tag_sets().cloned().collect(), id));
        Some(OwnParts {
            layers: resources.into_layers(),
            certificates: workload.into_iter().chain(admin).collect(),
            pages,
        })
    }
}
