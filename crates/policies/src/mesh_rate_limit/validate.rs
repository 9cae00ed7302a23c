use ursa_model::{
    Check, Duration, Labels,
    TargetKind::{Mesh, MeshGateway, MeshHTTPRoute},
    policy::validate,
};

use super::{Conf, MeshRateLimit, Rate, Refusal};
use crate::checks;

pub(super) fn policy(policy: &MeshRateLimit, labels: &Labels, check: &mut Check<'_>) {
    let MeshRateLimit { target_ref, from, to, rules } = policy;
    let inbound = !from.is_empty() || !rules.is_empty();
    validate::top_level(target_ref.as_ref(), &[MeshGateway, MeshHTTPRoute], inbound, labels, check);
    checks::optional_sections(to.len(), from.len(), rules.len(), check);
    checks::gateway_or_sidecar(target_ref.as_ref(), to, &[("from", from.len()), ("rules", rules.len())], check, conf);
    validate::from(from, &[Mesh], check, conf);
    validate::matched_rules(rules, check, |rule, check| {
        conf(&rule.default, check);
        if rule.default.local.as_ref().is_some_and(|local| local.tcp.is_some()) {
            let (mut check, mut matches) = (check.field("local.tcp"), rule.matches.iter().flatten());
            if matches.clone().any(|each| each.spiffe_id.is_some()) {
                check.error("cannot depend on the caller's spiffeID");
            } else if matches.next().is_some() {
                check.warn("depends on a server name, so it has an effect only on a zone proxy's listeners");
            }
        }
    });
}

fn conf(conf: &Conf, check: &mut Check<'_>) {
    check.required("local", conf.local.as_ref(), |local, check| {
        validate::some_setting(local, check);
        check.optional("http", local.http.as_ref(), |http, check| {
            validate::some_setting(http, check);
            check.optional("requestRate", http.request_rate.as_ref(), rate);
            check.optional("onRateLimit", http.on_rate_limit.as_ref(), refusal);
        });
        check.optional("tcp", local.tcp.as_ref(), |tcp, check| {
            validate::some_setting(tcp, check);
            check.optional("connectionRate", tcp.connection_rate.as_ref(), rate);
        });
    });
}

fn rate(rate: &Rate, check: &mut Check<'_>) {
    check.field("num").nonzero(Some(rate.num));
    check.field("interval").require(rate.interval > Duration::from_millis(50), "must be longer than 50ms");
}

fn refusal(refusal: &Refusal, check: &mut Check<'_>) {
    check.field("status").nonzero(refusal.status);
    if refusal.status.is_some() && refusal.code().is_none() {
        check.field("status").warn("has no effect: Envoy takes only the standard codes from 400 up, so 429 is sent");
    }
    check.optional("headers", refusal.headers.as_ref(), |headers, check| {
        checks::header_changes(headers, check);
        check.require(headers.host().is_none(), "cannot change Host");
    });
}
