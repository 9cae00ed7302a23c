mod apply;
mod by_identity;
mod by_tags;
mod validate;

use ursa_model::{
    Check, Descriptor, Flow, Key, Labels, NoStatus, PolicyShape, Spec, TargetRef, choices,
    policy::{From, Match, Rule},
    records,
};

records! {
    /// Says who may call the selected proxies. Under mTLS, whatever no permission allows is denied.
    pub struct MeshTrafficPermission {
        /// The proxies that it protects; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        /// Callers by their tags.
        pub from: Vec<From<Conf>>,
        /// Callers by their SPIFFE ID. On an inbound with rules, `from` entries do not count.
        pub rules: Vec<Rule<RuleConf>>,
    }

    pub struct Conf {
        pub action: Option<Action>,
    }

    pub struct RuleConf {
        /// Traffic to refuse. It wins over every allow.
        pub deny: Option<Vec<Match>>,
        /// Traffic to allow, but to count as if it had been denied.
        pub allow_with_shadow_deny: Option<Vec<Match>>,
        /// Traffic to allow.
        pub allow: Option<Vec<Match>>,
    }
}

choices! {
    /// What happens to the callers' traffic.
    pub enum Action {
        Deny,
        Allow,
        /// Allowed, but counted as if it had been denied.
        AllowWithShadowDeny,
    }
}

impl Spec for MeshTrafficPermission {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: false, from: true, rules: true, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshTrafficPermission", "meshtrafficpermissions", "mtp")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
