//! Paths are matched by hand, since their segments name kinds that are known only from the registry.

use std::{borrow::Cow, sync::Arc};

use axum::{
    body::Body,
    extract::Request,
    http::{Method, request::Parts},
    response::{IntoResponse, Response},
};
use percent_encoding::percent_decode_str;
use ursa_model::{Key, Kind, Mesh, Scope, ServiceInsight, read::replacement_for, rollout::Order, syntax};

use crate::{
    Api, Problem, apply,
    audit::Actor,
    auth::Caller,
    call::{Answer, Call, json},
    catalogue, discovery, events, fleet, history, insights, inspect, overview, preview, read, rollback, rollouts,
    rotation, search, status, tokens, watch, write,
};

pub(crate) async fn serve(api: Arc<Api>, scheme: &'static str, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let method = if request.method == Method::HEAD { Method::GET } else { request.method.clone() };
    let uri = request.uri.clone();
    if uri.path().bytes().all(|byte| byte == b'/') && method == Method::GET {
        return catalogue::index(&api).into_response();
    }
    let caller = Caller::of(&api, &request);
    let actor = Actor::new(caller.as_ref().ok().map(|caller| &caller.user), &request);
    let is_read = method == Method::GET;
    let answer = async move {
        let routed = async { route(api, scheme, (caller?, actor.clone()), &method, request, body).await };
        routed.await.inspect_err(|problem| actor.was_answered(&method, uri.path(), problem))
    };
    // A write goes on if its client hangs up, and so must its line in the audit log.
    let answer = if is_read { answer.await } else { tokio::spawn(answer).await.map_err(Problem::internal).flatten() };
    answer.into_response()
}

async fn route(
    api: Arc<Api>,
    scheme: &'static str,
    (caller, actor): (Caller, Actor),
    method: &Method,
    request: Parts,
    body: Body,
) -> Answer {
    let path = request.uri.path().to_owned();
    let segments: Vec<Cow<'_, str>> = path
        .split('/')
        .filter(|segment| !segment.is_empty())
        .map(|each| percent_decode_str(each).decode_utf8_lossy())
        .collect();
    let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    if segments == ["who-am-i"] && method == Method::GET {
        return json(&caller.user);
    }
    caller.admit(method != Method::GET)?;
    let query = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let snapshot = match (method, segments.as_slice(), api.store.snapshot()) {
        // Admission reads afresh for itself, and until then a write needs only its mesh.
        (&Method::PUT, ["meshes", mesh, _, _], known) if known.contains(&Key::global::<Mesh>(*mesh)) => known,
        _ => api.store.fresh().await?,
    };
    let call = Call { snapshot, api, caller, actor, request, scheme, query };
    match (method, segments.as_slice()) {
        (&Method::GET, ["openapi.json"]) => json(crate::openapi(call.api.store.registry())),
        (&Method::GET, ["schema.json"]) => json(crate::schema(call.api.store.registry())),
        (&Method::GET, ["config"]) => json(&call.api.settings.shown),
        (&Method::GET, ["_resources"]) => catalogue::resources(&call),
        (&Method::GET, ["policies"]) => catalogue::policies(&call),
        (&Method::GET, ["global-insight"]) => insights::global(&call),
        (&Method::GET, ["global-insights"]) => insights::global_counts(&call),
        (&Method::GET, ["_prometheus-targets"]) => discovery::targets(&call).await,
        (&Method::GET, ["_summary"]) => fleet::summary(&call),
        (&Method::GET, ["_proxies"]) => fleet::proxies(&call),
        (&Method::GET, ["_search"]) => search::answer(&call),
        (&Method::GET, ["_events"]) => events::start(&call),
        (&Method::GET, ["meshes", mesh, "_map"]) => preview::map(&call, mesh).await,
        (_, ["_summary" | "_proxies" | "_search" | "_events"] | ["meshes", _, "_map"]) => {
            Err(Problem::not_allowed("this path takes GET"))
        }
        (&Method::GET, ["_kri", kri]) => read::by_kri(&call, kri),
        (&Method::POST, ["tokens", kind]) => tokens::issue(&call, kind, body).await,
        (&Method::POST, ["_apply"]) => apply::apply(&call, body).await,
        (&Method::GET, ["_status"]) => status::answer(&call, None).await,
        (&Method::GET, ["_revisions", revision]) => status::answer(&call, Some(revision)).await,
        (_, ["_status"] | ["_revisions", _]) => Err(Problem::not_allowed("this path takes GET")),
        (&Method::GET, ["_history"]) => history::commits(&call).await,
        (&Method::GET, ["_history", revision]) => history::of_commit(&call, revision).await,
        (&Method::POST, ["_history", revision, "_rollback"]) => rollback::commit(&call, revision).await,
        (&Method::GET, ["_rollouts"]) => rollouts::all(&call),
        (&Method::GET, ["_rollouts", id]) => rollouts::one(&call, id).await,
        (&Method::POST, ["_rollouts", id, "_resume"]) => rollouts::steer(&call, id, Order::Resume).await,
        (&Method::POST, ["_rollouts", id, "_abort"]) => rollouts::steer(&call, id, Order::Abort).await,
        (_, ["_history" | "_rollouts", ..]) => Err(Problem::not_allowed(format!("this path does not take {method}"))),
        (&Method::POST, ["_accept-global"]) => write::accept_global(&call).await,
        (&Method::GET, ["meshes", mesh, "_analyze"]) => preview::analyze(&call, mesh).await,
        (&Method::POST, ["meshes", mesh, "_ca-rotation"]) => rotation::start(&call, mesh, body).await,
        (&Method::GET, ["meshes", mesh, "_ca-rotation"]) => rotation::progress(&call, mesh).await,
        (_, ["tokens", _] | ["_apply" | "_accept-global"]) => Err(Problem::not_allowed("this path takes POST")),
        (_, ["meshes", mesh, last @ ("_history" | "_rollback")]) => {
            resources(&call, method, None, "meshes", &[mesh, last], body).await
        }
        (_, ["meshes", mesh, plural, rest @ ..]) => resources(&call, method, Some(mesh), plural, rest, body).await,
        (_, [plural, rest @ ..]) => resources(&call, method, None, plural, rest, body).await,
        (_, []) => Err(Problem::not_allowed("this path takes GET")),
    }
}

