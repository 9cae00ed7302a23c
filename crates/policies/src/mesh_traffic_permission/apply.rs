use ursa_envoy::pb::{envoy::config::rbac::v3::Rbac, xds::r#type::matcher::v3::Matcher};
use ursa_model::Labels;
use ursa_translate::{
    access::Permit,
    envoy::extensions::filters::{http::rbac::v3 as http_rbac, network::rbac::v3 as network_rbac},
    plan::{ListenerPlan, http_filter, network_filter, stat_name},
    policy::{Entry, Inbound, MatchedRule, Outbound, Policy, PortRole, Sections},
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

/// The entries that count on one port.
enum Basis<'a> {
    /// In ascending precedence.
    Tags(Vec<(&'a Entry, Labels, Action)>),
    Identity(Vec<MatchedRule<'a, RuleConf>>),
}

impl<'a> Basis<'a> {
    /// `None` where callers are not known.
    fn of(cx: &'a Inbound<'_>) -> Option<Self> {
        if cx.scope.mtls.is_none() || cx.role == PortRole::ZoneIngress {
            return None;
        }
        let rules = cx.rules::<MeshTrafficPermission>();
        if !rules.is_empty() || cx.scope.has_identity() {
            return Some(Self::Identity(rules));
        }
        let entries = cx.sourced_from::<MeshTrafficPermission>();
        Some(Self::Tags(entries.filter_map(|(entry, callers, conf)| Some((entry, callers, conf.action?))).collect()))
    }
}

impl Policy for MeshTrafficPermission {
    type Conf = Conf;
    type RuleConf = RuleConf;

    const ORDER: u16 = 1100;
    const GUARDS: bool = true;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).from(&self.from).rules(&self.rules)
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        let access = match Basis::of(cx) {
            None => return,
            Some(Basis::Tags(entries)) => {
                let entries = entries.into_iter().map(|(_, callers, action)| (callers, action));
                by_tags::access(&cx.scope.mesh.name, entries.collect())
            }
            Some(Basis::Identity(rules)) => {
                if rules.iter().flat_map(|rule| by_identity::matches(rule.conf)).any(|each| each.sni.is_some()) {
                    plan.inspect_tls();
                }
                by_identity::access(cx.scope, &rules)
            }
        };
        enforce(&access, plan);
    }

    fn permits(cx: &Inbound<'_>) -> Option<Vec<Permit>> {
        Some(match Basis::of(cx)? {
            Basis::Tags(entries) => by_tags::permits(&cx.scope.mesh.name, &entries),
            Basis::Identity(rules) => by_identity::permits(&rules),
        })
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
