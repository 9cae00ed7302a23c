use ursa_model::policy::BackendRef;
use ursa_translate::{
    envoy::{
        core::RuntimeFractionalPercent,
        matcher::RegexMatchAndSubstitute,
        route::{
            RedirectAction, Route,
            redirect_action::{PathRewriteSpecifier, RedirectResponseCode, SchemeRewriteSpecifier},
            route::Action,
            route_action::{HostRewriteSpecifier, RequestMirrorPolicy},
            route_match::PathSpecifier,
        },
    },
    plan::{RoutePlan, matchers, rewrite_host},
    policy::Upstream,
};

use super::{Filter, FilterType, HeaderModifier, PathRewrite, PathRewriteType, RequestRedirect, UrlRewrite};
use crate::lower::{fraction, header_changes};

pub(super) fn apply(filter: &Filter, plan: &mut RoutePlan, mirror_to: impl FnOnce(&BackendRef) -> Option<Upstream>) {
    let route = &mut plan.route;
    let removed =
        |modifier: &HeaderModifier| modifier.remove.iter().flatten().map(ToString::to_string).collect::<Vec<_>>();
    match (filter.r#type, filter) {
        (FilterType::RequestHeaderModifier, Filter { request_header_modifier: Some(modifier), .. }) => {
            route.request_headers_to_add.extend(header_changes(modifier.set.as_deref(), modifier.add.as_deref()));
            route.request_headers_to_remove.extend(removed(modifier));
        }
        (FilterType::ResponseHeaderModifier, Filter { response_header_modifier: Some(modifier), .. }) => {
            route.response_headers_to_add.extend(header_changes(modifier.set.as_deref(), modifier.add.as_deref()));
            route.response_headers_to_remove.extend(removed(modifier));
        }
        (FilterType::RequestRedirect, Filter { request_redirect: Some(conf), .. }) => {
            route.action = Some(Action::Redirect(redirect(conf, route)));
        }
        (FilterType::UrlRewrite, Filter { url_rewrite: Some(conf), .. }) => rewrite(conf, plan),
        (FilterType::RequestMirror, Filter { request_mirror: Some(conf), .. }) => {
            let Some((action, upstream)) = plan.action().zip(mirror_to(&conf.backend_ref)) else { return };
            let share = |percentage| RuntimeFractionalPercent {
                default_value: Some(fraction(percentage)),
                ..Default::default()
            };
            let runtime_fraction = conf.percentage.as_ref().map(share);
            action.request_mirror_policies.push(RequestMirrorPolicy {
                cluster: upstream.cluster.into(),
                runtime_fraction,
                ..Default::default()
            });
        }
        _ => {}
    }
}

fn redirect(conf: &RequestRedirect, route: &Route) -> RedirectAction {
    let code = match conf.status_code {
        301 => RedirectResponseCode::MovedPermanently,
        303 => RedirectResponseCode::SeeOther,
        307 => RedirectResponseCode::TemporaryRedirect,
        308 => RedirectResponseCode::PermanentRedirect,
        _ => RedirectResponseCode::Found,
    };
    RedirectAction {
        host_redirect: conf.hostname.as_deref().unwrap_or_default().into(),
        port_redirect: conf.port.unwrap_or_default(),
        scheme_rewrite_specifier: conf.scheme.map(|scheme| SchemeRewriteSpecifier::SchemeRedirect(scheme.to_string())),
        path_rewrite_specifier: conf.path.as_ref().and_then(|path| new_path(path, route)),
        response_code: code.into(),
        ..Default::default()
    }
}

fn rewrite(conf: &UrlRewrite, plan: &mut RoutePlan) {
    let path = conf.path.as_ref().and_then(|path| new_path(path, &plan.route));
    let Some(action) = plan.action() else { return };
    if let Some(hostname) = &conf.hostname {
        action.host_rewrite_specifier = Some(HostRewriteSpecifier::HostRewriteLiteral(hostname.to_string()));
    } else if conf.host_to_backend_hostname == Some(true) {
        rewrite_host(action);
    }
    // Envoy takes one or the other, and a rule may have several rewrites.
    match path {
        Some(PathRewriteSpecifier::PrefixRewrite(prefix)) => {
            (action.prefix_rewrite, action.regex_rewrite) = (prefix, None)
        }
        Some(PathRewriteSpecifier::RegexRewrite(whole)) => {
            (action.prefix_rewrite, action.regex_rewrite) = (String::new(), Some(whole))
        }
        _ => {}
    }
}

fn new_path(conf: &PathRewrite, route: &Route) -> Option<PathRewriteSpecifier> {
    let whole = |path: &str| {
        let substitution = if path.is_empty() { "/".into() } else { path.replace('\\', "\\\\") };
        PathRewriteSpecifier::RegexRewrite(RegexMatchAndSubstitute {
            pattern: Some(matchers::regex_engine(".*")),
            substitution,
        })
    };
    if conf.r#type == PathRewriteType::ReplaceFullPath {
        return conf.replace_full_path.as_deref().map(whole);
    }
    let replacement = conf.replace_prefix_match.as_deref()?;
    match route.r#match.as_ref()?.path_specifier.as_ref()? {
        PathSpecifier::Path(_) => Some(whole(replacement)),
        // The matched prefix ends in a slash, so its replacement must too, or `/v1/cart` would become `/v2cart`.
        PathSpecifier::Prefix(_) => {
            Some(PathRewriteSpecifier::PrefixRewrite(format!("{}/", replacement.trim_end_matches('/'))))
        }
        _ => None,
    }
}
