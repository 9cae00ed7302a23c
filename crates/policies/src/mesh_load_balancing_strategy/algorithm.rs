//! How one endpoint is picked among equals.

use ursa_translate::envoy::{
    build,
    cluster::{
        Cluster,
        cluster::{LbConfig, LbPolicy, LeastRequestLbConfig, MaglevLbConfig, RingHashLbConfig, ring_hash_lb_config},
    },
    core::RuntimeDouble,
    route::route_action::{self, hash_policy},
};

use super::{Conf, HashFunction, HashPolicy, HashPolicyType, LeastRequest, LoadBalancer, LoadBalancerType, RingHash};
use crate::lower::{duration, uint32};

const DEFAULT_MIN_RING_SIZE: u32 = 1024;
const LARGEST_TABLE: u32 = 5_000_011;

pub(super) fn set(balancer: &LoadBalancer, cluster: &mut Cluster) {
    let (policy, config) = match balancer.r#type {
        LoadBalancerType::RoundRobin => (LbPolicy::RoundRobin, None),
        LoadBalancerType::Random => (LbPolicy::Random, None),
        LoadBalancerType::LeastRequest => (LbPolicy::LeastRequest, balancer.least_request.as_ref().map(least_request)),
        LoadBalancerType::RingHash => (LbPolicy::RingHash, balancer.ring_hash.as_ref().map(ring_hash)),
        LoadBalancerType::Maglev => {
            let table = |size: Option<u32>| MaglevLbConfig {
                table_size: size.and_then(|size| build::uint64(next_prime(size).into())),
            };
            (
                LbPolicy::Maglev,
                balancer.maglev.as_ref().map(|maglev| LbConfig::MaglevLbConfig(table(maglev.table_size))),
            )
        }
    };
    (cluster.lb_policy, cluster.lb_config) = (policy.into(), config);
}

fn least_request(conf: &LeastRequest) -> LbConfig {
    let bias = conf.active_request_bias.as_ref().and_then(|bias| bias.decimal());
    LbConfig::LeastRequestLbConfig(LeastRequestLbConfig {
        choice_count: uint32(conf.choice_count),
        active_request_bias: bias
            .map(|default_value| RuntimeDouble { default_value, runtime_key: "ursa.active_request_bias".into() }),
        ..Default::default()
    })
}

/// The two sizes may come from different policies, and Envoy refuses a minimum above the maximum.
fn ring_hash(conf: &RingHash) -> LbConfig {
    let cap = conf.max_ring_size.filter(|max| *max < conf.min_ring_size.unwrap_or(DEFAULT_MIN_RING_SIZE));
    let hash_function = match conf.hash_function.unwrap_or_default() {
        HashFunction::XxHash => ring_hash_lb_config::HashFunction::XxHash,
        HashFunction::MurmurHash2 => ring_hash_lb_config::HashFunction::MurmurHash2,
    };
    LbConfig::RingHashLbConfig(RingHashLbConfig {
        minimum_ring_size: cap.or(conf.min_ring_size).and_then(|size| build::uint64(size.into())),
        maximum_ring_size: conf.max_ring_size.and_then(|size| build::uint64(size.into())),
        hash_function: hash_function.into(),
    })
}

/// Envoy takes only a prime as the size of a Maglev table.
pub(super) fn next_prime(from: u32) -> u32 {
    let is_prime = |number: &u32| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
    (from.max(2)..LARGEST_TABLE).find(is_prime).unwrap_or(LARGEST_TABLE)
}

pub(super) fn hash_policies(conf: &Conf) -> Vec<route_action::HashPolicy> {
    let nested = conf.load_balancer.as_ref().and_then(|balancer| match balancer.r#type {
        LoadBalancerType::RingHash => balancer.ring_hash.as_ref()?.hash_policies.as_ref(),
        LoadBalancerType::Maglev => balancer.maglev.as_ref()?.hash_policies.as_ref(),
        _ => None,
    });
    conf.hash_policies.as_ref().or(nested).into_iter().flatten().filter_map(hash_policy).collect()
}

fn hash_policy(policy: &HashPolicy) -> Option<route_action::HashPolicy> {
    use hash_policy::{ConnectionProperties, Cookie, FilterState, Header, PolicySpecifier, QueryParameter};

    let specifier = match policy.r#type {
        HashPolicyType::Header => PolicySpecifier::Header(Header {
            header_name: policy.header.as_ref()?.name.to_string(),
            regex_rewrite: None,
        }),
        HashPolicyType::Cookie => {
            let cookie = policy.cookie.as_ref()?;
            let path = cookie.path.as_deref().unwrap_or_default().into();
            PolicySpecifier::Cookie(Cookie {
                name: cookie.name.to_string(),
                ttl: duration(cookie.ttl),
                path,
                attributes: Vec::new(),
            })
        }
        HashPolicyType::Connection | HashPolicyType::SourceIp => {
            let source_ip = policy.connection.as_ref()?.source_ip.unwrap_or_default();
            PolicySpecifier::ConnectionProperties(ConnectionProperties { source_ip })
        }
        HashPolicyType::QueryParameter => {
            PolicySpecifier::QueryParameter(QueryParameter { name: policy.query_parameter.as_ref()?.name.to_string() })
        }
        HashPolicyType::FilterState => {
            PolicySpecifier::FilterState(FilterState { key: policy.filter_state.as_ref()?.key.to_string() })
        }
    };
    Some(route_action::HashPolicy { terminal: policy.terminal.unwrap_or_default(), policy_specifier: Some(specifier) })
}
