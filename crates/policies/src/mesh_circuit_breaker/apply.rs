use ursa_translate::{
    envoy::{build, cluster},
    plan::{ClusterPlan, ListenerPlan, Origin},
    policy::{Inbound, Outbound, Policy, Sections},
};

use super::{Conf, ConsecutiveFailures, MeshCircuitBreaker, OutlierDetection};
use crate::lower::{duration, percent, uint32};

impl Policy for MeshCircuitBreaker {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 1300;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).to(&self.to).from(&self.from).rules(&self.rules)
    }

    fn outbound_cluster(cx: &Outbound<'_>, plan: &mut ClusterPlan) {
        cx.conf::<Self>().inspect(|conf| protect(conf, plan));
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        let Some(conf) = cx.conf::<Self>() else { return };
        plan.clusters
            .iter_mut()
            .filter(|cluster| cluster.origin == Origin::Inbound)
            .for_each(|cluster| protect(&conf, cluster));
    }

    fn egress(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        plan.clusters.iter_mut().for_each(|cluster| Self::outbound_cluster(cx, cluster));
    }
}

fn protect(conf: &Conf, plan: &mut ClusterPlan) {
    let cluster = &mut plan.cluster;
    if let Some(limits) = &conf.connection_limits {
        for thresholds in cluster.circuit_breakers.iter_mut().flat_map(|breakers| &mut breakers.thresholds) {
            thresholds.max_connections = uint32(limits.max_connections);
            thresholds.max_connection_pools = uint32(limits.max_connection_pools);
            thresholds.max_pending_requests = uint32(limits.max_pending_requests);
            thresholds.max_requests = uint32(limits.max_requests);
            thresholds.max_retries = uint32(limits.max_retries);
        }
    }
    if let Some(detection) = conf.outlier_detection.as_ref().filter(|detection| detection.disabled != Some(true)) {
        cluster.outlier_detection = Some(outlier_detection(detection));
        if let Some(threshold) = percent(detection.healthy_panic_threshold.as_ref()) {
            cluster.common_lb_config.get_or_insert_default().healthy_panic_threshold = Some(threshold);
        }
    }
}

/// Envoy has some detectors on by default, so each one that is not asked for is turned off.
fn outlier_detection(conf: &OutlierDetection) -> cluster::OutlierDetection {
    let enforcing = |on: bool| build::uint32(if on { 100 } else { 0 });
    let consecutive = |detector: &Option<ConsecutiveFailures>| uint32(detector.as_ref()?.consecutive);
    let detectors = conf.detectors.clone().unwrap_or_default();
    let [total, gateway, local] =
        [&detectors.total_failures, &detectors.gateway_failures, &detectors.local_origin_failures].map(consecutive);
    // With no detectors named at all, Envoy's success-rate default stands, as it does under Kuma.
    let statistical = |on: bool| conf.detectors.as_ref().and(enforcing(on));
    let (by_rate, by_percentage) = (detectors.success_rate.is_some(), detectors.failure_percentage.is_some());
    let (rate, percentage) =
        (detectors.success_rate.unwrap_or_default(), detectors.failure_percentage.unwrap_or_default());
    let thousandths = rate
        .standard_deviation_factor
        .and_then(|factor| factor.decimal())
        .map(|factor| (factor * 1000.0).round() as u32);
    cluster::OutlierDetection {
        interval: duration(conf.interval),
        base_ejection_time: duration(conf.base_ejection_time),
        max_ejection_percent: uint32(conf.max_ejection_percent),
        split_external_local_origin_errors: conf.split_external_and_local_errors.unwrap_or_default(),
        consecutive_5xx: total,
        enforcing_consecutive_5xx: enforcing(total.is_some()),
        consecutive_gateway_failure: gateway,
        enforcing_consecutive_gateway_failure: enforcing(gateway.is_some()),
        consecutive_local_origin_failure: local,
        enforcing_consecutive_local_origin_failure: enforcing(local.is_some()),
        enforcing_success_rate: statistical(by_rate),
        enforcing_local_origin_success_rate: statistical(by_rate),
        success_rate_minimum_hosts: uint32(rate.minimum_hosts),
        success_rate_request_volume: uint32(rate.request_volume),
        success_rate_stdev_factor: uint32(thousandths),
        enforcing_failure_percentage: statistical(by_percentage),
        enforcing_failure_percentage_local_origin: statistical(by_percentage),
        failure_percentage_minimum_hosts: uint32(percentage.minimum_hosts),
        failure_percentage_request_volume: uint32(percentage.request_volume),
        failure_percentage_threshold: uint32(percentage.threshold),
        ..Default::default()
    }
}
