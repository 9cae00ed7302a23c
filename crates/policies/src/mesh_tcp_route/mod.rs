mod apply;
#[cfg(test)]
mod tests;

use ursa_model::{
    Check, Descriptor, Flow, Key, Labels, NoStatus, PolicyShape, Spec,
    TargetKind::{Mesh, MeshExternalService, MeshGateway, MeshMultiZoneService, MeshService},
    TargetRef,
    policy::{BackendRef, validate},
    records,
};

records! {
    /// Sends a destination's connections to other destinations. A MeshHTTPRoute for the same one wins over it.
    pub struct MeshTcpRoute {
        /// The callers that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[schemars(length(min = 1))]
        pub to: Vec<To>,
    }

    pub struct To {
        /// The destination whose connections are routed.
        #[required]
        pub target_ref: TargetRef,
        #[required]
        #[schemars(length(max = 1))]
        pub rules: Vec<Rule>,
    }

    pub struct Rule {
        #[required]
        pub default: RuleConf,
    }

    pub struct RuleConf {
        /// Where the connections go.
        pub backend_refs: Option<Vec<BackendRef>>,
    }
}

impl Spec for MeshTcpRoute {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshTCPRoute", "meshtcproutes", "mtcpr")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        let kinds: &[_] = match validate::top_level(self.target_ref.as_ref(), &[MeshGateway], false, labels, check) {
            MeshGateway => &[Mesh],
            _ => &[MeshService, MeshExternalService, MeshMultiZoneService],
        };
        crate::checks::optional_sections(self.to.len(), 0, 0, check);
        check.each("to", &self.to, |to, check| {
            to.target_ref.validate(kinds, &mut check.field("targetRef"));
            check.each("rules", &to.rules, |rule, check| {
                let backends = rule.default.backend_refs.as_deref().unwrap_or_default();
                check.field("default.backendRefs").require(!backends.is_empty(), "needs at least one backend");
                validate::backend_refs(backends, &mut check.field("default"));
            });
        });
    }
}
