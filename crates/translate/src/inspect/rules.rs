//! Every merged rule that a proxy has, by kind of policy.

use std::{collections::BTreeMap, sync::Arc};

use ursa_model::{Labels, label, policy::Match};

use super::{
    Entries, Inspector, Matched, Named, conf,
    destinations::{ResourceDestination, TagDestination},
    of_kind,
    shapes::{
        HttpMatch, InboundRule, KindRules, Matcher, Merged, OnPort, Origin, ResourceRule, Rules, Section, TagRule,
    },
    sources, subsets,
};
use crate::{
    policy::{Applies, Entry, PolicyKind, by_match, on_route},
    service::tags_of,
};

/// The tag by which a rule is tied to one of `httpMatches`.
const MATCHES_TAG: &str = "__rule-matches-hash__";

impl Inspector {
    pub fn rules(&mut self) -> Rules {
        self.read(|matched| matched.rules())
    }
}

impl Matched<'_> {
    pub(super) fn rules(&self) -> Rules {
        let (tagged, resources) = (self.tag_destinations(), self.resource_destinations());
        let (received, proxy_wide) = (self.received().collect::<Vec<_>>(), self.proxy_wide());
        let of_policy = |policy: &PolicyKind| {
            let mut warnings = Vec::new();
            let rules = KindRules {
                r#type: policy.kind.name,
                proxy_rule: self.merged(policy, &proxy_wide),
                to_rules: self.to_rules(policy, &tagged),
                to_resource_rules: resources.iter().filter_map(|each| self.resource_rule(policy, each)).collect(),
                from_rules: on_ports(&received, |port, entries| {
                    self.caller_rules(policy, port, entries, &mut warnings)
                }),
                inbound_rules: on_ports(&received, |_, entries| self.inbound_rules(&of_kind(policy, entries))),
                warnings,
            };
            let outbound = rules.to_rules.len() + rules.to_resource_rules.len();
            let inbound = rules.from_rules.len() + rules.inbound_rules.len();
            (rules.proxy_rule.is_some() || outbound + inbound > 0).then_some(rules)
        };
        let entries = tagged.iter().map(|each| &each.entries).chain(resources.iter().map(|each| &each.entries));
        let matches: BTreeMap<_, _> = entries.flat_map(|entries| self.http_rules(entries)).map(|(_, it)| it).collect();
        Rules {
            resource: Named::new(self.dataplane.key(), self.dataplane.labels().clone()),
            rules: self.kinds().filter_map(of_policy).collect(),
            http_matches: matches.into_iter().map(|(hash, r#match)| HttpMatch { hash, r#match }).collect(),
        }
    }

    fn merged(&self, policy: &PolicyKind, entries: &[Arc<Entry>]) -> Option<Merged> {
        let entries = Some(of_kind(policy, entries)).filter(|entries| !entries.is_empty())?;
        Some(Merged { conf: conf(policy, &entries), origin: sources(&entries).map(|it| self.named(&it.key)).collect() })
    }

    fn origin(&self, entry: &Entry) -> Origin {
        Origin { resource_meta: self.named(&entry.source.key), rule_index: entry.index }
    }

    fn to_rules(&self, policy: &PolicyKind, destinations: &[TagDestination]) -> Vec<TagRule> {
        let mut rules = Vec::new();
        for TagDestination { service, entries, routes } in destinations {
            let rule = |hashes: Vec<(&String, bool)>, entries: &[Arc<Entry>]| {
                let hashes =
                    hashes.into_iter().map(|(hash, not)| Matcher { key: MATCHES_TAG.into(), value: hash.into(), not });
                let service = (!service.is_empty()).then(|| Matcher {
                    key: label::SERVICE.into(),
                    value: service.clone(),
                    not: false,
                });
                Some(TagRule { matchers: hashes.chain(service).collect(), merged: self.merged(policy, entries)? })
            };
            let routes: Vec<_> = routes.iter().filter(|(_, own)| !of_kind(policy, own).is_empty()).collect();
            rules.extend(
                routes.iter().filter_map(|(hash, own)| rule(vec![(hash, false)], &on_route(entries, own, true))),
            );
            if service.is_empty()
                || !routes.is_empty()
                || of_kind(policy, entries).iter().any(|it| !it.is_for_whole_mesh())
            {
                rules.extend(rule(routes.iter().map(|(hash, _)| (hash, true)).collect(), entries));
            }
        }
        rules
    }

    fn resource_rule(&self, policy: &PolicyKind, destination: &ResourceDestination) -> Option<ResourceRule> {
        of_kind(policy, &destination.own).first()?;
        let entries = of_kind(policy, &destination.entries);
        Some(ResourceRule {
            resource_meta: self.named(&destination.key),
            resource_section_name: destination.section.clone(),
            conf: [conf(policy, &entries)],
            origin: entries.iter().map(|entry| self.origin(entry)).collect(),
        })
    }

    fn caller_rules(
        &self,
        policy: &PolicyKind,
        port: &Section,
        entries: &[Arc<Entry>],
        warnings: &mut Vec<String>,
    ) -> Vec<TagRule> {
        let with_tags = |entry: Arc<Entry>| match &entry.applies {
            Applies::From(callers) => Some((tags_of(callers)?, entry)),
            _ => None,
        };
        let entries: Vec<_> = of_kind(policy, entries).into_iter().filter_map(with_tags).collect();
        let rule = |tags: &Labels, entries: Entries| {
            let matchers =
                tags.iter().map(|(key, value)| Matcher { key: key.clone(), value: value.clone(), not: false });
            Some(TagRule { matchers: matchers.collect(), merged: self.merged(policy, &entries)? })
        };
        let Some(unions) = subsets::unions(entries.iter().map(|(tags, _)| tags)) else {
            warnings.push(format!(
                "the `from` entries of port {} combine in over {} ways, so each is listed alone, highest precedence first",
                port.port,
                subsets::MOST_SUBSETS
            ));
            return entries.iter().rev().filter_map(|(tags, entry)| rule(tags, vec![entry.clone()])).collect();
        };
        let fitting = |union: &Labels| {
            entries.iter().filter(|(tags, _)| union.includes(tags)).map(|(_, it)| it.clone()).collect()
        };
        unions.iter().filter_map(|union| rule(union, fitting(union))).collect()
    }

    fn inbound_rules(&self, entries: &[Arc<Entry>]) -> Vec<InboundRule> {
        let rule = |(entry, only): (&Arc<Entry>, Option<&Match>)| InboundRule {
            r#match: only.cloned(),
            conf: [entry.conf.to_value().unwrap_or_default()],
            origin: [self.origin(entry)],
        };
        by_match(entries).into_iter().map(rule).collect()
    }
}

fn on_ports<R>(
    received: &[(&Section, Entries)],
    mut rules: impl FnMut(&Section, &Entries) -> Vec<R>,
) -> Vec<OnPort<R>> {
    let ports = received.iter().map(|(port, entries)| OnPort { inbound: (*port).clone(), rules: rules(port, entries) });
    ports.filter(|port| !port.rules.is_empty()).collect()
}
