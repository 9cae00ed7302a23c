//! Rules whose `matches` limit them to certain callers or server names.

pub mod predicate;
mod routes;

pub use routes::split_routes;
use ursa_model::Data;
use ursa_translate::{
    Scope,
    plan::{ChainPlan, ListenerPlan},
    policy::{MatchedRule, merge},
};

/// The merge of the rules that hold for a whole chain: those for all traffic, then those for its server name.
pub fn chain_conf<C: Data>(rules: &[MatchedRule<'_, C>], chain: &ChainPlan) -> Option<C> {
    let names_it = |rule: &&MatchedRule<'_, C>| {
        let name = rule.only.filter(|only| only.spiffe_id.is_none()).and_then(|only| only.sni.as_ref());
        name.is_some_and(|name| Some(name.value.as_str()) == chain.server_name())
    };
    let general = rules.iter().filter(|rule| rule.only.is_none());
    merge(general.chain(rules.iter().filter(names_it)).map(|rule| rule.conf))
}

/// Lets the listener see server names, if any rule tests them.
pub fn reveal_server_names<C>(scope: &Scope, rules: &[MatchedRule<'_, C>], plan: &mut ListenerPlan) {
    if scope.mtls.is_some() && rules.iter().any(|rule| rule.only.is_some_and(|only| only.sni.is_some())) {
        plan.inspect_tls();
    }
}
