//! ZoneIngress and ZoneEgress. Both belong to no mesh, and pass connections on by their SNI.

mod external;
mod relay;
mod stand_in;
mod variants;

use ursa_engine::{Query, View};
use ursa_model::{Str, ZoneEgress, ZoneIngress};

use self::relay::Audience;
pub(crate) use self::{
    external::passage,
    relay::{Relays, refusal},
};
use crate::{
    Proxy, Purpose, Translation, admin, feature,
    mtls::CertificateRequest,
    output::{Layers, Resources},
    plan::{ListenerPlan, Origin},
    policy::ProxyPlan,
    service::Via,
    world::{addresses, object},
};

pub(crate) fn translate(view: &View<'_>, proxy: &Proxy, via: Via) -> Option<Translation> {
    let site = view.get(&Locate(proxy.key.clone())).as_ref().clone()?;
    let own = view.get(&Own { proxy: proxy.clone(), site, via });
    let relays = view.get(&Relays::Zone(Audience::of(proxy, via)));

    let mut translation = Translation { certificates: own.1.clone(), ..Translation::default() };
    translation.config.does_without_withheld = true;
    own.0.add_to(&mut translation.config, &mut translation.faults);
    relays.add_to(view, &mut translation);
    Some(translation)
}

/// Where a zone proxy listens. The rest of its resource changes with every instance in the zone.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Site {
    host: Str,
    ip: Str,
    port: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Locate(ursa_model::Key);

impl Query for Locate {
    type Output = Option<Site>;

    fn compute(&self, view: &View<'_>) -> Option<Site> {
        let (host, port) = if self.0.kind.is::<ZoneIngress>() {
            object::<ZoneIngress>(view, "", &self.0.name)
                .map(|each| (each.networking.address.clone(), each.networking.port))?
        } else {
            object::<ZoneEgress>(view, "", &self.0.name)
                .map(|each| (each.networking.address.clone(), each.networking.port))?
        };
        Some(Site { ip: addresses(view, &host).into_iter().next()?, host, port })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Own {
    proxy: Proxy,
    site: Site,
    via: Via,
}

impl Query for Own {
    type Output = (Layers, Vec<CertificateRequest>);

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let (Site { host, ip, port }, node) = (&self.site, &self.proxy.node);
        let audience = Audience::of(&self.proxy, self.via);
        let unified = format!("self_inbound_{}_{port}", self.proxy.key.kind.short);
        let name = if audience.unified_names { unified.clone() } else { format!("inbound:{ip}:{port}") };
        let origin = if self.via == Via::Ingress { Origin::Ingress } else { Origin::Egress };
        let mut listener = ListenerPlan::inbound(&name, origin, ip, *port, node.has(feature::REUSE_PORT));
        listener.listener.stat_prefix = if audience.unified_names { unified } else { String::new() };
        listener.inspect_tls();
        let relayed = view.get(&Relays::Zone(audience.clone()));
        listener.chains = relayed.chains();

        let (mut certificates, mut withheld) = (Vec::new(), Vec::new());
        if self.via == Via::Egress {
            certificates = external::add(view, &audience, node, &mut listener, &mut withheld);
        }
        if listener.chains.is_empty() {
            listener.chains.push(refusal());
        } else if self.proxy.purpose == Purpose::Serve && node.has(feature::CHAIN_MATCHER) {
            stand_in::add(&relayed.stand_ins, &mut listener);
        }

        let mut plan = ProxyPlan { listeners: vec![listener], withheld, ..ProxyPlan::default() };
        certificates.extend(admin::add(view, node, ip, &[host], &mut plan));
        let mut resources = Resources::default();
        resources.add_plan(None, plan, audience.inline_routes);
        (resources.into_layers(), certificates)
    }
}
