//! Timeout, Retry, CircuitBreaker and HealthCheck.

use serde_json::{Value, json};
use ursa_model::{Blob, Duration};

use super::{Context, Equivalent, field, legacy, selection::Piece};

legacy! {
    struct Timeout {
        connect_timeout: Option<Duration>,
        tcp: Option<Limits>,
        http: Option<Limits>,
        grpc: Limits,
    }
    struct Limits {
        request_timeout: Option<Duration>,
        idle_timeout: Option<Duration>,
        stream_idle_timeout: Option<Duration>,
        max_stream_duration: Option<Duration>,
    }

    struct Retry {
        http: Option<Retries>,
        grpc: Option<Retries>,
        tcp: Option<TcpRetries>,
    }
    struct Retries {
        num_retries: Option<u32>,
        per_try_timeout: Option<Duration>,
        back_off: Option<BackOff>,
        retriable_status_codes: Vec<u32>,
        retriable_methods: Vec<String>,
        retry_on: Vec<String>,
    }
    struct BackOff {
        base_interval: Option<Duration>,
        max_interval: Option<Duration>,
    }
    struct TcpRetries {
        max_connect_attempts: u32,
    }

    struct CircuitBreaker {
        interval: Option<Duration>,
        base_ejection_time: Option<Duration>,
        max_ejection_percent: Option<u32>,
        split_external_and_local_errors: Option<bool>,
        detectors: Detectors,
        thresholds: Thresholds,
    }
    struct Detectors {
        total_errors: Option<Errors>,
        gateway_errors: Option<Errors>,
        local_errors: Option<Errors>,
        standard_deviation: Option<Statistic>,
        failure: Option<Statistic>,
    }
    struct Errors {
        consecutive: Option<u32>,
    }
    struct Statistic {
        request_volume: Option<u32>,
        minimum_hosts: Option<u32>,
        factor: Option<f64>,
        threshold: Option<u32>,
    }
    struct Thresholds {
        max_connections: Option<u32>,
        max_pending_requests: Option<u32>,
        max_retries: Option<u32>,
        max_requests: Option<u32>,
    }

    struct HealthCheck {
        interval: Option<Duration>,
        timeout: Option<Duration>,
        unhealthy_threshold: Option<u32>,
        healthy_threshold: Option<u32>,
        initial_jitter: Option<Duration>,
        interval_jitter: Option<Duration>,
        interval_jitter_percent: Option<u32>,
        healthy_panic_threshold: Option<f64>,
        fail_traffic_on_panic: Option<bool>,
        event_log_path: Option<String>,
        always_log_health_check_failures: Option<bool>,
        no_traffic_interval: Option<Duration>,
        reuse_connection: Option<bool>,
        tcp: Option<TcpProbe>,
        http: Option<HttpProbe>,
    }
    struct TcpProbe {
        send: Option<Blob>,
        receive: Vec<Blob>,
    }
    struct HttpProbe {
        path: Option<String>,
        request_headers_to_add: Vec<AddedHeader>,
        expected_statuses: Vec<u32>,
    }
    struct AddedHeader {
        header: Header,
        append: Option<bool>,
    }
    struct Header {
        key: String,
        value: String,
    }
}

fn policy(context: &Context<'_>, piece: &Piece<'_>, default: &Value) -> Result<Value, String> {
    let to = piece.services.iter().map(|service| json!({"targetRef": context.target(service), "default": default}));
    Ok(json!({"targetRef": piece.target()?, "to": to.collect::<Value>()}))
}

pub(super) fn filled<T>(items: Vec<T>) -> Option<Vec<T>> {
    Some(items).filter(|items| !items.is_empty())
}

