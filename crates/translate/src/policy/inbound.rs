use std::{ops::Deref, sync::Arc};

use ursa_engine::{Query, View};
use ursa_model::{
    Labels, Str,
    common::Protocol,
    policy::{Match, SpiffeIdMatchType},
};

use super::{
    Applies, Entry, Local, Policy, Selector,
    context::{confs_of, gather},
    merge,
};
use crate::{service::tags_of, world::index::Anchor};

/// What hooks may know of one port on which a proxy takes traffic.
pub struct Inbound<'a> {
    local: &'a Local<'a>,
    pub role: PortRole,
    pub protocol: Protocol,
    pub tags: &'a Labels,
    entries: Arc<Vec<Arc<Entry>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortRole {
    Service,
    ZoneIngress,
    ZoneEgress,
}

/// A `rules` entry with one of its matches, or with none if it is for all traffic.
pub struct MatchedRule<'a, C> {
    pub entry: &'a Entry,
    pub only: Option<&'a Match>,
    pub conf: &'a C,
}

impl<'a> Inbound<'a> {
    pub(crate) fn new(
        local: &'a Local<'a>,
        selectors: Vec<Selector>,
        role: PortRole,
        protocol: Protocol,
        tags: &'a Labels,
    ) -> Self {
        let entries = local.view.get(&Received { mesh: local.scope.mesh.name.clone(), selectors });
        Self { local, role, protocol, tags, entries }
    }

    /// The `from` entries, each with the tags that a caller must have, lowest precedence first.
    pub fn from<P: Policy>(&self) -> impl Iterator<Item = (Labels, &P::Conf)> {
        self.sourced_from::<P>().map(|(_, callers, conf)| (callers, conf))
    }

    /// As [`Self::from`], for a hook that must know where each comes from.
    pub fn sourced_from<P: Policy>(&self) -> impl Iterator<Item = (&Entry, Labels, &P::Conf)> {
        confs_of::<P, P::Conf>(&self.entries).filter_map(|(entry, conf)| match &entry.applies {
            Applies::From(callers) => Some((entry, tags_of(callers)?, conf)),
            _ => None,
        })
    }

    /// The entries of every kind.
    pub(crate) fn received(&self) -> Arc<Vec<Arc<Entry>>> {
        self.entries.clone()
    }

    /// The `rules` entries, narrowest match first, and among equal matches lowest precedence first.
    pub fn rules<P: Policy>(&self) -> Vec<MatchedRule<'_, P::RuleConf>> {
        let own = by_match(&self.entries).into_iter().filter(|(entry, _)| entry.source.key.kind.is::<P>());
        own.filter_map(|(entry, only)| Some(MatchedRule { entry, only, conf: entry.conf.get()? })).collect()
    }

    /// The merge of the `rules` entries that are for all traffic.
    pub fn conf<P: Policy>(&self) -> Option<P::RuleConf> {
        merge(self.rules::<P>().iter().filter(|rule| rule.only.is_none()).map(|rule| rule.conf))
    }
}

impl<'a> Deref for Inbound<'a> {
    type Target = Local<'a>;

    fn deref(&self) -> &Local<'a> {
        self.local
    }
}

/// Each `rules` entry with each of its matches, or with none: the narrowest first, and equals in their given order.
pub(crate) fn by_match(entries: &[Arc<Entry>]) -> Vec<(&Arc<Entry>, Option<&Match>)> {
    let mut rules = Vec::new();
    for entry in entries {
        match &entry.applies {
            Applies::Rule(matches) if matches.is_empty() => rules.push((entry, None)),
            Applies::Rule(matches) => rules.extend(matches.iter().map(|each| (entry, Some(each)))),
            _ => {}
        }
    }
    rules.sort_by_key(|(_, only)| breadth(*only));
    rules
}

fn breadth(only: Option<&Match>) -> (u8, bool) {
    let identity = match only.and_then(|only| only.spiffe_id.as_ref()).map(|id| id.r#type) {
        Some(SpiffeIdMatchType::Exact) => 0,
        Some(SpiffeIdMatchType::Prefix) => 1,
        None => 2,
    };
    (identity, only.is_none_or(|only| only.sni.is_none()))
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Received {
    mesh: Str,
    selectors: Vec<Selector>,
}

impl Query for Received {
    type Output = Vec<Arc<Entry>>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        gather(view, &self.mesh, &self.selectors, &[Anchor::Inbound])
    }
}
