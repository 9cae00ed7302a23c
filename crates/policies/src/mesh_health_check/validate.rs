use ursa_model::{Check, Labels, TargetKind, policy::validate};

use super::{Conf, Http, MeshHealthCheck};
use crate::checks;

pub(super) fn policy(policy: &MeshHealthCheck, labels: &Labels, check: &mut Check<'_>) {
    validate::top_level(policy.target_ref.as_ref(), &[TargetKind::MeshGateway], false, labels, check);
    checks::optional_sections(policy.to.len(), 0, 0, check);
    validate::to(&policy.to, validate::DESTINATIONS, check, conf);
}

fn conf(conf: &Conf, check: &mut Check<'_>) {
    check.require(conf.tcp.is_some() || conf.http.is_some() || conf.grpc.is_some(), "needs http, tcp or grpc");
    check.field("interval").positive(conf.interval);
    check.field("timeout").positive(conf.timeout);
    check.field("initialJitter").positive(conf.initial_jitter);
    check.field("intervalJitter").positive(conf.interval_jitter);
    check.field("noTrafficInterval").positive(conf.no_traffic_interval);
    check.field("unhealthyThreshold").nonzero(conf.unhealthy_threshold);
    check.field("healthyThreshold").nonzero(conf.healthy_threshold);
    check.field("intervalJitterPercent").percent(conf.interval_jitter_percent);
    check.optional("healthyPanicThreshold", conf.healthy_panic_threshold.as_ref(), |threshold, check| {
        check.decimal_percent(Some(threshold));
        check.warn("is deprecated here; set it in a MeshCircuitBreaker");
    });
    check.optional("eventLogPath", conf.event_log_path.as_deref(), checks::file_path);
    check.optional("http", conf.http.as_ref(), http);
    let authority = conf.grpc.as_ref().and_then(|grpc| grpc.authority.as_ref());
    check.optional("grpc.authority", authority, |authority, check| check.single_line(authority));
}

fn http(http: &Http, check: &mut Check<'_>) {
    check.optional("path", http.path.as_ref(), |path, check| {
        check.filled(path);
        // Envoy limits the length of a header's value, but not of this.
        check.require(!path.contains(|c: char| c.is_ascii_control()), "must not hold line breaks");
    });
    check.optional("requestHeadersToAdd", http.request_headers_to_add.as_ref(), checks::header_changes);
    check.each("expectedStatuses", http.expected_statuses.iter().flatten(), |status, check| {
        check.require((100..600).contains(status), "must be from 100 to 599");
    });
}
