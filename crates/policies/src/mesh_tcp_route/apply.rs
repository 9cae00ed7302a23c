use ursa_translate::policy::{Outbound, Policy, Routing, Sections};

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
        // A backend's name is meant in its own policy's namespace, so the entry with the last word is taken whole.
        let listed =
            cx.entries::<Self>().filter_map(|(entry, rule)| Some((entry, rule.default.backend_refs.as_ref()?)));
        let Some((entry, backends)) = listed.last() else { return };
        let upstreams = backends.iter().filter_map(|backend| cx.upstream(&entry.source, backend));
        routing.tcp = upstreams.filter(|upstream| upstream.weight > 0).collect();
    }
}
