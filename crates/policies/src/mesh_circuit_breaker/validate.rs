use ursa_model::{Check, Labels, TargetKind, policy::validate};

use super::{Conf, Detectors, MeshCircuitBreaker};

pub(super) fn policy(policy: &MeshCircuitBreaker, labels: &Labels, check: &mut Check<'_>) {
    let MeshCircuitBreaker { target_ref, to, from, rules } = policy;
    let inbound = !from.is_empty() || !rules.is_empty();
    validate::top_level(target_ref.as_ref(), &[TargetKind::MeshGateway], inbound, labels, check);
    validate::sections(to.len(), from.len(), rules.len(), check);
    validate::to(to, validate::DESTINATIONS, check, conf);
    validate::from(from, &[TargetKind::Mesh], check, conf);
    validate::rules(rules, check, conf);
}

fn conf(conf: &Conf, check: &mut Check<'_>) {
    validate::some_setting(conf, check);
    check.optional("connectionLimits", conf.connection_limits.as_ref(), |limits, check| {
        check.field("maxConnections").nonzero(limits.max_connections);
        check.field("maxConnectionPools").nonzero(limits.max_connection_pools);
        check.field("maxPendingRequests").nonzero(limits.max_pending_requests);
        check.field("maxRetries").nonzero(limits.max_retries);
        check.field("maxRequests").nonzero(limits.max_requests);
    });
    check.optional("outlierDetection", conf.outlier_detection.as_ref(), |detection, check| {
        check.field("interval").positive(detection.interval);
        check.field("baseEjectionTime").positive(detection.base_ejection_time);
        check.field("maxEjectionPercent").percent(detection.max_ejection_percent);
        check.field("healthyPanicThreshold").decimal_percent(detection.healthy_panic_threshold.as_ref());
        check.required("detectors", detection.detectors.as_ref(), detectors);
    });
}

fn detectors(detectors: &Detectors, check: &mut Check<'_>) {
    validate::some_setting(detectors, check);
    for (name, failures) in [
        ("totalFailures", &detectors.total_failures),
        ("gatewayFailures", &detectors.gateway_failures),
        ("localOriginFailures", &detectors.local_origin_failures),
    ] {
        check.optional(name, failures.as_ref(), |failures, check| {
            check.field("consecutive").nonzero(failures.consecutive)
        });
    }
    check.optional("successRate", detectors.success_rate.as_ref(), |rate, check| {
        check.field("minimumHosts").nonzero(rate.minimum_hosts);
        check.field("requestVolume").nonzero(rate.request_volume);
        check.optional("standardDeviationFactor", rate.standard_deviation_factor.as_ref(), |factor, check| {
            // Envoy takes it in thousandths, as a 32-bit number.
            let fits = factor.decimal().is_some_and(|factor| factor > 0.0 && factor <= 1e6);
            check.require(fits, "must be a number above 0 and up to 1000000, such as 2 or \"1.9\"");
        });
    });
    check.optional("failurePercentage", detectors.failure_percentage.as_ref(), |share, check| {
        check.field("minimumHosts").nonzero(share.minimum_hosts);
        check.field("requestVolume").nonzero(share.request_volume);
        check.field("threshold").percent(share.threshold);
    });
}
