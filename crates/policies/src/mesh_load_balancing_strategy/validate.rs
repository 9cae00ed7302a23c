use ursa_model::{
    Check, Labels, Str,
    TargetKind::{Mesh, MeshGateway, MeshHTTPRoute, MeshMultiZoneService, MeshService},
    TargetRef,
    policy::validate,
};

use super::{
    Conf, CrossZone, HashPolicy, HashPolicyType, LoadBalancer, LoadBalancerType, LocalZone, MeshLoadBalancingStrategy,
    ToZonesType,
};

/// Each rule takes a priority, of which Envoy has 128.
const MOST_FAILOVER_RULES: usize = 100;

pub(super) fn policy(policy: &MeshLoadBalancingStrategy, labels: &Labels, check: &mut Check<'_>) {
    let top = validate::top_level(policy.target_ref.as_ref(), &[MeshGateway], false, labels, check);
    if policy.to.is_empty() {
        check.warn("has no entries, so it does nothing");
    }
    check.each("to", &policy.to, |entry, check| {
        let kinds: &[_] = match top {
            MeshGateway if entry.default.load_balancer.is_some() => &[Mesh],
            MeshGateway => &[Mesh, MeshService, MeshMultiZoneService],
            _ => &[Mesh, MeshService, MeshMultiZoneService, MeshHTTPRoute],
        };
        entry.target_ref.validate(kinds, &mut check.field("targetRef"));
        conf(&entry.default, &entry.target_ref, &mut check.field("default"));
    });
}

fn conf(conf: &Conf, target: &TargetRef, check: &mut Check<'_>) {
    check.each("hashPolicies", conf.hash_policies.iter().flatten(), hash_policy);
    if target.kind == MeshHTTPRoute {
        let reason = "cannot be set for a route, which takes only hashPolicies";
        check.field("loadBalancer").require(conf.load_balancer.is_none(), reason);
        check.field("localityAwareness").require(conf.locality_awareness.is_none(), reason);
        return;
    }
    check.optional("loadBalancer", conf.load_balancer.as_ref(), |balancer, check| {
        load_balancer(balancer, conf.hash_policies.is_some(), check);
    });
    check.optional("localityAwareness", conf.locality_awareness.as_ref(), |awareness, check| {
        check.optional("localZone", awareness.local_zone.as_ref(), local_zone);
        check.optional("crossZone", awareness.cross_zone.as_ref(), |zones, check| {
            let one_zone = target.kind == MeshService
                && (target.section_name.iter().any(|name| !name.is_empty())
                    || target.labels.iter().any(|labels| !labels.is_empty()));
            check.require(
                !one_zone,
                "cannot be set for a MeshService, which is in one zone; use a MeshMultiZoneService",
            );
            cross_zone(zones, check);
        });
    });
}

fn local_zone(zone: &LocalZone, check: &mut Check<'_>) {
    let tags = zone.affinity_tags.as_deref().unwrap_or_default();
    check.each("affinityTags", tags, |tag, check| {
        check.field("key").filled(&tag.key);
        check.field("weight").nonzero(tag.weight);
    });
    let weighted = tags.iter().filter(|tag| tag.weight.is_some()).count();
    check.field("affinityTags").require(weighted == 0 || weighted == tags.len(), "give every tag a weight, or none");
    check.optional("topology", zone.topology.as_ref(), |topology, check| {
        check.require(tags.is_empty(), "cannot be given together with affinityTags");
        check.optional("key", topology.key.as_ref(), |key, check| check.filled(key));
        check.field("minEndpoints").nonzero(topology.min_endpoints);
    });
}

