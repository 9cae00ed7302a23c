//! The JSON of a proxy's merged rules.

use serde::Serialize;
use serde_json::Value;
use ursa_model::{Dataplane, Labels, Str, is_default, policy::Match, service::section_name};

use super::Named;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    pub(super) resource: Named,
    pub(super) rules: Vec<KindRules>,
    pub(super) http_matches: Vec<HttpMatch>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct KindRules {
    pub r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_rule: Option<Merged>,
    pub to_rules: Vec<TagRule>,
    pub to_resource_rules: Vec<ResourceRule>,
    pub from_rules: Vec<OnPort<TagRule>>,
    pub inbound_rules: Vec<OnPort<InboundRule>>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Merged {
    pub conf: Value,
    pub origin: Vec<Named>,
}

/// Of a list of these, the first whose matchers all hold applies.
#[derive(Serialize)]
pub(super) struct TagRule {
    pub matchers: Vec<Matcher>,
    #[serde(flatten)]
    pub merged: Merged,
}

#[derive(Serialize)]
pub(super) struct Matcher {
    pub key: Str,
    pub value: Str,
    pub not: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResourceRule {
    pub resource_meta: Named,
    pub resource_section_name: Str,
    pub conf: [Value; 1],
    pub origin: Vec<Origin>,
}

#[derive(Serialize)]
pub(super) struct InboundRule {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#match: Option<Match>,
    pub conf: [Value; 1],
    pub origin: [Origin; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin {
    pub resource_meta: Named,
    pub rule_index: usize,
}

#[derive(Serialize)]
pub(super) struct OnPort<R> {
    pub inbound: Section,
    pub rules: Vec<R>,
}

#[derive(Serialize)]
pub(super) struct HttpMatch {
    pub hash: String,
    pub r#match: Value,
}

/// An inbound or a zone proxy's listener.
#[derive(Clone, Serialize)]
pub(super) struct Section {
    #[serde(skip_serializing_if = "is_default")]
    pub name: Str,
    pub port: u32,
    pub tags: Labels,
    #[serde(skip)]
    pub address: Str,
}

impl Section {
    pub(super) fn all(dataplane: &Dataplane) -> Vec<Self> {
        let networking = &dataplane.networking;
        let section = |name: &Str, port, tags, own: &Str| {
            let address = if own.is_empty() { &networking.address } else { own }.clone();
            Self { name: name.clone(), port, tags, address }
        };
        let inbounds = networking.inbound.iter().map(|it| section(&it.name, it.port, it.tags.clone(), &it.address));
        let listeners =
            networking.listeners.iter().map(|it| section(&it.name, it.port, Labels::default(), &it.address));
        let mut sections: Vec<_> = inbounds.chain(listeners).collect();
        sections.sort_by_key(|section| section.port);
        sections
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        section_name(Some(&self.name), self.port) == name
    }
}
