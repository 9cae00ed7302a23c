use ursa_envoy::{
    pack,
    pb::xds::r#type::matcher::v3::{
        Matcher,
        matcher::{
            MatcherList, MatcherType,
            matcher_list::{FieldMatcher, Predicate},
        },
    },
};
use ursa_model::{Duration, Labels};
use ursa_translate::{
    envoy::{
        core::TypedExtensionConfig,
        extensions::{
            common::matching::v3::ExtensionWithMatcher,
            filters::{
                common::{
                    fault::v3::{FaultDelay, FaultRateLimit, fault_delay, fault_rate_limit},
                    matcher::action::v3::SkipFilter,
                },
                http::fault::v3::{FaultAbort, HttpFault, fault_abort::ErrorType},
            },
        },
        hcm::HttpFilter,
        route::HeaderMatcher,
    },
    plan::{ListenerPlan, http_filter, matchers},
    policy::{Inbound, Outbound, Policy, PortRole, Sections},
};

use super::{Conf, Fault, MeshFaultInjection};
use crate::{
    callers::{self, predicate},
    headers::{CALLER_TAGS, caller_tags},
    lower::{duration, fraction},
};

const FILTER: &str = "envoy.filters.http.fault";

impl Policy for MeshFaultInjection {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 800;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).to(&self.to).from(&self.from).rules(&self.rules)
    }

    /// Callers say who they are, as `from` entries must work without mTLS too.
    fn outbound_listener(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        if cx.mesh_has::<Self>() {
            plan.http().for_each(|http| http.config.request_headers_to_add.extend(caller_tags(cx.scope)));
        }
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        let rules = cx.rules::<Self>();
        let mut filters = if rules.is_empty() && cx.role == PortRole::Service { by_tags(cx) } else { Vec::new() };
        for rule in &rules {
            let (name, only) =
                (rule.entry.source.kri.to_string(), rule.only.and_then(|only| predicate::of(cx.scope, only)));
            filters.extend(rule.conf.http.iter().flatten().map(|fault| match &only {
                Some(only) => only_if(&name, only.clone(), &lower(fault)),
                None => http_filter(&name, &lower(fault)),
            }));
        }
        plan.http().for_each(|http| http.manager.http_filters.extend_from_slice(&filters));
        if cx.role == PortRole::Service {
            callers::reveal_server_names(cx.scope, &rules, plan);
        }
    }
}

/// Of the `from` entries that match a caller, the last decides. So each one excludes the callers of those after it.
fn by_tags(cx: &Inbound<'_>) -> Vec<HttpFilter> {
    let entries: Vec<_> =
        cx.from::<MeshFaultInjection>().filter_map(|(tags, conf)| Some((tags, conf.http.as_ref()?))).collect();
    let (mut filters, mut later) = (Vec::new(), Vec::new());
    for (tags, faults) in entries.into_iter().rev() {
        let own = (!tags.is_empty()).then(|| has_tags(&tags));
        let headers: Vec<_> = own.iter().chain(&later).cloned().collect();
        let filter = |fault| http_filter(FILTER, &HttpFault { headers: headers.clone(), ..lower(fault) });
        filters.extend(faults.iter().map(filter));
        let Some(own) = own else { break };
        later.push(HeaderMatcher { invert_match: true, treat_missing_header_as_empty: true, ..own });
    }
    filters
}

/// The header reads `&key=one,two&&other=value&`, in the order of the keys.
fn has_tags(tags: &Labels) -> HeaderMatcher {
    let pair = |(key, value): (&str, &str)| match value {
        "*" => format!("&{}=.*", regex::escape(key)),
        _ => format!("&{}=([^&]*,)?{}[,&].*", regex::escape(key), regex::escape(value)),
    };
    let pairs: String = tags.iter().map(|(key, value)| pair((key, value))).collect();
    matchers::header(CALLER_TAGS, matchers::regex(format!(".*{pairs}")))
}

fn only_if(name: &str, condition: Predicate, fault: &HttpFault) -> HttpFilter {
    let skip = FieldMatcher {
        predicate: Some(predicate::not(condition)),
        on_match: Some(predicate::action("skip", &SkipFilter {})),
    };
    let matcher_type = Some(MatcherType::MatcherList(MatcherList { matchers: vec![skip] }));
    let wrapped = ExtensionWithMatcher {
        xds_matcher: Some(Matcher { matcher_type, ..Default::default() }),
        extension_config: Some(TypedExtensionConfig { name: FILTER.into(), typed_config: Some(pack(fault)) }),
        ..Default::default()
    };
    http_filter(name, &wrapped)
}

fn lower(fault: &Fault) -> HttpFault {
    HttpFault {
        abort: fault.abort.as_ref().map(|abort| FaultAbort {
            percentage: Some(fraction(&abort.percentage)),
            error_type: Some(ErrorType::HttpStatus(abort.http_status)),
            ..Default::default()
        }),
        delay: fault.delay.as_ref().filter(|delay| delay.value > Duration::ZERO).map(|delay| FaultDelay {
            percentage: Some(fraction(&delay.percentage)),
            fault_delay_secifier: duration(Some(delay.value)).map(fault_delay::FaultDelaySecifier::FixedDelay),
        }),
        response_rate_limit: fault.response_bandwidth.as_ref().and_then(|bandwidth| {
            let limit = fault_rate_limit::FixedLimit { limit_kbps: bandwidth.kbps()? };
            let limit_type = Some(fault_rate_limit::LimitType::FixedLimit(limit));
            Some(FaultRateLimit { percentage: Some(fraction(&bandwidth.percentage)), limit_type })
        }),
        ..Default::default()
    }
}