fn cross_zone(zones: &CrossZone, check: &mut Check<'_>) {
    let rules = zones.failover.as_deref().unwrap_or_default();
    check
        .field("failover")
        .require(rules.len() <= MOST_FAILOVER_RULES, format!("must have at most {MOST_FAILOVER_RULES} rules"));
    check.each("failover", rules, |rule, check| {
        check.optional("from", rule.from.as_ref(), |from, check| {
            check.field("zones").require(!from.zones.is_empty(), "must name a zone; leave `from` out for all zones");
            check.each("zones", &from.zones, |zone: &Str, check| check.filled(zone));
        });
        let (listed, kind) = (rule.to.zones.iter().any(|zones| !zones.is_empty()), rule.to.r#type);
        match kind {
            ToZonesType::Any | ToZonesType::None => {
                check.field("to.zones").require(!listed, format!("must be empty with type {kind}"))
            }
            ToZonesType::Only | ToZonesType::AnyExcept => {
                check.field("to.zones").require(listed, format!("must name a zone with type {kind}"))
            }
        }
    });
    check.optional("failoverThreshold.percentage", zones.failover_threshold.as_ref(), |threshold, check| {
        let fits = threshold
            .percentage
            .as_ref()
            .and_then(|share| share.decimal())
            .is_some_and(|share| share > 0.0 && share <= 100.0);
        check.require(fits, "must be a number above 0 and up to 100, such as 70 or \"12.5\"");
    });
}

fn load_balancer(balancer: &LoadBalancer, hashes_at_top: bool, check: &mut Check<'_>) {
    let LoadBalancer { r#type, least_request, ring_hash, maglev, .. } = balancer;
    for (name, own_type, given) in [
        ("leastRequest", LoadBalancerType::LeastRequest, least_request.is_some()),
        ("ringHash", LoadBalancerType::RingHash, ring_hash.is_some()),
        ("maglev", LoadBalancerType::Maglev, maglev.is_some()),
    ] {
        if given && own_type != *r#type {
            check.field(name).warn("has no effect with this type");
        }
    }
    let nested = |policies: &Option<Vec<HashPolicy>>, check: &mut Check<'_>| {
        let Some(policies) = policies else { return };
        check.field("hashPolicies").require(!hashes_at_top, "is also given beside loadBalancer; keep that one");
        check.field("hashPolicies").warn("is deprecated here; move it beside loadBalancer");
        check.each("hashPolicies", policies, hash_policy);
    };
    let bias = least_request.as_ref().and_then(|settings| settings.active_request_bias.as_ref());
    check.optional("leastRequest.activeRequestBias", bias, |bias, check| {
        check.require(
            bias.decimal().is_some_and(|bias| bias >= 0.0),
            "must be a number of 0 or more, such as 1 or \"1.5\"",
        );
    });
    check.optional("ringHash", ring_hash.as_ref(), |ring, check| {
        if ring.min_ring_size.zip(ring.max_ring_size).is_some_and(|(min, max)| min > max) {
            check.field("minRingSize").warn("is above maxRingSize, which is used instead");
        }
        nested(&ring.hash_policies, check);
    });
    check.optional("maglev", maglev.as_ref(), |maglev, check| {
        if let Some(size) = maglev.table_size.filter(|size| super::algorithm::next_prime(*size) != *size) {
            check
                .field("tableSize")
                .warn(format!("is not a prime number, so {} is used", super::algorithm::next_prime(size)));
        }
        nested(&maglev.hash_policies, check);
    });
}

fn hash_policy(policy: &HashPolicy, check: &mut Check<'_>) {
    let chosen = match policy.r#type {
        HashPolicyType::Header => "header",
        HashPolicyType::Cookie => "cookie",
        HashPolicyType::Connection | HashPolicyType::SourceIp => "connection",
        HashPolicyType::QueryParameter => "queryParameter",
        HashPolicyType::FilterState => "filterState",
    };
    let present = [
        ("header", policy.header.is_some()),
        ("cookie", policy.cookie.is_some()),
        ("connection", policy.connection.is_some()),
        ("queryParameter", policy.query_parameter.is_some()),
        ("filterState", policy.filter_state.is_some()),
    ];
    check.variants(chosen, &present);
    check.optional("header.name", policy.header.as_ref(), |header, check| check.single_line(&header.name));
    check.optional("cookie", policy.cookie.as_ref(), |cookie, check| {
        check.field("name").single_line(&cookie.name);
        check.field("ttl").not_negative(cookie.ttl);
        check.optional("path", cookie.path.as_ref(), |path, check| {
            check.require(path.starts_with('/'), "must start with /");
            check.single_line(path);
        });
    });
}
