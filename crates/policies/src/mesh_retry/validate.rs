use ursa_model::{Check, Labels, TargetKind, policy::validate};

use super::{BackOff, Conf, Http, HttpRetryOn, MeshRetry, Predicate, RateLimitedBackOff};

pub(super) fn policy(policy: &MeshRetry, labels: &Labels, check: &mut Check<'_>) {
    let system_kinds = [TargetKind::MeshGateway, TargetKind::MeshHTTPRoute];
    let top = validate::top_level(policy.target_ref.as_ref(), &system_kinds, false, labels, check);
    validate::to(&policy.to, &validate::destinations_or_routes(top), check, conf);
}

fn conf(conf: &Conf, check: &mut Check<'_>) {
    validate::some_setting(conf, check);
    check.optional("tcp", conf.tcp.as_ref(), |tcp, check| {
        validate::some_setting(tcp, check);
        check.field("maxConnectAttempt").nonzero(tcp.max_connect_attempt);
    });
    check.optional("http", conf.http.as_ref(), http);
    check.optional("grpc", conf.grpc.as_ref(), |grpc, check| {
        validate::some_setting(grpc, check);
        check.field("perTryTimeout").not_negative(grpc.per_try_timeout);
        check.optional("backOff", grpc.back_off.as_ref(), back_off);
        check.optional("rateLimitedBackOff", grpc.rate_limited_back_off.as_ref(), rate_limited_back_off);
    });
}

fn http(http: &Http, check: &mut Check<'_>) {
    validate::some_setting(http, check);
    check.field("perTryTimeout").not_negative(http.per_try_timeout);
    check.optional("backOff", http.back_off.as_ref(), back_off);
    check.optional("rateLimitedBackOff", http.rate_limited_back_off.as_ref(), rate_limited_back_off);
    check.each("retryOn", http.retry_on.iter().flatten(), |condition, check| {
        if HttpRetryOn::parse(condition).is_none() {
            let names = HttpRetryOn::CONDITIONS.map(|(name, _)| name).join(", ");
            check
                .error(format!("must be a status such as \"503\", a method such as HttpMethodGet, or one of: {names}"));
        }
    });
    for (name, headers) in [
        ("retriableRequestHeaders", &http.retriable_request_headers),
        ("retriableResponseHeaders", &http.retriable_response_headers),
    ] {
        check.each(name, headers.iter().flatten(), |header, check| header.validate(check));
    }
    let mut priorities_seen = false;
    check.each("hostSelection", http.host_selection.iter().flatten(), |selection, check| match selection.predicate {
        Predicate::OmitPreviousHosts => {}
        Predicate::OmitHostsWithTags => check.required("tags", selection.tags.as_ref(), |_, _| {}),
        Predicate::OmitPreviousPriorities => {
            check.field("predicate").require(!std::mem::replace(&mut priorities_seen, true), "may be used only once");
            check.field("updateFrequency").require(selection.update_frequency > 0, "must be at least 1");
        }
    });
    let attempts = http.host_selection_max_attempts.unwrap_or_default();
    check.field("hostSelectionMaxAttempts").require(attempts >= 0, "must not be negative");
}

fn back_off(back_off: &BackOff, check: &mut Check<'_>) {
    validate::some_setting(back_off, check);
    check.field("baseInterval").positive(back_off.base_interval);
    check.field("maxInterval").positive(back_off.max_interval);
    if let (Some(base), Some(max)) = (back_off.base_interval, back_off.max_interval) {
        check.field("maxInterval").require(max >= base, "must not be shorter than baseInterval");
    }
}

fn rate_limited_back_off(back_off: &RateLimitedBackOff, check: &mut Check<'_>) {
    check.field("maxInterval").positive(back_off.max_interval);
    let has_header = back_off.reset_headers.as_ref().is_some_and(|headers| !headers.is_empty());
    check.field("resetHeaders").require(has_header, "must have at least one header");
}
