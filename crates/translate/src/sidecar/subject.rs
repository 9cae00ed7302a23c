//! Sorts what is known of a Dataplane into what it shares with others and what it does not.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ursa_engine::{Query, View};
use ursa_envoy::{Caller, Hole};
use ursa_model::{
    Dataplane, Kri, Labels, Spec, Str, Typed, Workload, dataplane::IpFamilyMode, label, mesh::MeshServicesMode, sockets,
};

use super::reach::Reach;
use crate::{
    Hashed, MeshSettings, Node, Proxy, Purpose, Redirect, Scope, Traits, feature,
    mtls::{Identified, Mtls},
    policy::{Selector, matching_selectors},
    world::{addresses, index::Names, object},
};

#[derive(PartialEq)]
pub(crate) struct Subject {
    pub dataplane: Typed<Dataplane>,
    pub ip: Str,
    pub identified: Option<Identified>,
    pub scope: Hashed<Scope>,
    pub inbound_selectors: Vec<Selector>,
    pub redirect: Option<Redirect>,
    pub reach: Reach,
    /// Those of its tags and labels on which its endpoints depend.
    pub place: Labels,
    pub caller: Arc<Caller>,
}

impl Subject {
    pub fn selectors_of_port(&self, name: &Str, port: u32, tags: &Labels) -> Vec<Selector> {
        self.inbound_selectors.iter().filter(|each| each.selects_port(name, port, tags)).cloned().collect()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Describe(pub Proxy);

impl Query for Describe {
    type Output = Option<Subject>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let Proxy { key, node, purpose } = &self.0;
        let dataplane = object::<Dataplane>(view, &key.mesh, &key.name)?;
        let mesh = MeshSettings::of(view, &key.mesh)?;
        let ip = addresses(view, &dataplane.networking.address).into_iter().next()?;
        let [inbound_selectors, selectors] = matching_selectors(view, &dataplane, *purpose == Purpose::ShowShadow);

        let redirect = node.redirect.or_else(|| redirect_of(&dataplane)).filter(|redirect| {
            (redirect.inbound_port != 0 || redirect.outbound_port != 0) && (redirect.ipv6 || !ip.contains(':'))
        });
        let binds_outbounds = node.has(feature::BIND_OUTBOUNDS);
        let unified_names = node.has(feature::UNIFIED_NAMES) && mesh.services == MeshServicesMode::Exclusive;
        let identified = Identified::of(view, &dataplane);
        let scope = Scope {
            mtls: match &identified {
                Some(identified) => Some(Mtls::identified(view, identified)),
                None => Mtls::of(view, &mesh, unified_names),
            },
            selectors,
            unified_names,
            ipv6: node.ipv6,
            transparent: redirect.is_some() && !binds_outbounds,
            inline_routes: self.0.inline_routes(),
            traits: Traits {
                has_tags: dataplane.tag_sets().any(|tags| !tags.is_empty()),
                has_workload: !dataplane.labels().value(label::WORKLOAD).is_empty(),
                relays_telemetry: node.has(feature::TELEMETRY_RELAY),
                recent_envoy: node.has(feature::ENVOY_1_38),
            },
            mesh,
        };

        let keys = view.read(&Names::CallerKeys(key.mesh.clone()));
        let own = |key: &Str| dataplane.tag_sets().chain([dataplane.labels()]).find_map(|pairs| pairs.get(key));
        Some(Subject {
            place: keys.iter().filter_map(|key| Some((key.clone(), own(key)?.clone()))).collect(),
            reach: Reach::of(&dataplane, &scope.mesh, redirect.is_some() || binds_outbounds),
            caller: Arc::new(caller(&dataplane, &ip, node)),
            scope: Hashed::new(scope),
            dataplane,
            ip,
            identified,
            inbound_selectors,
            redirect,
        })
    }
}

fn redirect_of(dataplane: &Dataplane) -> Option<Redirect> {
    let settings = dataplane.networking.transparent_proxying.as_ref()?;
    Some(Redirect {
        inbound_port: settings.redirect_port_inbound,
        outbound_port: settings.redirect_port_outbound,
        ipv6: settings.ip_family_mode != IpFamilyMode::IPv4,
    })
}

fn caller(dataplane: &Typed<Dataplane>, ip: &Str, node: &Node) -> Caller {
    let mut values: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (key, value) in dataplane.tag_sets().flat_map(Labels::iter) {
        values.entry(key).or_default().insert(value);
    }
    let tags: String =
        values.into_iter().map(|(key, all)| format!("&{key}={}&", Vec::from_iter(all).join(","))).collect();
    let workload = dataplane.labels().value(label::WORKLOAD);
    let service = dataplane.services().next().or(Some(&workload).filter(|name| !name.is_empty()));
    Caller::default()
        .with(Hole::Tags, tags)
        .with(Hole::Service, service.map_or("unknown", Str::as_str))
        .with(Hole::Address, ip.clone())
        .with(Hole::Zone, dataplane.labels().value(label::ZONE))
        .with(Hole::Name, dataplane.key().name.clone())
        .with(
            Hole::Workload,
            Kri { short: Workload::DESCRIPTOR.short.into(), name: workload, ..dataplane.resource().kri() }.to_string(),
        )
        .with(Hole::LogPipe, sockets::access_log(&node.work_dir, &dataplane.key().mesh, &dataplane.key().name))
}
