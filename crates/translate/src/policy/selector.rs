//! Which proxies a policy is for.

use std::collections::BTreeSet;

use ursa_engine::View;
use ursa_model::{Dataplane, Kri, Labels, ProxyType, Resource, Spec, Str, TargetKind, TargetRef, Typed, label};

use super::Role;
use crate::{
    service::{referenced, tags_match, tags_of},
    world::index::{Selectors, has_labels, rarest},
};

/// A policy's top-level reference with its limits. Policies with equal selectors are filed together.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector {
    pick: Pick,
    section: Option<Str>,
    proxy_type: Option<ProxyType>,
    zone: Option<Str>,
    namespace: Option<Str>,
    shadow: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Pick {
    #[default]
    All,
    Tagged(Labels),
    Labelled(Labels),
    Named(Box<Kri>),
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Inbound,
    Outbound,
}

impl Selector {
    pub(super) fn new(policy: &Resource, target: &TargetRef) -> Self {
        let present = |text: &Option<Str>| text.clone().filter(|text| !text.is_empty());
        let pick = match (target.kind, &target.labels) {
            // A route exists only on the proxies that it selects, so its name is limit enough.
            (TargetKind::MeshHTTPRoute, _) => Pick::All,
            (TargetKind::Dataplane, _) if present(&target.name).is_some() => {
                Pick::Named(Box::new(referenced(&policy.kri(), Dataplane::DESCRIPTOR.short, target)))
            }
            (TargetKind::Dataplane, Some(labels)) if !labels.is_empty() => Pick::Labelled(labels.clone()),
            (TargetKind::Dataplane | TargetKind::Mesh, _) => Pick::All,
            _ => tags_of(target).map_or(Pick::Nothing, Pick::Tagged),
        };
        let types: BTreeSet<ProxyType> = target.proxy_types.iter().flatten().copied().collect();
        let role = Role::of(&policy.labels);
        let stays_in_zone = role != Role::Producer && policy.labels.has(label::ORIGIN, label::ORIGIN_ZONE);
        Self {
            pick,
            section: present(&target.section_name).filter(|_| target.kind == TargetKind::Dataplane),
            proxy_type: types.first().copied().filter(|_| types.len() == 1),
            zone: policy.labels.get(label::ZONE).filter(|_| stays_in_zone).cloned(),
            namespace: (role >= Role::Consumer).then(|| policy.labels.value(label::NAMESPACE)),
            shadow: policy.labels.has(label::EFFECT, label::EFFECT_SHADOW),
        }
    }

    pub fn is_shadow(&self) -> bool {
        self.shadow
    }

    /// Whether the policy is for the proxy as a whole, or for any of its ports.
    pub fn selects(&self, dataplane: &Typed<Dataplane>) -> bool {
        let (resource, networking) = (dataplane.resource(), &dataplane.networking);
        let picked = match &self.pick {
            Pick::All => true,
            Pick::Tagged(tags) => dataplane.tag_sets().any(|own| tags_match(tags, own)),
            Pick::Labelled(labels) => has_labels(resource, labels),
            Pick::Named(kri) => **kri == resource.kri(),
            Pick::Nothing => false,
        };
        let inbounds = networking.inbound.iter().map(|inbound| (&inbound.name, inbound.port));
        let mut sections = inbounds.chain(networking.listeners.iter().map(|listener| (&listener.name, listener.port)));
        let proxy_type = if dataplane.is_gateway() { ProxyType::Gateway } else { ProxyType::Sidecar };
        let from_zone = resource.labels.has(label::ORIGIN, label::ORIGIN_ZONE);
        picked
            && (self.section.is_none()
                || dataplane.is_gateway()
                || sections.any(|(name, port)| self.has_section(name, port)))
            && self.proxy_type.is_none_or(|only| only == proxy_type)
            && self
                .zone
                .as_ref()
                .is_none_or(|zone| !from_zone || resource.labels.get(label::ZONE).is_none_or(|own| own == zone))
            && self.namespace.as_ref().is_none_or(|namespace| resource.labels.has(label::NAMESPACE, namespace))
    }

    /// Whether a policy that [selects](Self::selects) a proxy is for this port of it.
    pub fn selects_port(&self, name: &Str, port: u32, tags: &Labels) -> bool {
        self.has_section(name, port) && !matches!(&self.pick, Pick::Tagged(wanted) if !tags_match(wanted, tags))
    }

    /// A tag or label that every selected proxy has.
    pub(crate) fn needs(&self) -> Option<(Str, Str)> {
        match &self.pick {
            Pick::Tagged(pairs) | Pick::Labelled(pairs) => rarest(pairs),
            Pick::Named(kri) => Some((label::DISPLAY_NAME.into(), kri.name.clone())),
            Pick::All | Pick::Nothing => None,
        }
        .or_else(|| Some((label::NAMESPACE.into(), self.namespace.clone()?)))
    }

    fn has_section(&self, name: &Str, port: u32) -> bool {
        self.section.as_ref().is_none_or(|section| *section == ursa_model::service::section_name(Some(name), port))
    }
}

/// The selectors in use that match a Dataplane: those of inbound entries, and those of the rest.
pub(crate) fn matching_selectors(view: &View<'_>, dataplane: &Typed<Dataplane>, shadow: bool) -> [Vec<Selector>; 2] {
    let labels = dataplane.labels().with(label::DISPLAY_NAME, dataplane.resource().display_name().clone());
    let pairs = dataplane.tag_sets().chain([&labels]).flat_map(Labels::iter);
    let needed: BTreeSet<_> = pairs.map(|(key, value)| Some((key.clone(), value.clone()))).chain([None]).collect();
    // The plain selector is always there, so that a mesh's first plain policy gives no proxy a new scope.
    let mut found = [BTreeSet::from([Selector::default()]), BTreeSet::from([Selector::default()])];
    for needing in needed {
        for (side, selector) in view.read(&Selectors { mesh: dataplane.key().mesh.clone(), needing }).iter() {
            if (shadow || !selector.shadow) && selector.selects(dataplane) {
                found[*side as usize].insert(selector.clone());
            }
        }
    }
    found.map(Vec::from_iter)
}

/// The outbound selectors that hold for the whole mesh. A ZoneEgress acts for all callers, so only these bind it.
pub(crate) fn selectors_for_any_proxy(view: &View<'_>, mesh: &Str) -> Vec<Selector> {
    let selectors = view.read(&Selectors { mesh: mesh.clone(), needing: None });
    let general = selectors.iter().filter(|(side, each)| {
        *side == Side::Outbound
            && each.pick == Pick::All
            && !each.shadow
            && each.section.is_none()
            && each.proxy_type != Some(ProxyType::Gateway)
    });
    general.map(|(_, selector)| selector.clone()).collect()
}
