use std::sync::Arc;

use serde_json::json;
use ursa_model::policy::BackendRef;
use ursa_translate::{
    inspect::RouteRule,
    policy::{Entry, Outbound, Policy, Routing, Sections},
};

use super::{MeshTcpRoute, Rule};

impl Policy for MeshTcpRoute {
    type Conf = Rule;
    type RuleConf = Rule;

    const ORDER: u16 = 200;

    fn sections(&self) -> Sections<Self> {
        let rules = self.to.iter().flat_map(|to| &to.rules);
        Sections::new(self.target_ref.as_ref())
            .to_each(self.to.iter().map(|to| (&to.target_ref, to.rules.first().cloned().unwrap_or_default())))
            .backends(rules.flat_map(|rule| rule.default.backend_refs.iter().flatten()))
    }

    fn routes(cx: &Outbound<'_>, routing: &mut Routing) {
        let Some((entry, backends)) = deciding(cx.entries::<Self>()) else { return };
        let upstreams = backends.iter().filter_map(|backend| cx.upstream(&entry.source, backend));
        routing.tcp = upstreams.filter(|upstream| upstream.weight > 0).collect();
    }

    fn route_rules(entries: &[Arc<Entry>]) -> Option<Vec<RouteRule>> {
        let own = entries.iter().filter_map(|entry| Some((&**entry, entry.conf.get()?)));
        let show = |(entry, backends): (&Entry, _)| RouteRule {
            source: entry.source.clone(),
            matches: None,
            default: json!({"backendRefs": backends}),
        };
        Some(deciding(own).map(show).into_iter().collect())
    }
}

/// A backend's name is meant in its own policy's namespace, so the entry with the last word is taken whole.
fn deciding<'a>(entries: impl Iterator<Item = (&'a Entry, &'a Rule)>) -> Option<(&'a Entry, &'a [BackendRef])> {
    entries.filter_map(|(entry, rule)| Some((entry, rule.default.backend_refs.as_deref()?))).last()
}
