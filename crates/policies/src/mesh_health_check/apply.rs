use ursa_envoy::pack;
use ursa_model::{Duration, common::Protocol};
use ursa_translate::{
    envoy::{
        build,
        cluster::cluster::common_lb_config::{LocalityConfigSpecifier, ZoneAwareLbConfig},
        core::{
            HealthCheck, TypedExtensionConfig,
            health_check::{GrpcHealthCheck, HealthChecker, HttpHealthCheck, Payload, TcpHealthCheck, payload},
        },
        extensions::health_check::event_sinks::file::v3::HealthCheckEventFileSink,
        types::{CodecClientType, Int64Range},
    },
    plan::{ClusterPlan, ListenerPlan},
    policy::{Outbound, Policy, Sections},
};

use super::{Conf, Http, MeshHealthCheck, Tcp};
use crate::{
    headers::caller_tags,
    lower::{duration, percent},
};

impl Policy for MeshHealthCheck {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 1200;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).to(&self.to)
    }

    fn outbound_cluster(cx: &Outbound<'_>, plan: &mut ClusterPlan) {
        let (Some(conf), cluster) = (cx.conf::<Self>(), &mut plan.cluster) else { return };
        if let Some(threshold) = percent(conf.healthy_panic_threshold.as_ref()) {
            cluster.common_lb_config.get_or_insert_default().healthy_panic_threshold = Some(threshold);
        }
        if let Some(fail_traffic_on_panic) = conf.fail_traffic_on_panic {
            let config = ZoneAwareLbConfig { fail_traffic_on_panic, ..Default::default() };
            cluster.common_lb_config.get_or_insert_default().locality_config_specifier =
                Some(LocalityConfigSpecifier::ZoneAwareLbConfig(config));
        }
        cluster.health_checks.extend(checker(cx, &conf).map(|checker| health_check(&conf, checker)));
    }

    fn egress(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        plan.clusters.iter_mut().for_each(|cluster| Self::outbound_cluster(cx, cluster));
    }
}

fn checker(cx: &Outbound<'_>, conf: &Conf) -> Option<HealthChecker> {
    let (disabled, own) = match cx.destination.protocol {
        Protocol::Http | Protocol::Http2 => {
            conf.http.as_ref().map(|http| (http.disabled, Some(http_checker(cx, http))))?
        }
        Protocol::Grpc => {
            let grpc = conf.grpc.clone()?;
            let [service_name, authority] =
                [grpc.service_name, grpc.authority].map(|text| text.unwrap_or_default().into());
            let checker = GrpcHealthCheck { service_name, authority, ..Default::default() };
            (grpc.disabled, Some(HealthChecker::GrpcHealthCheck(checker)))
        }
        Protocol::Tcp | Protocol::Kafka => (None, None),
    };
    let tcp = || conf.tcp.as_ref().filter(|tcp| tcp.disabled != Some(true)).map(tcp_checker);
    own.filter(|_| disabled != Some(true)).or_else(tcp)
}

fn http_checker(cx: &Outbound<'_>, http: &Http) -> HealthChecker {
    let headers = http.request_headers_to_add.clone().unwrap_or_default();
    let statuses = http.expected_statuses.iter().flatten().copied().map(i64::from);
    let codec =
        if cx.destination.protocol == Protocol::Http2 { CodecClientType::Http2 } else { CodecClientType::Http1 };
    HealthChecker::HttpHealthCheck(HttpHealthCheck {
        host: headers.host().unwrap_or_default().into(),
        path: http.path.as_deref().unwrap_or("/").into(),
        request_headers_to_add: caller_tags(cx.scope).into_iter().chain(headers.lower()).collect(),
        expected_statuses: statuses.map(|start| Int64Range { start, end: start + 1 }).collect(),
        codec_client_type: codec.into(),
        ..Default::default()
    })
}

fn tcp_checker(tcp: &Tcp) -> HealthChecker {
    let payload = |text: &str| {
        let hex: String = text
            .bytes()
            .flat_map(|byte| [byte >> 4, byte & 15])
            .filter_map(|digit| char::from_digit(digit.into(), 16))
            .collect();
        (!hex.is_empty()).then_some(Payload { payload: Some(payload::Payload::Text(hex)) })
    };
    HealthChecker::TcpHealthCheck(TcpHealthCheck {
        send: tcp.send.as_deref().and_then(payload),
        receive: tcp.receive.iter().flatten().filter_map(|text| payload(text)).collect(),
        ..Default::default()
    })
}

fn health_check(conf: &Conf, checker: HealthChecker) -> HealthCheck {
    let event_log = conf.event_log_path.as_ref().map(|path| TypedExtensionConfig {
        name: "envoy.health_check.event_sinks.file".into(),
        typed_config: Some(pack(&HealthCheckEventFileSink { event_log_path: path.to_string() })),
    });
    HealthCheck {
        interval: duration(conf.interval.or(Some(Duration::from_secs(60)))),
        timeout: duration(conf.timeout.or(Some(Duration::from_secs(15)))),
        unhealthy_threshold: build::uint32(conf.unhealthy_threshold.unwrap_or(5)),
        healthy_threshold: build::uint32(conf.healthy_threshold.unwrap_or(1)),
        initial_jitter: duration(conf.initial_jitter),
        interval_jitter: duration(conf.interval_jitter),
        interval_jitter_percent: conf.interval_jitter_percent.unwrap_or_default(),
        no_traffic_interval: duration(conf.no_traffic_interval),
        reuse_connection: conf.reuse_connection.and_then(build::boolean),
        event_logger: event_log.into_iter().collect(),
        always_log_health_check_failures: conf.always_log_health_check_failures.unwrap_or_default(),
        health_checker: Some(checker),
        ..Default::default()
    }
}
