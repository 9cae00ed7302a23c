use ursa_engine::{Query, View};
use ursa_envoy::ProxyConfig;
use ursa_model::{Dataplane, Key, ZoneEgress, ZoneIngress};

use crate::{Fault, Hashed, Node, feature, mtls::CertificateRequest, proxyless, service::Via, sidecar, zone_proxy};

/// The query for one proxy's configuration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Proxy {
    /// Its Dataplane, ZoneIngress or ZoneEgress.
    pub key: Key,
    pub node: Hashed<Node>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Serve,
    /// Routes stay inline.
    Show,
    /// As `Show`, with shadow policies in force.
    ShowShadow,
    /// Only the settings of the program that runs Envoy.
    Launcher,
}

/// A proxy's configuration, less the certificates that have yet to be issued.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Translation {
    pub config: ProxyConfig,
    pub certificates: Vec<CertificateRequest>,
    pub faults: Vec<Fault>,
}

impl Proxy {
    pub(crate) fn inline_routes(&self) -> bool {
        self.purpose != Purpose::Serve
    }
}

impl Query for Proxy {
    /// `None` while the proxy's resource, its mesh or its address is missing.
    type Output = Option<Translation>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        match self.key.kind {
            kind if self.purpose == Purpose::Launcher => {
                kind.is::<Dataplane>().then(|| sidecar::pages::translate(view, self))?
            }
            kind if kind.is::<Dataplane>() && self.node.has(feature::PROXYLESS) => proxyless::translate(view, self),
            kind if kind.is::<Dataplane>() => sidecar::translate(view, self),
            kind if kind.is::<ZoneIngress>() => zone_proxy::translate(view, self, Via::Ingress),
            kind if kind.is::<ZoneEgress>() => zone_proxy::translate(view, self, Via::Egress),
            _ => None,
        }
    }
}
