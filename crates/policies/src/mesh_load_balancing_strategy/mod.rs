mod algorithm;
mod apply;
mod locality;
#[cfg(test)]
mod tests;
mod topology;
mod validate;

use ursa_model::{
    Check, Descriptor, Duration, Flow, IntOrString, Key, Labels, NoStatus, PolicyShape, Spec, Str, TargetRef, choices,
    policy::To, records,
};

records! {
    /// Chooses among a destination's endpoints: by algorithm, by locality within a zone, and by zone.
    pub struct MeshLoadBalancingStrategy {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[always]
        pub to: Vec<To<Conf>>,
    }

    pub struct Conf {
        /// Keeps calls near the caller. Any entry for a destination prefers the caller's zone, unless this is disabled.
        pub locality_awareness: Option<LocalityAwareness>,
        pub load_balancer: Option<LoadBalancer>,
        /// What RingHash and Maglev hash, in order.
        pub hash_policies: Option<Vec<HashPolicy>>,
    }

    pub struct LocalityAwareness {
        /// Spreads calls over all zones.
        pub disabled: Option<bool>,
        /// Preferences within the caller's zone. Without `topology` or `crossZone`, calls never leave the zone.
        pub local_zone: Option<LocalZone>,
        /// Where calls go when the caller's zone has too few healthy endpoints.
        pub cross_zone: Option<CrossZone>,
    }

    pub struct LocalZone {
        /// Favours endpoints that have the caller's value of a tag or label. An endpoint counts for its first match.
        pub affinity_tags: Option<Vec<AffinityTag>>,
        /// Routes by the localities within a zone, instead of `affinityTags`.
        pub topology: Option<Topology>,
    }

    pub struct AffinityTag {
        #[required]
        pub key: Str,
        /// Its share of calls, against 1 for the other endpoints. By default each tag gets 90% of what is left.
        pub weight: Option<u32>,
    }

    pub struct Topology {
        /// The tag or label that names a locality; `topology.kubernetes.io/zone` by default.
        pub key: Option<Str>,
        /// Priority by default.
        pub mode: Option<TopologyMode>,
        /// With fewer ready endpoints in the zone than this, calls spread evenly over them. 1 by default.
        pub min_endpoints: Option<u32>,
    }

    pub struct CrossZone {
        /// Tried in order. A zone that no rule names gets no calls.
        pub failover: Option<Vec<Failover>>,
        pub failover_threshold: Option<FailoverThreshold>,
    }

    pub struct Failover {
        /// The callers' zones that the rule is for; all by default.
        pub from: Option<FromZones>,
        #[required]
        pub to: ToZones,
    }

    pub struct FromZones {
        #[required]
        pub zones: Vec<Str>,
    }

    pub struct ToZones {
        #[required]
        pub r#type: ToZonesType,
        /// For Only and AnyExcept.
        pub zones: Option<Vec<Str>>,
    }

    pub struct FailoverThreshold {
        /// Calls start to spill over when fewer endpoints than this pass health checks. 50 by default.
        pub percentage: Option<IntOrString>,
    }

    /// Give the field that `type` names, if any.
    pub struct LoadBalancer {
        #[required]
        pub r#type: LoadBalancerType,
        pub round_robin: Option<NoSettings>,
        pub least_request: Option<LeastRequest>,
        pub ring_hash: Option<RingHash>,
        pub random: Option<NoSettings>,
        pub maglev: Option<Maglev>,
    }

    pub struct NoSettings {}

    pub struct LeastRequest {
        /// How many endpoints are drawn and compared. 2 by default.
        #[schemars(range(min = 2))]
        pub choice_count: Option<u32>,
        /// How strongly active requests lower an endpoint's weight, where weights differ. Quote a fraction: "1.5".
        pub active_request_bias: Option<IntOrString>,
    }

    pub struct RingHash {
        pub hash_function: Option<HashFunction>,
        /// A larger ring follows weights more closely. 1024 by default.
        #[schemars(range(min = 1, max = 8000000))]
        pub min_ring_size: Option<u32>,
        /// 8M by default.
        #[schemars(range(min = 1, max = 8000000))]
        pub max_ring_size: Option<u32>,
        /// The older place of `hashPolicies`.
        pub hash_policies: Option<Vec<HashPolicy>>,
    }

    pub struct Maglev {
        /// A prime number. A larger table moves fewer keys when endpoints change. 65537 by default.
        #[schemars(range(min = 1, max = 5000011))]
        pub table_size: Option<u32>,
        /// The older place of `hashPolicies`.
        pub hash_policies: Option<Vec<HashPolicy>>,
    }

    /// One property of a request. Give the field that `type` names.
    pub struct HashPolicy {
        #[required]
        pub r#type: HashPolicyType,
        /// Skips the later entries once there is a hash.
        pub terminal: Option<bool>,
        pub header: Option<Named>,
        pub cookie: Option<Cookie>,
        pub connection: Option<Connection>,
        pub query_parameter: Option<Named>,
        pub filter_state: Option<FilterState>,
    }

    pub struct Named {
        #[required]
        #[schemars(length(min = 1))]
        pub name: Str,
    }

    pub struct Cookie {
        #[required]
        #[schemars(length(min = 1))]
        pub name: Str,
        /// If given, a request without the cookie gets one that lasts this long.
        pub ttl: Option<Duration>,
        /// The path of that cookie.
        pub path: Option<Str>,
    }

    pub struct Connection {
        /// Hashes the client's address.
        #[serde(rename = "sourceIP")]
        pub source_ip: Option<bool>,
    }

    pub struct FilterState {
        /// The name of a hashable object that a filter has set.
        #[required]
        #[schemars(length(min = 1))]
        pub key: Str,
    }
}

choices! {
    pub enum TopologyMode {
        /// The caller's locality first, then the rest of the zone.
        Priority,
        /// As many local calls as leave every endpoint equally loaded.
        Balanced,
    }

    pub enum ToZonesType {
        /// Ends the list: later rules are not tried.
        None,
        Only,
        Any,
        AnyExcept,
    }

    pub enum LoadBalancerType {
        RoundRobin,
        LeastRequest,
        RingHash,
        Random,
        Maglev,
    }

    pub enum HashFunction {
        XxHash = "XXHash",
        MurmurHash2,
    }

    pub enum HashPolicyType {
        Header,
        Cookie,
        Connection,
        /// The older name of Connection.
        SourceIp = "SourceIP",
        QueryParameter,
        FilterState,
    }
}

impl Spec for MeshLoadBalancingStrategy {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshLoadBalancingStrategy", "meshloadbalancingstrategies", "mlbs")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }

    /// The `localZone` around a topology goes with it, since an empty one would end failover.
    fn for_kuma(&self) -> Option<(Self, &'static str)> {
        let mut plain = self.clone();
        for awareness in plain.to.iter_mut().filter_map(|to| to.default.locality_awareness.as_mut()) {
            awareness.local_zone.take_if(|local| local.topology.is_some());
        }
        (plain != *self).then_some((plain, "sent without localZone.topology, which Kuma lacks"))
    }
}
