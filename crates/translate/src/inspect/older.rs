//! The older, flat form of a proxy's rules, which knows only `kuma.io/service` tags.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use ursa_model::{Labels, ServiceVip, Str, is_default, label};

use super::{
    Inspector, Matched,
    shapes::{Matcher, Merged, TagRule},
};
use crate::{
    service::{Target, subset_name},
    world::object,
};

#[derive(Serialize)]
pub struct Attachments {
    total: usize,
    items: Vec<Attachment>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Attachment {
    r#type: &'static str,
    #[serde(flatten)]
    place: Place,
    policy_type: &'static str,
    /// A value that must not be there starts with `!`.
    subset: BTreeMap<Str, String>,
    conf: Value,
    origins: Vec<Origin>,
}

#[derive(Clone, Default, Serialize)]
struct Place {
    #[serde(skip_serializing_if = "is_default")]
    name: Str,
    #[serde(skip_serializing_if = "is_default")]
    addresses: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    service: Str,
    #[serde(skip_serializing_if = "is_default")]
    tags: Labels,
}

#[derive(Serialize)]
struct Origin {
    mesh: Str,
    name: Str,
}

impl Inspector {
    pub fn attachments(&mut self) -> Attachments {
        self.read(|matched| {
            let (outbounds, mut items) = (matched.tag_outbounds(), Vec::new());
            for kind in matched.rules().rules {
                let mut add = |r#type, place, matchers: &[Matcher], Merged { conf, origin }: &Merged| {
                    let shown = |Matcher { key, value, not }: &Matcher| {
                        (key.clone(), format!("{}{value}", if *not { "!" } else { "" }))
                    };
                    let origins =
                        origin.iter().map(|it| Origin { mesh: it.mesh.clone(), name: it.name.clone() }).collect();
                    let subset = matchers.iter().map(shown).collect();
                    items.push(Attachment {
                        r#type,
                        place,
                        policy_type: kind.r#type,
                        subset,
                        conf: conf.clone(),
                        origins,
                    });
                };
                for port in &kind.from_rules {
                    let place =
                        Place::new(&port.inbound.tags, vec![format!("{}:{}", port.inbound.address, port.inbound.port)]);
                    port.rules.iter().for_each(|rule| add("ClientSubset", place.clone(), &rule.matchers, &rule.merged));
                }
                for (tags, addresses) in &outbounds {
                    let fits = |rule: &&TagRule| rule.matchers.iter().all(|it| tags.has(&it.key, &it.value) != it.not);
                    if let Some(rule) = kind.to_rules.iter().find(fits) {
                        add("DestinationSubset", Place::new(tags, addresses.clone()), &rule.matchers, &rule.merged);
                    }
                }
                kind.proxy_rule.iter().for_each(|rule| add("SingleItem", Place::default(), &[], rule));
            }
            items.sort_by(|a, b| (&a.place.name, a.r#type).cmp(&(&b.place.name, b.r#type)));
            Attachments { total: items.len(), items }
        })
    }
}

impl Place {
    fn new(tags: &Labels, addresses: Vec<String>) -> Self {
        Self { name: subset_name(tags), addresses, service: tags.value(label::SERVICE), tags: tags.clone() }
    }
}

impl Matched<'_> {
    /// Each with the addresses at which the application calls it.
    fn tag_outbounds(&self) -> BTreeMap<Labels, Vec<String>> {
        let mut outbounds = BTreeMap::<Labels, Vec<String>>::new();
        for port in self.reach() {
            let Target::Tags(tags) = &port.target else { continue };
            let vip = object::<ServiceVip>(self.view, self.sender.mesh, &tags.value(label::SERVICE));
            let names = vip.iter().filter(|vip| vip.ip == port.address).flat_map(|vip| &vip.hostnames);
            let addresses = names.chain([&port.address]).map(|host| format!("{host}:{}", port.port));
            outbounds.entry(tags.clone()).or_default().extend(addresses);
        }
        outbounds
    }
}
