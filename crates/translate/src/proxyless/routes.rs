use std::collections::BTreeSet;

use ursa_envoy::pack;

use crate::{
    envoy::{
        build,
        extensions::filters::http::router::v3::Router,
        hcm::{HttpConnectionManager, Rds, http_connection_manager::RouteSpecifier},
        listener::{ApiListener, Listener},
        route::{
            RetryPolicy, Route, RouteAction, RouteConfiguration, VirtualHost, route::Action,
            route_action::MaxStreamDuration,
        },
    },
    plan::{RoutePlan, http_filter},
};

/// gRPC makes no more, and logs an error if it is asked to.
const MOST_RETRIES: u32 = 4;

pub(super) fn listener(name: &str) -> Listener {
    let manager = HttpConnectionManager {
        route_specifier: Some(RouteSpecifier::Rds(Rds { config_source: build::ads(), route_config_name: name.into() })),
        http_filters: vec![http_filter("envoy.filters.http.router", &Router::default())],
        ..Default::default()
    };
    let api_listener = Some(ApiListener { api_listener: Some(pack(&manager)) });
    Listener { name: name.into(), api_listener, ..Default::default() }
}

/// A destination that is not known to speak HTTP has no routes, and gets every call on its own cluster.
pub(super) fn adapt(name: &str, envoys: Option<RouteConfiguration>, own_cluster: &str) -> RouteConfiguration {
    let routes = match envoys {
        Some(config) => config.virtual_hosts.into_iter().flat_map(|host| host.routes).map(route).collect(),
        None => vec![RoutePlan::forward("/", &[(own_cluster, 1)]).route],
    };
    let host = VirtualHost { name: name.into(), domains: vec!["*".into()], routes, ..Default::default() };
    RouteConfiguration { name: name.into(), virtual_hosts: vec![host], ..Default::default() }
}

/// gRPC fails the calls of a route that does not forward them.
fn route(envoys: Route) -> Route {
    let action = envoys.action.map(|action| match action {
        Action::Route(action) => Action::Route(RouteAction {
            cluster_specifier: action.cluster_specifier,
            hash_policy: action.hash_policy,
            max_stream_duration: Some(MaxStreamDuration { max_stream_duration: action.timeout, ..Default::default() }),
            retry_policy: action.retry_policy.and_then(retries),
            ..Default::default()
        }),
        other => other,
    });
    Route { name: envoys.name, r#match: envoys.r#match, action, ..Default::default() }
}

fn retries(envoys: RetryPolicy) -> Option<RetryPolicy> {
    let statuses = envoys.retry_on.split(',').filter_map(|condition| match condition {
        "cancelled" | "deadline-exceeded" | "internal" | "resource-exhausted" | "unavailable" => Some(condition),
        "5xx" | "connect-failure" | "gateway-error" | "refused-stream" | "reset" => Some("unavailable"),
        _ => None,
    });
    let retry_on = Vec::from_iter(statuses.collect::<BTreeSet<_>>()).join(",");
    // gRPC cannot tell which requests may be repeated, and would repeat them all.
    (!retry_on.is_empty() && envoys.retriable_request_headers.is_empty()).then(|| RetryPolicy {
        retry_on,
        num_retries: envoys.num_retries.and_then(|count| build::uint32(count.value.min(MOST_RETRIES))),
        retry_back_off: envoys.retry_back_off,
        ..Default::default()
    })
}