/// A limit that a Timeout leaves out is off, where a MeshTimeout has a default. So every one is written.
pub(super) fn timeout(context: &Context<'_>, piece: &Piece<'_>, equivalent: &mut Equivalent) -> Result<(), String> {
    let Timeout { connect_timeout, tcp, http, grpc } = field(piece.entry, "conf")?;
    let idle = [&tcp, &http].map(|limits| limits.as_ref().map(|it| it.idle_timeout.unwrap_or(Duration::ZERO)));
    let problem = "Kuma 2.14 overrides parts of a Timeout, such as connectTimeout, with MeshTimeout's defaults";
    equivalent.note(problem, "Check that you still want its values, which the equivalent puts in force");
    let length = |limit: &Duration| (*limit == Duration::ZERO, *limit);
    if let [Some(tcp), Some(http)] = idle
        && tcp != http
    {
        let problem = "TCP and HTTP have one idle timeout, which is the longer of the two";
        equivalent.note(problem, "Give the other protocol's services a `to` entry of their own");
    }
    let http = http.unwrap_or_default();
    if grpc.stream_idle_timeout.or(grpc.max_stream_duration).is_some() {
        let problem = "gRPC and HTTP have the same stream limits; those of `grpc` count only where `http` has none";
        equivalent.note(problem, "Give the gRPC services a `to` entry of their own");
    }
    let or_off = |limit: Option<Duration>| limit.unwrap_or(Duration::ZERO);
    let default = json!({
        "connectionTimeout": connect_timeout.unwrap_or(Duration::from_secs(5)),
        "idleTimeout": or_off(idle.into_iter().flatten().max_by_key(length)),
        "http": {
            "requestTimeout": or_off(http.request_timeout),
            "streamIdleTimeout": or_off(http.stream_idle_timeout.or(grpc.stream_idle_timeout)),
            "maxStreamDuration": or_off(http.max_stream_duration.or(grpc.max_stream_duration)),
        },
    });
    equivalent.add("MeshTimeout", &piece.name, policy(context, piece, &default)?);
    Ok(())
}

pub(super) fn retry(context: &Context<'_>, piece: &Piece<'_>, equivalent: &mut Equivalent) -> Result<(), String> {
    let Retry { http, grpc, tcp } = field(piece.entry, "conf")?;
    if let Some(http) = &http {
        let problem = "Its `http` settings also act on HTTP/2 services";
        equivalent.note(problem, "Give those a `to` entry with numRetries: 0, if they must not be retried");
        if !http.retry_on.is_empty() && http.retry_on.iter().all(|it| is_implied(it)) {
            let problem = "With only status codes as conditions, gateway errors and failed connections are retried too";
            equivalent.note(problem, "Name a condition in retryOn, which replaces those");
        }
    }
    let convert = |retries: Retries| {
        let conditions =
            retries.retry_on.iter().filter(|it| !is_implied(it)).map(|condition| match condition.as_str() {
                "all_5xx" => "5XX".to_owned(),
                "cancelled" => "Canceled".to_owned(),
                other => other.split('_').map(capitalised).collect(),
            });
        let methods = retries.retriable_methods.iter().filter(|it| *it != "NONE");
        let methods = methods.map(|method| format!("HttpMethod{}", capitalised(&method.to_lowercase())));
        let statuses = retries.retriable_status_codes.iter().map(ToString::to_string);
        json!({
            "numRetries": retries.num_retries.unwrap_or(1),
            "perTryTimeout": retries.per_try_timeout,
            "backOff": retries.back_off.map(|it| json!({"baseInterval": it.base_interval, "maxInterval": it.max_interval})),
            "retryOn": filled(conditions.chain(statuses).chain(methods).collect()),
        })
    };
    let tcp = tcp.map(|tcp| json!({"maxConnectAttempt": tcp.max_connect_attempts}));
    let default = json!({"http": http.map(convert), "grpc": grpc.map(convert), "tcp": tcp});
    equivalent.add("MeshRetry", &piece.name, policy(context, piece, &default)?);
    Ok(())
}

/// A MeshRetry adds these conditions itself, when it has codes or headers for them.
fn is_implied(condition: &str) -> bool {
    ["retriable_status_codes", "retriable_headers"].contains(&condition)
}

fn capitalised(word: &str) -> String {
    word.char_indices().map(|(at, it)| if at == 0 { it.to_ascii_uppercase() } else { it }).collect()
}

