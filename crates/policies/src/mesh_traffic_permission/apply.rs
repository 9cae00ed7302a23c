use ursa_envoy::pb::{envoy::config::rbac::v3::Rbac, xds::r#type::matcher::v3::Matcher};
use ursa_model::Labels;
use ursa_translate::{
    envoy::extensions::filters::{http::rbac::v3 as http_rbac, network::rbac::v3 as network_rbac},
    plan::{ListenerPlan, http_filter, network_filter, stat_name},
    policy::{Inbound, Outbound, Policy, PortRole, Sections},
};

use super::{Action, Conf, MeshTrafficPermission, RuleConf, by_identity, by_tags};

/// What Envoy's HTTP and network RBAC filters both take.
#[derive(Default)]
pub(super) struct Access {
    pub rules: Option<Rbac>,
    pub shadow_rules: Option<Rbac>,
    pub matcher: Option<Matcher>,
    pub shadow_matcher: Option<Matcher>,
}

impl Policy for MeshTrafficPermission {
    type Conf = Conf;
    type RuleConf = RuleConf;

    const ORDER: u16 = 1100;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).from(&self.from).rules(&self.rules)
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        if cx.scope.mtls.is_none() || cx.role == PortRole::ZoneIngress {
            return;
        }
        let rules = cx.rules::<Self>();
        let access = if rules.is_empty() && !cx.scope.has_identity() {
            let entries = cx.from::<Self>().filter_map(|(callers, conf)| Some((callers, conf.action?)));
            by_tags::access(&cx.scope.mesh.name, entries.collect())
        } else {
            if rules.iter().flat_map(|rule| by_identity::matches(rule.conf)).any(|each| each.sni.is_some()) {
                plan.inspect_tls();
            }
            by_identity::access(cx.scope, &rules)
        };
        enforce(&access, plan);
    }

    fn egress(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        let action = if cx.scope.mesh.forbid_external { Action::Deny } else { Action::Allow };
        enforce(&by_tags::access(&cx.scope.mesh.name, vec![(Labels::default(), action)]), plan);
    }
}

/// Only a chain that ends mesh TLS knows who is calling.
fn enforce(access: &Access, plan: &mut ListenerPlan) {
    let stat_prefix = format!("{}.", stat_name(plan.name()));
    for chain in plan.chains.iter_mut().filter(|chain| chain.tls.is_some()) {
        let (rules, shadow_rules) = (access.rules.clone(), access.shadow_rules.clone());
        let (matcher, shadow_matcher) = (access.matcher.clone(), access.shadow_matcher.clone());
        if let Some(http) = chain.http() {
            let config = http_rbac::Rbac { rules, shadow_rules, matcher, shadow_matcher, ..Default::default() };
            http.manager.http_filters.insert(0, http_filter("envoy.filters.http.rbac", &config));
        } else {
            let stat_prefix = stat_prefix.clone();
            let config =
                network_rbac::Rbac { rules, shadow_rules, matcher, shadow_matcher, stat_prefix, ..Default::default() };
            chain.chain.filters.insert(0, network_filter("envoy.filters.network.rbac", &config));
        }
    }
}
