//! Questions about one proxy, policy or service.

mod config;
mod hostnames;

use std::{collections::BTreeMap, sync::Arc};

use axum::{http::header, response::IntoResponse};
pub(crate) use hostnames::SERVICE_PATHS;
use serde_json::{Value, json};
use ursa_model::{
    Dataplane, Key, Kri, Mesh, MeshService, Resource, Spec, ZoneEgress, ZoneIngress, label, mesh::MeshServicesMode,
};

use crate::{
    Problem,
    call::{Answer, Call, json, raw_json},
    list::{self, Filter},
    ports::{AdminQuery, Question},
    roles::{Target, Verb},
};

pub(crate) async fn answer(call: &Call, key: &Key, path: &[&str]) -> Answer {
    // The answers draw on resources of any type.
    call.caller.authorize(Verb::Read, Target { kind: None, ..Target::of(key) })?;
    let (resource, kind) = (call.find(key)?, key.kind);
    let is_proxy = kind.is::<Dataplane>() || kind.is::<ZoneIngress>() || kind.is::<ZoneEgress>();
    if kind.is::<Dataplane>()
        && let Some(question) = question(path)?
    {
        return ask(call, resource, question).await;
    }
    match path {
        [what @ ("xds" | "stats" | "clusters")] if is_proxy => envoy_admin(call, resource, what).await,
        ["_config"] if is_proxy => config::answer(call, key).await,
        ["_explain"] if kind.is::<Dataplane>() => crate::preview::explain(call, resource).await,
        ["policies"] if kind.is::<Dataplane>() => policies(call, resource),
        ["dataplanes"] if kind.policy.is_some() => attachments(call, resource),
        ["_resources", "dataplanes"] if kind.policy.is_some() => {
            dataplanes(call, call.api.matching.selected(&call.snapshot, resource))
        }
        ["_dataplanes"] | ["_resources", "dataplanes"] if kind.is::<MeshService>() => {
            dataplanes(call, members(call, resource))
        }
        ["_hostnames"] => hostnames::answer(call, resource),
        _ => Err(Problem::not_found(format!("a {kind} has nothing at {:?}", path.join("/")))),
    }
}

fn question(path: &[&str]) -> Result<Option<Question>, Problem> {
    let kri = |text: &str| text.parse::<Kri>().map_err(Problem::bad_request);
    Ok(Some(match *path {
        ["_rules"] => Question::Rules,
        ["rules"] => Question::Attachments,
        ["_layout"] => Question::Layout,
        ["_policies"] => Question::ProxyPolicies,
        ["_inbounds", inbound, "_policies"] => Question::InboundPolicies(kri(inbound)?),
        ["_outbounds", outbound, "_policies"] => Question::OutboundPolicies { outbound: kri(outbound)?, route: None },
        ["_outbounds", outbound, "_routes"] => Question::Routes(kri(outbound)?),
        ["_outbounds", outbound, "_routes", route, "_policies"] => {
            Question::OutboundPolicies { outbound: kri(outbound)?, route: Some(kri(route)?.into()) }
        }
        _ => return Ok(None),
    }))
}

async fn ask(call: &Call, dataplane: &Arc<Resource>, question: Question) -> Answer {
    let mesh = call.snapshot.typed::<Mesh>("", &dataplane.key.mesh);
    let has_tag_services = mesh.is_none_or(|mesh| mesh.mesh_services_mode() != MeshServicesMode::Exclusive);
    if has_tag_services && !matches!(question, Question::Rules | Question::Attachments) {
        return Err(Problem::bad_request(
            "this needs a mesh with `meshServices.mode: Exclusive`; ask for the proxy's rules instead",
        ));
    }
    let (api, snapshot, asked) = (call.api.clone(), call.snapshot.clone(), dataplane.clone());
    let answer = tokio::task::spawn_blocking(move || api.matching.ask(&snapshot, &asked, &question));
    let missing = || Problem::not_found(format!("{} has no such inbound; its layout lists them", dataplane.key));
    raw_json(answer.await.map_err(Problem::internal)?.ok_or_else(missing)??)
}

async fn envoy_admin(call: &Call, proxy: &Resource, what: &str) -> Answer {
    let json = match call.parameter("format") {
        None | Some("text") => what == "xds",
        Some("json") => true,
        Some(_) => return Err(Problem::field("format", "must be text or json")),
    };
    let query = match what {
        "xds" => AdminQuery::ConfigDump { include_eds: call.flag("include_eds")?.unwrap_or(false) },
        "stats" => AdminQuery::Stats { json, used_only: call.flag("usedonly")?.unwrap_or(false) },
        _ => AdminQuery::Clusters { json },
    };
    let body = call.api.proxies.envoy_admin(proxy, query).await?;
    if json {
        raw_json(body)
    } else {
        Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
    }
}

fn policies(call: &Call, dataplane: &Arc<Resource>) -> Answer {
    let policies = call.api.matching.policies(&call.snapshot, dataplane);
    let mut by_kind: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for policy in &policies {
        by_kind.entry(policy.key.kind.name).or_default().push(policy.meta());
    }
    let items = Vec::from_iter((!by_kind.is_empty()).then(|| json!({"type": "dataplane", "matchedPolicies": by_kind})));
    json(json!({"kind": "SidecarDataplane", "total": items.len(), "items": items}))
}

/// The older form of the proxies that a policy selects.
fn attachments(call: &Call, policy: &Arc<Resource>) -> Answer {
    let item = |dataplane: &Arc<Resource>| {
        let Key { mesh, name, .. } = &dataplane.key;
        json!({"kind": "SidecarDataplane", "dataplane": {"mesh": mesh, "name": name}, "attachments": [{"type": "dataplane"}]})
    };
    let items: Vec<Value> = call.api.matching.selected(&call.snapshot, policy).iter().map(item).collect();
    json(json!({"total": items.len(), "items": items}))
}

fn dataplanes(call: &Call, mut dataplanes: Vec<Arc<Resource>>) -> Answer {
    let filter = Filter::parse(call)?;
    dataplanes.retain(|dataplane| filter.keeps(dataplane));
    list::page(call, &dataplanes, |each| {
        Ok(json!({"type": each.key.kind.name, "mesh": each.key.mesh, "name": each.key.name, "labels": each.labels})
            .to_string())
    })
}

/// The Dataplanes that a MeshService selects, all of which are in its own zone.
fn members(call: &Call, service: &Resource) -> Vec<Arc<Resource>> {
    let Some(MeshService { selector, .. }) = service.spec() else { return Vec::new() };
    let zone = service.labels.get(label::ZONE);
    let in_zone = |dataplane: &Resource| zone.is_none_or(|zone| dataplane.labels.has(label::ZONE, zone));
    let all = call.snapshot.list_in(Dataplane::kind(), &service.key.mesh);
    // A selector means the name that a Dataplane has in its zone, and global holds it under another.
    let serves = |dataplane: &Resource| {
        let name = if call.api.settings.zone.is_some() { &dataplane.key.name } else { dataplane.display_name() };
        let key = Key { name: name.clone(), ..dataplane.key.clone() };
        call.api.matching.serves(selector, &Resource { key, ..dataplane.clone() })
    };
    all.filter(|dataplane| in_zone(dataplane) && serves(dataplane)).cloned().collect()
}