pub(super) fn circuit_breaker(
    context: &Context<'_>,
    piece: &Piece<'_>,
    equivalent: &mut Equivalent,
) -> Result<(), String> {
    let conf: CircuitBreaker = field(piece.entry, "conf")?;
    let (detectors, limits) = (&conf.detectors, &conf.thresholds);
    let errors = |errors: &Option<Errors>| errors.as_ref().map(|it| json!({"consecutive": it.consecutive}));
    let statistic = |statistic: &Option<Statistic>| {
        statistic.as_ref().map(|it| {
            json!({
                "requestVolume": it.request_volume,
                "minimumHosts": it.minimum_hosts,
                "standardDeviationFactor": it.factor.map(|factor| factor.to_string()),
                "threshold": it.threshold,
            })
        })
    };
    let detection = json!({
        "interval": conf.interval,
        "baseEjectionTime": conf.base_ejection_time,
        "maxEjectionPercent": conf.max_ejection_percent,
        "splitExternalAndLocalErrors": conf.split_external_and_local_errors,
        "detectors": {
            "totalFailures": errors(&detectors.total_errors),
            "gatewayFailures": errors(&detectors.gateway_errors),
            "localOriginFailures": errors(&detectors.local_errors),
            "successRate": statistic(&detectors.standard_deviation),
            "failurePercentage": statistic(&detectors.failure),
        },
    });
    let connections = json!({
        "maxConnections": limits.max_connections,
        "maxPendingRequests": limits.max_pending_requests,
        "maxRetries": limits.max_retries,
        "maxRequests": limits.max_requests,
    });
    let default = json!({
        "connectionLimits": (*limits != Thresholds::default()).then_some(connections),
        "outlierDetection": (*detectors != Detectors::default()).then_some(detection),
    });
    equivalent.add("MeshCircuitBreaker", &piece.name, policy(context, piece, &default)?);
    Ok(())
}

pub(super) fn health_check(
    context: &Context<'_>,
    piece: &Piece<'_>,
    equivalent: &mut Equivalent,
) -> Result<(), String> {
    let conf: HealthCheck = field(piece.entry, "conf")?;
    if conf.http.is_some() {
        let problem = "A service gets one probe: `http` if it speaks HTTP or HTTP/2, and `tcp` if it speaks TCP";
        equivalent.note(problem, "Check each service's kuma.io/protocol, and add `grpc` for those that speak it");
    }
    let text = |bytes: &Blob| String::from_utf8(bytes.to_vec()).map_err(|_| "a MeshHealthCheck's payloads are text");
    let tcp = match conf.tcp.or_else(|| conf.http.is_none().then(TcpProbe::default)) {
        Some(probe) => {
            let receive = probe.receive.iter().map(text).collect::<Result<_, _>>()?;
            json!({"send": probe.send.as_ref().map(text).transpose()?, "receive": filled(receive)})
        }
        None => Value::Null,
    };
    // With its own probe switched off, a service of any protocol gets the TCP one.
    let off = conf.http.is_none().then(|| json!({"disabled": true}));
    let http = conf.http.map(|probe| {
        let headers = |append: bool| {
            let chosen = probe.request_headers_to_add.iter().filter(|it| it.append.unwrap_or(true) == append);
            filled(chosen.map(|it| json!({"name": it.header.key.to_lowercase(), "value": it.header.value})).collect())
        };
        let changes = json!({"add": headers(true), "set": headers(false)});
        json!({
            "path": probe.path,
            "expectedStatuses": filled(probe.expected_statuses),
            "requestHeadersToAdd": (!probe.request_headers_to_add.is_empty()).then_some(changes),
        })
    });
    let default = json!({
        "interval": conf.interval,
        "timeout": conf.timeout,
        "unhealthyThreshold": conf.unhealthy_threshold,
        "healthyThreshold": conf.healthy_threshold,
        "initialJitter": conf.initial_jitter,
        "intervalJitter": conf.interval_jitter,
        "intervalJitterPercent": conf.interval_jitter_percent,
        "healthyPanicThreshold": conf.healthy_panic_threshold.map(|percent| percent.to_string()),
        "failTrafficOnPanic": conf.fail_traffic_on_panic,
        "eventLogPath": conf.event_log_path,
        "alwaysLogHealthCheckFailures": conf.always_log_health_check_failures,
        "noTrafficInterval": conf.no_traffic_interval,
        "reuseConnection": conf.reuse_connection,
        "tcp": tcp,
        "http": http.or(off.clone()),
        "grpc": off,
    });
    equivalent.add("MeshHealthCheck", &piece.name, policy(context, piece, &default)?);
    Ok(())
}