/// Everything under a kind's plural.
async fn resources(
    call: &Call,
    method: &Method,
    mesh: Option<&str>,
    plural: &str,
    rest: &[&str],
    body: Body,
) -> Answer {
    // The older paths of overviews.
    let older = plural.strip_suffix("+insights").or((plural == "zoneegressoverviews").then_some("zoneegresses"));
    let rest = [rest, older.map(|_| "_overview").as_slice()].concat();
    if rest.last() == Some(&"_hostnames") && !inspect::SERVICE_PATHS.contains(&plural) {
        return Err(Problem::bad_request(format!("only {} have host names", inspect::SERVICE_PATHS.join(", "))));
    }
    let kind = kind(call, older.unwrap_or(plural))?;
    let whole_kind = matches!(rest.as_slice(), [] | ["_overview"]);
    match (kind.scope, mesh) {
        (Scope::Global, Some(_)) => return Err(Problem::not_found(format!("a {kind} is in no mesh; use /{plural}"))),
        (Scope::Mesh, None) if !whole_kind => {
            return Err(Problem::not_found(format!("a {kind} is in a mesh; use /meshes/MESH/{plural}")));
        }
        _ => {}
    }
    let key = |name: &str| Key::new(kind, mesh.unwrap_or_default(), name);
    match (method, rest.as_slice()) {
        (&Method::GET, rest) if call.flag("watch")? == Some(true) => watch::start(call, kind, mesh, rest),
        (&Method::GET, [name, "_history"]) => history::of_resource(call, key(name)).await,
        (&Method::POST, [name, "_rollback"]) => rollback::resource(call, key(name)).await,
        (&Method::GET, []) if kind.is::<ServiceInsight>() => insights::services(call, mesh),
        (&Method::GET, [name]) if kind.is::<ServiceInsight>() => insights::service(call, &key(name)),
        (&Method::GET, []) => read::all(call, kind, mesh),
        (&Method::GET, ["_overview"]) => overview::all(call, kind, mesh),
        (&Method::GET, [name]) => read::one(call, call.find(&key(name))?),
        (&Method::GET, [name, "_overview"]) => overview::one(call, &key(name)),
        (&Method::GET, [name, question @ ..]) => inspect::answer(call, &key(name), question).await,
        (&Method::PUT, [name]) => write::put(call, key(name), body).await,
        (&Method::DELETE, [name]) => write::delete(call, key(name)).await,
        _ => Err(Problem::not_allowed(format!("this path does not take {method}"))),
    }
}

fn kind(call: &Call, plural: &str) -> Result<Kind, Problem> {
    let registry = call.api.store.registry();
    registry.by_path(plural).ok_or_else(|| {
        let meant = syntax::nearest(plural, registry.kinds().filter(|kind| !kind.internal).map(|kind| kind.plural));
        let hint = meant.map(|meant| format!("did you mean {meant}?"));
        let hint = replacement_for(plural).or(hint).unwrap_or("GET /_resources lists the types".into());
        Problem::not_found(format!("there is nothing at {plural:?}: {hint}"))
    })
}
