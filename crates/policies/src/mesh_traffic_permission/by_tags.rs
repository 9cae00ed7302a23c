//! `from` entries: of those that match a caller's tags, the last decides.
//!
//! Listing every combination of tags would be exponential, and nesting one condition for each entry would pass Envoy's
//! depth limit. Halving the list gives an expression of size n log n and depth log n.

use ursa_envoy::pb::envoy::config::rbac::v3::{
    self as rbac, Permission, Principal, Rbac, permission,
    principal::{Authenticated, Identifier, Set},
};
use ursa_model::Labels;
use ursa_translate::{
    access::{self, Need, Permit},
    mtls::tag_id,
    plan::matchers,
    policy::Entry,
};

use super::{Action, apply::Access};

/// A condition on a caller.
#[derive(Clone, Debug, PartialEq)]
enum Test {
    Tags(Labels),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// `entries` are in ascending precedence.
pub(super) fn access(mesh: &str, mut entries: Vec<(Labels, Action)>) -> Access {
    let overridden = entries.iter().rposition(|(callers, _)| callers.is_empty()).unwrap_or(0);
    entries.drain(..overridden);
    let rbac = |action: rbac::rbac::Action, alternatives: Vec<Test>| {
        let principals: Vec<_> = alternatives.iter().map(|test| principal(mesh, test)).collect();
        let permissions = vec![Permission { rule: Some(permission::Rule::Any(true)) }];
        let policy = (!principals.is_empty()).then(|| rbac::Policy { permissions, principals, ..Default::default() });
        Rbac {
            action: action.into(),
            policies: policy.map(|policy| ("MeshTrafficPermission".into(), policy)).into_iter().collect(),
            ..Default::default()
        }
    };
    let shadowed = decided_as(&entries, &|action| action == Action::AllowWithShadowDeny);
    Access {
        rules: Some(rbac(rbac::rbac::Action::Allow, decided_as(&entries, &|action| action != Action::Deny))),
        shadow_rules: (!shadowed.is_empty()).then(|| rbac(rbac::rbac::Action::Deny, shadowed)),
        ..Access::default()
    }
}

/// What [`access()`] enforces, as a list of which the first that fits decides.
pub(super) fn permits(mesh: &str, entries: &[(&Entry, Labels, Action)]) -> Vec<Permit> {
    let permit = |(entry, callers, action): &(&Entry, Labels, Action)| Permit {
        policy: entry.source.named(),
        entry: format!("from[{}]", entry.index).into(),
        action: match action {
            Action::Allow => access::Action::Allow,
            Action::AllowWithShadowDeny => access::Action::AllowWithShadowDeny,
            Action::Deny => access::Action::Deny,
        },
        needs: Need::of_tags(mesh, callers),
    };
    entries.iter().rev().map(permit).collect()
}

/// Tests of which one holds exactly when the last matching entry has a `wanted` action.
fn decided_as(entries: &[(Labels, Action)], wanted: &dyn Fn(Action) -> bool) -> Vec<Test> {
    if let [] | [_] = entries {
        return entries
            .iter()
            .filter(|(_, action)| wanted(*action))
            .map(|(tags, _)| Test::Tags(tags.clone()))
            .collect();
    }
    let (lower, higher) = entries.split_at(entries.len() / 2);
    let mut tests = decided_as(lower, wanted);
    let contrary: Vec<_> =
        higher.iter().filter(|(_, action)| !wanted(*action)).map(|(tags, _)| Test::Tags(tags.clone())).collect();
    if !tests.is_empty() && !contrary.is_empty() {
        tests = vec![Test::All(vec![Test::Any(tests), Test::Not(Box::new(Test::Any(contrary)))])];
    }
    let everyone = Test::Tags(Labels::default());
    if !tests.contains(&everyone) {
        tests.extend(decided_as(higher, wanted));
    }
    tests
}

fn principal(mesh: &str, test: &Test) -> Principal {
    let each = |tests: &[Test]| tests.iter().map(|test| principal(mesh, test)).collect();
    match test {
        Test::Not(test) => identified(Identifier::NotId(Box::new(principal(mesh, test)))),
        Test::All(tests) => set(Identifier::AndIds, each(tests)),
        Test::Any(tests) => set(Identifier::OrIds, each(tests)),
        Test::Tags(tags) if tags.is_empty() => identified(Identifier::Any(true)),
        Test::Tags(tags) => {
            let sans = tags.iter().map(|(key, value)| {
                let uri = tag_id(mesh, key, value);
                identified(Identifier::Authenticated(Authenticated { principal_name: Some(matchers::exact(uri)) }))
            });
            set(Identifier::AndIds, sans.collect())
        }
    }
}

fn identified(identifier: Identifier) -> Principal {
    Principal { identifier: Some(identifier) }
}

fn set(combine: fn(Set) -> Identifier, ids: Vec<Principal>) -> Principal {
    <[Principal; 1]>::try_from(ids).map_or_else(|ids| identified(combine(Set { ids })), |[only]| only)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Test {
        fn holds(&self, caller: &Labels) -> bool {
            match self {
                Self::Tags(tags) => caller.includes(tags),
                Self::Not(test) => !test.holds(caller),
                Self::All(tests) => tests.iter().all(|test| test.holds(caller)),
                Self::Any(tests) => tests.iter().any(|test| test.holds(caller)),
            }
        }

        fn size(&self) -> usize {
            match self {
                Self::Tags(_) => 1,
                Self::Not(test) => test.size(),
                Self::All(tests) | Self::Any(tests) => tests.iter().map(Self::size).sum(),
            }
        }
    }

    fn random_tags(rng: &mut fastrand::Rng, keys: usize) -> Labels {
        (0..keys).map(|_| (format!("k{}", rng.u8(..5)), format!("v{}", rng.u8(..2)))).collect()
    }

    fn random_entries(rng: &mut fastrand::Rng, count: usize) -> Vec<(Labels, Action)> {
        (0..count)
            .map(|_| (rng.usize(..4), *rng.choice(Action::ALL).unwrap(), rng.fork()))
            .map(|(keys, action, mut rng)| (random_tags(&mut rng, keys), action))
            .collect()
    }

    #[test]
    fn the_last_matching_entry_decides() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let entries = random_entries(&mut rng, seed as usize % 12);
            let allowed = Test::Any(decided_as(&entries, &|action| action != Action::Deny));
            for _ in 0..20 {
                let caller = random_tags(&mut rng, 6);
                let last = entries.iter().rev().find(|(tags, _)| caller.includes(tags));
                assert_eq!(
                    allowed.holds(&caller),
                    last.is_some_and(|(_, action)| *action != Action::Deny),
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn many_overlapping_entries_stay_small() {
        let entries = random_entries(&mut fastrand::Rng::with_seed(1), 256);
        assert!(Test::Any(decided_as(&entries, &|action| action != Action::Deny)).size() <= 256 * 5);
    }
}
