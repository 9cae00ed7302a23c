use ursa_model::{Check, Labels, TargetKind, policy::validate};

use super::{MeshTrafficPermission, RuleConf};

pub(super) fn policy(policy: &MeshTrafficPermission, labels: &Labels, check: &mut Check<'_>) {
    validate::top_level(policy.target_ref.as_ref(), &[], true, labels, check);
    validate::sections(0, policy.from.len(), policy.rules.len(), check);
    validate::from(&policy.from, validate::CALLERS, check, |conf, check| {
        check.field("action").require(conf.action.is_some(), "is required: Allow, Deny or AllowWithShadowDeny");
    });
    check.each("from", &policy.from, |entry, check| {
        if entry.target_ref.kind == TargetKind::MeshService {
            check.field("targetRef.kind").warn("MeshService is deprecated here; use MeshSubset with kuma.io/service");
        }
    });
    validate::rules(&policy.rules, check, rule);
}

fn rule(conf: &RuleConf, check: &mut Check<'_>) {
    let lists = [("deny", &conf.deny), ("allowWithShadowDeny", &conf.allow_with_shadow_deny), ("allow", &conf.allow)];
    let has_entry = lists.iter().any(|(_, list)| list.as_ref().is_some_and(|list| !list.is_empty()));
    check.require(has_entry, "needs an entry in allow, allowWithShadowDeny or deny");
    for (name, list) in lists {
        check.each(name, list.iter().flatten(), |each, check| each.validate(check));
    }
}
