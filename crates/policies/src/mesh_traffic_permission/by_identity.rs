//! `rules` entries: every deny comes before any allow, whichever policies they are in, and the rest are denied.

use ursa_envoy::pb::{
    envoy::config::rbac::v3::{self as rbac, rbac::Action},
    xds::r#type::matcher::v3::{
        Matcher,
        matcher::{MatcherList, MatcherType, OnMatch, matcher_list::FieldMatcher},
    },
};
use ursa_model::policy::Match;
use ursa_translate::{
    Scope,
    access::{self, Need, Permit},
    policy::MatchedRule,
};

use super::{RuleConf, apply::Access};
use crate::callers::predicate;

pub(super) fn matches(conf: &RuleConf) -> impl Iterator<Item = &Match> {
    [&conf.deny, &conf.allow, &conf.allow_with_shadow_deny].into_iter().flatten().flatten()
}

pub(super) fn access(scope: &Scope, rules: &[MatchedRule<'_, RuleConf>]) -> Access {
    let each = |action: Action, lists: fn(&RuleConf) -> [&Option<Vec<Match>>; 2]| -> Vec<FieldMatcher> {
        let field = |rule: &MatchedRule<'_, RuleConf>| {
            let callers =
                lists(rule.conf).into_iter().flatten().flatten().filter_map(|each| predicate::of(scope, each));
            let predicate = predicate::any(callers)?;
            Some(FieldMatcher {
                predicate: Some(predicate),
                on_match: Some(verdict(action, rule.entry.source.kri.to_string())),
            })
        };
        rules.iter().filter_map(field).collect()
    };
    let mut enforced = each(Action::Deny, |conf| [&conf.deny, &None]);
    enforced.extend(each(Action::Allow, |conf| [&conf.allow, &conf.allow_with_shadow_deny]));
    let shadowed = each(Action::Deny, |conf| [&conf.allow_with_shadow_deny, &None]);
    Access {
        matcher: Some(first_match(enforced, Action::Deny)),
        shadow_matcher: (!shadowed.is_empty()).then(|| first_match(shadowed, Action::Allow)),
        ..Access::default()
    }
}

/// What [`access()`] enforces, in the same order.
pub(super) fn permits(rules: &[MatchedRule<'_, RuleConf>]) -> Vec<Permit> {
    let denying = rules.iter().map(|rule| (rule.entry, "deny", access::Action::Deny, &rule.conf.deny));
    let allowing = rules.iter().flat_map(|&MatchedRule { entry, conf, .. }| {
        let shadowed =
            (entry, "allowWithShadowDeny", access::Action::AllowWithShadowDeny, &conf.allow_with_shadow_deny);
        [(entry, "allow", access::Action::Allow, &conf.allow), shadowed]
    });
    let mut permits = Vec::new();
    for (entry, list, action, callers) in denying.chain(allowing) {
        let needs = callers.iter().flatten().map(Need::of_match).enumerate().filter(|(_, needs)| !needs.is_empty());
        permits.extend(needs.map(|(index, needs)| Permit {
            policy: entry.source.named(),
            entry: format!("rules[{}].default.{list}[{index}]", entry.index).into(),
            action,
            needs,
        }));
    }
    permits
}

fn first_match(matchers: Vec<FieldMatcher>, otherwise: Action) -> Matcher {
    Matcher {
        matcher_type: (!matchers.is_empty()).then_some(MatcherType::MatcherList(MatcherList { matchers })),
        on_no_match: Some(Box::new(verdict(otherwise, "default".into()))),
    }
}

fn verdict(action: Action, name: String) -> OnMatch {
    predicate::action("envoy.filters.rbac.action", &rbac::Action { name, action: action.into() })
}
