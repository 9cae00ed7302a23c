use ursa_envoy::pack;
use ursa_model::{Duration, common::Protocol};
use ursa_translate::{
    envoy::{
        extensions::retry::{
            host::{omit_host_metadata::v3::OmitHostMetadataConfig, previous_hosts::v3::PreviousHostsPredicate},
            priority::previous_priorities::v3::PreviousPrioritiesConfig,
        },
        route::{
            RetryPolicy,
            retry_policy::{
                RateLimitedRetryBackOff, ResetHeader, ResetHeaderFormat, RetryBackOff, RetryHostPredicate,
                RetryPriority, retry_host_predicate, retry_priority,
            },
        },
    },
    plan::{ListenerPlan, lb_metadata, matchers},
    policy::{Outbound, Policy, Sections},
};

use super::{
    BackOff, Conf, Grpc, GrpcRetryOn, HostSelection, Http, HttpRetryOn, MeshRetry, Predicate, RateLimitedBackOff,
    ResetFormat,
};
use crate::lower::{duration, header_matcher, uint32};

const HTTP_CONDITIONS: [&str; 3] = ["gateway-error", "connect-failure", "refused-stream"];
const GRPC_CONDITIONS: &str =
    "cancelled,connect-failure,gateway-error,refused-stream,reset,resource-exhausted,unavailable";
const BASE_INTERVAL: Duration = Duration::from_millis(25);

impl Policy for MeshRetry {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 1400;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).to(&self.to)
    }

    fn outbound_listener(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        let conf = cx.conf::<Self>().unwrap_or_default();
        for tcp in plan.tcp() {
            tcp.max_connect_attempts =
                uint32(conf.tcp.as_ref().and_then(|tcp| tcp.max_connect_attempt).map(|attempts| attempts.max(1)));
        }
        for route in plan.http().flat_map(|http| &mut http.routes) {
            let own = cx.route_conf::<Self>(route).and_then(|conf| retries(&conf, cx.destination.protocol));
            if let Some(action) = route.action() {
                let policy = own.or_else(|| retries(&conf, cx.destination.protocol));
                action.retry_policy = policy.filter(|policy| policy.num_retries != uint32(Some(0)));
            }
        }
    }
}

fn retries(conf: &Conf, protocol: Protocol) -> Option<RetryPolicy> {
    if protocol == Protocol::Grpc { conf.grpc.as_ref().map(grpc) } else { conf.http.as_ref().map(http) }
}

fn grpc(conf: &Grpc) -> RetryPolicy {
    let conditions = conf.retry_on.iter().flatten().map(|condition| match condition {
        GrpcRetryOn::Canceled => "cancelled",
        GrpcRetryOn::DeadlineExceeded => "deadline-exceeded",
        GrpcRetryOn::Internal => "internal",
        GrpcRetryOn::ResourceExhausted => "resource-exhausted",
        GrpcRetryOn::Unavailable => "unavailable",
    });
    let retry_on = conditions.collect::<Vec<_>>().join(",");
    RetryPolicy {
        retry_on: if retry_on.is_empty() { GRPC_CONDITIONS.into() } else { retry_on },
        num_retries: uint32(conf.num_retries),
        per_try_timeout: duration(conf.per_try_timeout),
        retry_back_off: conf.back_off.as_ref().map(back_off),
        rate_limited_retry_back_off: conf.rate_limited_back_off.as_ref().and_then(rate_limited_back_off),
        ..Default::default()
    }
}

fn http(conf: &Http) -> RetryPolicy {
    let mut policy = RetryPolicy {
        num_retries: uint32(conf.num_retries),
        per_try_timeout: duration(conf.per_try_timeout),
        retry_back_off: conf.back_off.as_ref().map(back_off),
        rate_limited_retry_back_off: conf.rate_limited_back_off.as_ref().and_then(rate_limited_back_off),
        retriable_headers: conf.retriable_response_headers.iter().flatten().map(header_matcher).collect(),
        host_selection_retry_max_attempts: conf.host_selection_max_attempts.unwrap_or_default(),
        ..Default::default()
    };
    let mut conditions = Vec::new();
    for each in conf.retry_on.iter().flatten().filter_map(|text| HttpRetryOn::parse(text)) {
        match each {
            HttpRetryOn::Condition(name) => conditions.push(name),
            HttpRetryOn::Status(code) => policy.retriable_status_codes.push(code),
            HttpRetryOn::Method(method) => {
                policy.retriable_request_headers.push(matchers::header(":method", matchers::exact(method)))
            }
        }
    }
    policy.retriable_request_headers.extend(conf.retriable_request_headers.iter().flatten().map(header_matcher));
    if conditions.is_empty() {
        conditions.extend(HTTP_CONDITIONS);
    }
    // Envoy looks at the codes and the headers only if these conditions say so.
    conditions.extend((!policy.retriable_status_codes.is_empty()).then_some("retriable-status-codes"));
    conditions.extend((!policy.retriable_headers.is_empty()).then_some("retriable-headers"));
    policy.retry_on = conditions.join(",");
    conf.host_selection.iter().flatten().for_each(|selection| select_hosts(selection, &mut policy));
    policy
}

/// The two intervals may come from different policies, and Envoy refuses a maximum below the base.
fn back_off(conf: &BackOff) -> RetryBackOff {
    let base = conf.base_interval.unwrap_or(BASE_INTERVAL);
    let base = conf.max_interval.map_or(base, |max| base.min(max));
    let at_least_a_millisecond = |interval: Duration| interval.max(Duration::from_millis(1));
    RetryBackOff {
        base_interval: duration(Some(at_least_a_millisecond(base))),
        max_interval: duration(conf.max_interval.map(at_least_a_millisecond)),
    }
}

fn rate_limited_back_off(conf: &RateLimitedBackOff) -> Option<RateLimitedRetryBackOff> {
    let headers = conf.reset_headers.as_ref().filter(|headers| !headers.is_empty())?.iter().map(|header| {
        let format = match header.format {
            ResetFormat::Seconds => ResetHeaderFormat::Seconds,
            ResetFormat::UnixTimestamp => ResetHeaderFormat::UnixTimestamp,
        };
        ResetHeader { name: header.name.to_string(), format: format.into() }
    });
    Some(RateLimitedRetryBackOff { reset_headers: headers.collect(), max_interval: duration(conf.max_interval) })
}

fn select_hosts(selection: &HostSelection, policy: &mut RetryPolicy) {
    let predicate = |name: &str, config| RetryHostPredicate {
        name: format!("envoy.retry_host_predicates.{name}"),
        config_type: Some(retry_host_predicate::ConfigType::TypedConfig(config)),
    };
    match selection.predicate {
        Predicate::OmitPreviousHosts => {
            policy.retry_host_predicate.push(predicate("previous_hosts", pack(&PreviousHostsPredicate {})))
        }
        Predicate::OmitHostsWithTags => {
            let config = OmitHostMetadataConfig { metadata_match: selection.tags.as_ref().and_then(lb_metadata) };
            policy.retry_host_predicate.push(predicate("omit_host_metadata", pack(&config)));
        }
        Predicate::OmitPreviousPriorities => {
            let config = PreviousPrioritiesConfig { update_frequency: selection.update_frequency.max(1) };
            policy.retry_priority = Some(RetryPriority {
                name: "envoy.retry_priorities.previous_priorities".into(),
                config_type: Some(retry_priority::ConfigType::TypedConfig(pack(&config))),
            });
        }
    }
}
