//! A proxy's inbounds and outbounds, under the names by which the other questions are asked.

use std::collections::BTreeMap;

use serde::Serialize;
use ursa_model::{
    Labels, MeshIdentity, Str,
    common::Protocol,
    dataplane::{Listener, ListenerType},
    label,
    service::section_name,
};

use super::{Inspector, Matched};
use crate::{
    MeshSettings, identity,
    service::{Destination, Target},
    sidecar::{Port, Reach},
    world::all,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    kri: String,
    labels: Labels,
    inbounds: Vec<Place>,
    listeners: Vec<Place>,
    outbounds: Vec<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spiffe_id: Option<Str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    kri: String,
    port: u32,
    #[serde(flatten)]
    purpose: Purpose,
    /// Its unified name in Envoy.
    proxy_resource_name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Purpose {
    Protocol(Protocol),
    Type(ListenerType),
}

impl Inspector {
    pub fn layout(&mut self) -> Layout {
        self.read(|matched| {
            let (kri, networking) = (matched.dataplane.resource().kri(), &matched.dataplane.networking);
            let place = |name, port, role: &str, purpose| {
                let section = section_name(Some(name), port);
                let proxy_resource_name = format!("self_{}_dp_{section}", role.to_lowercase());
                Place { kri: kri.with_section(section).to_string(), port, purpose, proxy_resource_name }
            };
            let inbounds = networking.inbound.iter().map(|inbound| {
                let protocol = inbound.declared_protocol().unwrap_or_default();
                place(&inbound.name, inbound.port, "inbound", Purpose::Protocol(protocol))
            });
            let listeners = networking
                .listeners
                .iter()
                .map(|Listener { name, port, r#type, .. }| place(name, *port, r#type.as_str(), Purpose::Type(*r#type)));
            Layout {
                kri: kri.to_string(),
                labels: matched.dataplane.labels().clone(),
                inbounds: inbounds.collect(),
                listeners: listeners.collect(),
                outbounds: matched.outbounds(),
                spiffe_id: matched.spiffe_id(),
            }
        })
    }
}

impl Matched<'_> {
    /// Only a connected proxy says that it is transparent, so one that lists no outbounds is taken to be.
    pub(super) fn reach(&self) -> Vec<Port> {
        let Some(mesh) = MeshSettings::of(self.view, self.sender.mesh) else { return Vec::new() };
        let networking = &self.dataplane.networking;
        let transparent = networking.outbound.is_empty() || networking.transparent_proxying.is_some();
        Reach::of(self.dataplane, &mesh, transparent).ports(self.view, |_| vec![Str::default()])
    }

    fn outbounds(&self) -> Vec<Place> {
        let place = |target: &Target| {
            let destination = Destination::of(self.view, self.sender.mesh, target)?;
            let (kri, port) =
                destination.resource.as_ref().map(|resource| (resource.kri.to_string(), resource.port))?;
            let purpose = Purpose::Protocol(destination.protocol);
            Some((kri.clone(), Place { proxy_resource_name: kri.clone(), kri, port, purpose }))
        };
        self.reach().iter().filter_map(|port| place(&port.target)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    fn spiffe_id(&self) -> Option<Str> {
        let (identities, labels) = (all::<MeshIdentity>(self.view, self.sender.mesh), self.dataplane.labels());
        let best = identity::best_match(identities.iter(), labels).filter(|best| identity::in_force(best))?;
        identity::spiffe_id(best, labels.get(label::ZONE).unwrap_or(&self.installation.zone), labels).ok()
    }
}
