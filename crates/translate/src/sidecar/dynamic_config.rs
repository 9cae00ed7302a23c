//! The listener from which the program that runs Envoy reads its own settings, so that they travel over xDS too.

use std::fmt::Write;

use sha2::{Digest, Sha256};
use ursa_model::sockets;

use crate::{
    envoy::{
        build,
        core::{HeaderValue, HeaderValueOption},
        route::{DirectResponseAction, Route, RouteMatch, route::Action, route_match::PathSpecifier},
    },
    plan::{HttpPlan, ListenerPlan, Origin, RoutePlan, matchers},
    policy::{Local, ProxyPlan},
};

const LEGACY_NAME: &str = "_kuma:dynamicconfig";

pub(super) fn add(cx: &Local<'_>, plan: &mut ProxyPlan) {
    let Some(largest) = plan.pages.iter().map(|(_, body)| body.len()).max() else { return };
    let name = cx.scope.name("system_dynamicconfig", LEGACY_NAME);
    let mut http = HttpPlan::local(&name, cx.node.ipv6);
    http.config.validate_clusters = None;
    http.config.max_direct_response_body_size_bytes = build::uint32(u32::try_from(largest).unwrap_or(u32::MAX));
    http.routes = plan.pages.drain(..).flat_map(|(path, body)| routes(cx, path, body)).collect();

    let socket = sockets::dynamic_config(&cx.node.work_dir);
    let mut listener = ListenerPlan::unix_socket(&name, Origin::Policy("dynamic-config"), &socket);
    listener.listener.stat_prefix = cx.scope.name(&name, "");
    listener.chains.push(http.into());
    plan.listeners.push(listener);
}

/// A reader that already has the page gets 304.
fn routes(cx: &Local<'_>, path: &str, body: String) -> [RoutePlan; 2] {
    let mut version = String::new();
    Sha256::digest(&body).iter().for_each(|byte| _ = write!(version, "{byte:02x}"));
    let unified = format!("system_dynamicconfig_{}", path.trim_start_matches('/'));

    let mut unchanged =
        Route { name: cx.scope.name(format_args!("{unified}_not_modified"), ""), ..answer(path, 304, None) };
    unchanged
        .r#match
        .get_or_insert_default()
        .headers
        .push(matchers::header("If-None-Match", matchers::exact(&version)));
    let name = cx.scope.name(unified, format_args!("{LEGACY_NAME}:{path}"));
    let mut page = Route { name, ..answer(path, 200, Some(body)) };
    let header = Some(HeaderValue { key: "Etag".into(), value: version, ..Default::default() });
    page.response_headers_to_add.push(HeaderValueOption { header, ..Default::default() });
    [unchanged, page].map(|route| RoutePlan { route, source: None })
}

pub(super) fn answer(path: &str, status: u32, body: Option<String>) -> Route {
    let body = body.and_then(build::inline_string);
    Route {
        r#match: Some(RouteMatch { path_specifier: Some(PathSpecifier::Path(path.into())), ..Default::default() }),
        action: Some(Action::DirectResponse(DirectResponseAction { status, body, ..Default::default() })),
        ..Default::default()
    }
}
