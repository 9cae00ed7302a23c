use ursa_model::{
    Check, Labels,
    TargetKind::{self, Mesh, MeshGateway, MeshHTTPRoute},
    policy::validate,
};

use super::{Conf, MeshTimeout};

pub(super) fn policy(policy: &MeshTimeout, labels: &Labels, check: &mut Check<'_>) {
    let MeshTimeout { target_ref, to, from, rules } = policy;
    let inbound = !from.is_empty() || !rules.is_empty();
    let top = validate::top_level(target_ref.as_ref(), &[MeshGateway, MeshHTTPRoute], inbound, labels, check);
    validate::sections(to.len(), from.len(), rules.len(), check);
    if matches!(top, MeshGateway | MeshHTTPRoute) {
        check.field("from").require(from.is_empty(), format!("does not go with a top-level {top}"));
    }
    validate::to(to, &validate::destinations_or_routes(top), check, |each, check| conf(each, top, check));
    validate::from(from, &[Mesh], check, |each, check| conf(each, top, check));
    validate::matched_rules(rules, check, |rule, check| {
        conf(&rule.default, top, check);
        if rule.matches.iter().flatten().any(|each| each.spiffe_id.is_some()) {
            let reason = "cannot depend on the caller's spiffeID";
            per_request_only(&rule.default, reason, check);
            let headers = rule.default.http.as_ref().and_then(|http| http.request_headers_timeout);
            check.field("http.requestHeadersTimeout").require(headers.is_none(), reason);
        }
    });
}

fn conf(conf: &Conf, top: TargetKind, check: &mut Check<'_>) {
    validate::some_setting(conf, check);
    check.field("connectionTimeout").positive(conf.connection_timeout);
    check.field("idleTimeout").not_negative(conf.idle_timeout);
    check.optional("http", conf.http.as_ref(), |http, check| {
        validate::some_setting(http, check);
        check.field("requestTimeout").not_negative(http.request_timeout);
        check.field("streamIdleTimeout").not_negative(http.stream_idle_timeout);
        check.field("maxStreamDuration").not_negative(http.max_stream_duration);
        check.field("maxConnectionDuration").not_negative(http.max_connection_duration);
        check.field("requestHeadersTimeout").not_negative(http.request_headers_timeout);
    });
    if top == MeshHTTPRoute {
        per_request_only(conf, "cannot be set for one route", check);
    }
}

/// Refuses the limits that Envoy sets for a whole connection.
fn per_request_only(conf: &Conf, reason: &str, check: &mut Check<'_>) {
    let http = conf.http.clone().unwrap_or_default();
    for (field, limit) in [
        ("connectionTimeout", conf.connection_timeout),
        ("idleTimeout", conf.idle_timeout),
        ("http.maxStreamDuration", http.max_stream_duration),
        ("http.maxConnectionDuration", http.max_connection_duration),
    ] {
        check.field(field).require(limit.is_none(), reason);
    }
}
