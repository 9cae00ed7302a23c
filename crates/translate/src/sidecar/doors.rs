//! The ports on which a Dataplane takes calls, with whom each lets in.

use std::sync::Arc;

use ursa_engine::{Query, View};
use ursa_model::{Key, Labels, Str, common::Protocol, dataplane::ListenerType, preview::Named};

use super::{Describe, inbound, zone_listeners};
use crate::{
    Hashed, Node, Proxy, Purpose,
    access::Guard,
    policy::{Context, Entry, Inbound, Local, PortRole},
    service::inbound_address,
};

#[derive(Clone, PartialEq)]
pub(crate) struct Door {
    pub proxy: Str,
    /// As callers' endpoints have it.
    pub address: Str,
    pub port: u32,
    pub tags: Labels,
    pub ready: bool,
    pub guard: Hashed<Guard>,
    /// The inbound entries of every kind that apply, lowest precedence first.
    pub entries: Arc<Vec<Arc<Entry>>>,
    pub patches: Vec<Named>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Doors(pub Key);

#[derive(Default, PartialEq)]
pub(crate) struct Entrances {
    /// In the Dataplane's order. `None` for one that has no listener.
    pub inbounds: Vec<Option<Door>>,
    pub egresses: Vec<Door>,
}

impl Query for Doors {
    type Output = Entrances;

    fn compute(&self, view: &View<'_>) -> Entrances {
        // Nothing that a proxy says of itself has a bearing on whom it lets in.
        let proxy = Proxy { key: self.0.clone(), node: Hashed::new(Node::default()), purpose: Purpose::Show };
        let subject = view.get(&Describe(proxy.clone()));
        let Some(subject) = &*subject else { return Entrances::default() };
        let (dataplane, networking, no_tags) = (&subject.dataplane, &subject.dataplane.networking, Labels::default());
        let local =
            Local { context: Context::new(view, &subject.scope), dataplane, node: &proxy.node, ip: &subject.ip };
        let door = |cx: &Inbound<'_>, port, takes_plain_text, takes_mtls| Door {
            proxy: self.0.name.clone(),
            address: subject.ip.clone(),
            port,
            tags: cx.tags.clone(),
            ready: true,
            guard: Hashed::new(Guard {
                takes_plain_text,
                takes_mtls,
                permits: cx.policies().find_map(|policy| (policy.permits)(cx)),
            }),
            entries: cx.received(),
            patches: cx.patches(),
        };

        let inbounds = networking.inbound.iter().map(|each| {
            let (cx, plan) = inbound::plan(&local, subject, each)?;
            let has_chain = |secure| plan.chains.iter().any(|chain| chain.tls.is_some() == secure);
            let address = inbound_address(view, dataplane, each)?;
            Some(Door { address, ready: each.is_ready(), ..door(&cx, each.port, has_chain(false), has_chain(true)) })
        });
        let egresses = zone_listeners::listeners(subject)
            .filter(|each| each.r#type == ListenerType::ZoneEgress && subject.scope.has_identity())
            .map(|each| {
                let selectors = subject.selectors_of_port(&each.name, each.port, &no_tags);
                let cx = Inbound::new(&local, selectors, PortRole::ZoneEgress, Protocol::Tcp, &no_tags);
                door(&cx, each.port, false, true)
            });
        Entrances { inbounds: inbounds.collect(), egresses: egresses.collect() }
    }
}
