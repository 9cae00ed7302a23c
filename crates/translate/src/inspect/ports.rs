//! What applies to the proxy as a whole, and to one of its inbounds, outbounds or routes.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use ursa_model::{Kri, Labels, label};

use super::{Entries, Inspector, Matched, RouteRule, conf, of_kind, sources};
use crate::{
    policy::{Entry, PolicyKind, by_match, on_route},
    service::{Addressable, Service},
    world::labelled,
};

#[derive(Serialize)]
pub struct Policies {
    policies: Vec<Applied>,
}

#[derive(Serialize)]
pub struct Routes {
    routes: Vec<Applied>,
}

/// What one kind of policy does.
#[derive(Serialize)]
struct Applied {
    kind: &'static str,
    #[serde(flatten)]
    content: Content,
    /// Lowest precedence first.
    origins: Vec<Origin>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content {
    Conf { conf: Value },
    Inbound { rules: Vec<InboundRule> },
    Routing { rules: Vec<RoutingRule> },
}

#[derive(Serialize)]
struct InboundRule {
    kri: String,
    conf: Value,
}

#[derive(Serialize)]
struct RoutingRule {
    /// Empty for a rule that policies cannot name.
    kri: String,
    matches: Option<Value>,
    conf: Value,
}

#[derive(Serialize)]
struct Origin {
    kri: String,
}

impl Inspector {
    pub fn proxy_policies(&mut self) -> Policies {
        let content = |policy: &PolicyKind, entries: &Entries| Some(Content::Conf { conf: conf(policy, entries) });
        self.read(|matched| Policies { policies: matched.applied(|_| matched.proxy_wide(), content) })
    }

    /// `None` if the proxy has no such port.
    pub fn inbound_policies(&mut self, section: &str) -> Option<Policies> {
        self.read(|matched| {
            let (_, received) = matched.received().find(|(port, _)| port.is_called(section))?;
            let ordered: Entries = by_match(&received).into_iter().map(|(entry, _)| entry.clone()).collect();
            let rule = |entry: &Arc<Entry>| InboundRule {
                kri: entry.source.kri.to_string(),
                conf: entry.conf.to_value().unwrap_or_default(),
            };
            let content = |_: &PolicyKind, entries: &Entries| {
                Some(Content::Inbound { rules: entries.iter().map(rule).collect() })
            };
            Some(Policies { policies: matched.applied(|_| ordered.clone(), content) })
        })
    }

    /// With a route, a kind that has entries for it shows those in place of the outbound's, and the kinds that route
    /// are left out.
    pub fn outbound_policies(&mut self, outbound: &Kri, route: Option<&Kri>) -> Policies {
        self.read(|matched| {
            let (entries, own) =
                (matched.sent_to(outbound), route.map(|route| matched.naming(route)).unwrap_or_default());
            let entries = |policy: &PolicyKind| match of_kind(policy, &own) {
                _ if route.is_some() && policy.is_for_routing() => Vec::new(),
                own if own.is_empty() => entries.clone(),
                own => on_route(&entries, &own, false),
            };
            let content = |policy: &PolicyKind, entries: &Entries| {
                Some(Content::Conf { conf: vec![conf(policy, entries)].into() })
            };
            Policies { policies: matched.applied(entries, content) }
        })
    }

    pub fn routes(&mut self, outbound: &Kri) -> Routes {
        let rule = |RouteRule { source, matches, default }| RoutingRule {
            kri: matches.as_ref().map(|_| source.kri.to_string()).unwrap_or_default(),
            matches: matches.map(|(_, matches)| matches),
            conf: default,
        };
        let content = |policy: &PolicyKind, entries: &Entries| {
            Some(Content::Routing { rules: (policy.route_rules)(entries)?.into_iter().map(rule).collect() })
        };
        self.read(|matched| {
            let entries = matched.sent_to(outbound);
            Routes { routes: matched.applied(|_| entries.clone(), content) }
        })
    }
}

impl Matched<'_> {
    fn applied(
        &self,
        entries: impl Fn(&PolicyKind) -> Entries,
        content: impl Fn(&PolicyKind, &Entries) -> Option<Content>,
    ) -> Vec<Applied> {
        let of_policy = |policy: &PolicyKind| {
            let entries = Some(of_kind(policy, &entries(policy))).filter(|entries| !entries.is_empty())?;
            let origins = sources(&entries).map(|source| Origin { kri: source.kri.to_string() }).collect();
            Some(Applied { kind: policy.kind.name, content: content(policy, &entries)?, origins })
        };
        self.kinds().filter_map(of_policy).collect()
    }

    /// A service or port that does not exist has what it would start with.
    fn sent_to(&self, outbound: &Kri) -> Entries {
        let Some(service) = Service::find(self.view, outbound) else { return self.sender.to_whole_mesh() };
        let port = service.port(&outbound.section).map(|port| service.addressable(&port));
        self.sender.to_resource(&port.unwrap_or_else(|| Addressable::new(service.kind, &service.resource)))
    }

    fn naming(&self, route: &Kri) -> Entries {
        let named = Labels::from([(label::DISPLAY_NAME, route.name.clone())]);
        let kinds = self.kinds().filter(|policy| policy.kind.short == route.short);
        let mut namesakes = kinds.flat_map(|policy| labelled(self.view, policy.kind, self.sender.mesh, &named));
        let found = namesakes.find(|each| each.kri() == route.with_section(""));
        found.map(|route| self.sender.naming_route(&route.key)).unwrap_or_default()
    }
}
