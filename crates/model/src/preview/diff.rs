use super::{Difference, Named};
use crate::Str;

records! {
    /// What an apply would do.
    pub struct Preview {
        /// Those that would change.
        #[always]
        pub resources: Vec<ResourceChange>,
        /// The proxies whose configuration would change, largest group first.
        #[always]
        pub groups: Vec<ProxyGroup>,
        #[always]
        pub calls: Vec<CallChange>,
        /// What a zone would refuse, or could not translate.
        #[always]
        pub setbacks: Vec<Setback>,
        /// Where the effect is not known.
        #[always]
        pub not_previewed: Vec<NotPreviewed>,
    }

    pub struct ResourceChange {
        #[always]
        #[serde(rename = "type")]
        pub kind: Str,
        pub mesh: Str,
        #[always]
        pub name: Str,
        #[always]
        pub result: Effect,
        #[always]
        pub differences: Vec<Difference>,
        /// Some of it is secret, or is not the caller's to read, and is left out.
        pub hidden: bool,
    }

    /// Proxies whose resources would change in the same ways.
    pub struct ProxyGroup {
        /// Dataplane, ZoneIngress or ZoneEgress.
        #[always]
        #[serde(rename = "type")]
        pub kind: Str,
        pub mesh: Str,
        #[always]
        pub result: Effect,
        #[always]
        pub proxies: Vec<Party>,
        /// Empty for proxies that would come or go.
        #[always]
        pub changes: Vec<EnvoyChange>,
        /// How many more changes there are.
        pub omitted: usize,
    }

    /// Envoy resources that would change in the same way.
    pub struct EnvoyChange {
        /// Listener, Route, Cluster, Endpoints or Secret.
        #[always]
        #[serde(rename = "type")]
        pub kind: Str,
        /// Each proxy of the group has at least one of them.
        #[always]
        pub names: Vec<Str>,
        #[always]
        pub result: Effect,
        /// Empty for a secret.
        #[always]
        pub differences: Vec<Difference>,
    }

    /// A proxy or a service.
    #[derive(PartialOrd, Ord)]
    pub struct Party {
        #[always]
        pub zone: Str,
        #[always]
        pub name: Str,
    }

    /// Calls from each of some services to each of some others.
    pub struct CallChange {
        #[always]
        pub mesh: Str,
        /// Whether they would become allowed, and not denied.
        #[always]
        pub allowed: bool,
        #[always]
        pub from: Vec<Party>,
        #[always]
        pub to: Vec<Party>,
        /// The permission that would decide, if one does.
        pub policy: Option<Named>,
        #[always]
        pub reason: String,
    }

    pub struct Setback {
        #[always]
        pub zone: Str,
        pub mesh: Str,
        /// The resource to mend.
        #[always]
        pub resource: Named,
        #[always]
        pub message: String,
    }

    pub struct NotPreviewed {
        /// Empty if it is not for a zone's sake.
        pub zone: Str,
        #[always]
        pub reason: String,
    }
}

choices! {
    pub enum Effect {
        Changed = "changed",
        Created = "created",
        Deleted = "deleted",
    }
}

impl Effect {
    pub fn between<T>(before: &Option<T>, after: &Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Created,
            (_, None) => Self::Deleted,
            _ => Self::Changed,
        }
    }
}

impl ProxyGroup {
    /// Joins the groups of several zones, and puts the largest first.
    pub fn merge(groups: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut merged, mut positions) = (Vec::<Self>::new(), std::collections::HashMap::new());
        for group in groups {
            let changes = group.changes.iter().map(|it| (it.kind.clone(), it.result, it.differences.clone()));
            let effect = (group.kind.clone(), group.mesh.clone(), group.result, changes.collect::<Vec<_>>());
            // What was omitted may differ.
            let position = (group.omitted == 0).then(|| *positions.entry(effect).or_insert(merged.len()));
            let Some(same) = position.and_then(|position| merged.get_mut(position)) else {
                merged.push(group);
                continue;
            };
            same.proxies.extend(group.proxies);
            for (own, other) in same.changes.iter_mut().zip(group.changes) {
                own.names.extend(other.names);
                own.names.sort();
                own.names.dedup();
            }
        }
        merged.sort_by_key(|group| std::cmp::Reverse(group.proxies.len()));
        merged
    }
}
