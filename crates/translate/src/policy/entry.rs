//! One entry of a policy, its precedence, and the traffic that it applies to.

use std::{cmp::Reverse, sync::Arc};

use ursa_model::{Body, Key, Kri, Labels, Resource, Str, TargetKind, TargetRef, label, policy::Match, preview::Named};

use super::Side;
use crate::{
    service::{Addressable, kubernetes_service, referenced, tags_of},
    world::index::{Anchor, rarest},
};

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub source: Arc<Source>,
    /// Its position in its section.
    pub index: usize,
    pub applies: Applies,
    pub conf: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Applies {
    To(TargetRef),
    From(TargetRef),
    /// Incoming traffic that fits any of these, or all of it if there are none.
    Rule(Vec<Match>),
    Proxy,
}

/// The policy that an entry belongs to.
#[derive(Debug, PartialEq)]
pub struct Source {
    pub key: Key,
    pub kri: Kri,
    /// The callers' tags and labels on which it makes endpoints depend.
    pub(crate) caller_keys: Vec<Str>,
    rank: Rank,
    /// The route that a top-level reference names. All the policy's entries are for that route alone.
    route: Option<Str>,
}

/// Ascending precedence, field by field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    kind: TargetKind,
    names_a_dataplane: bool,
    names_a_section: bool,
    origin: Provenance,
    role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Provenance {
    Global,
    Unlabelled,
    Zone,
}

/// Who wrote a policy, in ascending precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    System,
    Producer,
    Consumer,
    WorkloadOwner,
}

impl Role {
    pub fn of(labels: &Labels) -> Self {
        match labels.value(label::POLICY_ROLE).as_str() {
            "producer" => Self::Producer,
            "consumer" => Self::Consumer,
            "workload-owner" => Self::WorkloadOwner,
            _ => Self::System,
        }
    }
}

impl Source {
    pub(super) fn new(policy: &Resource, target: &TargetRef, caller_keys: Vec<Str>) -> Self {
        let given = |field: &Option<Str>| {
            target.kind == TargetKind::Dataplane && field.as_ref().is_some_and(|text| !text.is_empty())
        };
        let rank = Rank {
            kind: target.kind,
            names_a_dataplane: given(&target.name),
            names_a_section: given(&target.section_name),
            origin: match policy.labels.value(label::ORIGIN).as_str() {
                label::ORIGIN_GLOBAL => Provenance::Global,
                label::ORIGIN_ZONE => Provenance::Zone,
                _ => Provenance::Unlabelled,
            },
            role: Role::of(&policy.labels),
        };
        let route = target.name.clone().filter(|_| target.kind == TargetKind::MeshHTTPRoute);
        Self { key: policy.key.clone(), kri: policy.kri(), caller_keys, rank, route }
    }

    pub fn named(&self) -> Named {
        Named::new(self.key.kind, &self.kri)
    }

    pub(crate) fn route(&self) -> Option<&Str> {
        self.route.as_ref()
    }

    /// The order of whole policies: the last one wins.
    pub fn precedence(&self) -> impl Ord + '_ {
        (self.rank, self.by_name())
    }

    /// The alphabetically first name wins. The rest only makes the order total.
    fn by_name(&self) -> impl Ord + '_ {
        (Reverse(&self.kri.name), &self.kri, &self.key)
    }
}

impl Entry {
    /// Policy by policy, each in its written order.
    pub fn precedence(&self) -> impl Ord + '_ {
        (self.source.precedence(), self.index)
    }

    /// For service resources, an entry with a narrower target also beats the others of its rank.
    pub fn resource_precedence(&self) -> impl Ord + '_ {
        let narrowness = match &self.applies {
            Applies::To(target) => {
                (target.kind, target.kind == TargetKind::MeshService && target.section_name.is_some())
            }
            _ => Default::default(),
        };
        (self.source.rank, narrowness, self.source.by_name(), self.index)
    }

    pub(crate) fn side(&self) -> Side {
        match self.applies {
            Applies::From(_) | Applies::Rule(_) => Side::Inbound,
            Applies::To(_) | Applies::Proxy => Side::Outbound,
        }
    }

    pub(crate) fn anchors(&self) -> Vec<Anchor> {
        let target = match (&self.applies, &self.source.route) {
            (Applies::Proxy, _) => return vec![Anchor::Proxy],
            (Applies::From(_) | Applies::Rule(_), _) => return vec![Anchor::Inbound],
            (Applies::To(_), Some(route)) => return vec![Anchor::Name(route.clone())],
            (Applies::To(target), None) => target,
        };
        if let Some(pair) = target.labels.as_ref().and_then(rarest) {
            return vec![Anchor::Label(pair)];
        }
        let Some(name) = &target.name else { return vec![Anchor::AnyDestination] };
        let short_name = kubernetes_service(name).map(|service| service.name);
        [Some(name.clone()), short_name].into_iter().flatten().map(Anchor::Name).collect()
    }

    pub(crate) fn is_for_whole_mesh(&self) -> bool {
        self.source.route.is_none() && matches!(&self.applies, Applies::To(target) if target.kind == TargetKind::Mesh)
    }

    /// Whether it applies to all traffic to a `kuma.io/service`.
    pub(super) fn reaches_tag(&self, service: &Str) -> bool {
        let (Applies::To(target), None) = (&self.applies, &self.source.route) else { return false };
        tags_of(target).is_some_and(|tags| tags.iter().all(|(key, value)| key == label::SERVICE && value == service))
    }

    /// Whether it names this service port or route, as opposed to applying to it along with everything else.
    pub(crate) fn names(&self, resource: &Addressable) -> bool {
        let Applies::To(target) = &self.applies else { return false };
        if let Some(route) = &self.source.route {
            return resource.kind == TargetKind::MeshHTTPRoute && *route == resource.kri.name;
        }
        if target.kind != resource.kind {
            return false;
        }
        let section = target.section_name.as_ref().filter(|_| resource.kind != TargetKind::MeshHTTPRoute);
        if section.is_some_and(|section| *section != resource.kri.section) {
            return false;
        }
        let tag_style = target.name.as_ref().filter(|_| target.kind == TargetKind::MeshService && section.is_none());
        if let Some(service) = tag_style.and_then(kubernetes_service) {
            return (&service.name, &service.namespace) == (&resource.kri.name, &resource.kri.namespace)
                && service.port.is_none_or(|port| port == resource.port);
        }
        match target.labels.as_ref().filter(|labels| !labels.is_empty()) {
            Some(labels) => resource.labels.includes(labels),
            None => referenced(&self.source.kri, &resource.kri.short, target) == resource.kri.with_section(""),
        }
    }
}
