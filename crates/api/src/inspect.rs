//! Questions about one proxy, policy or service.

use std::{collections::BTreeMap, sync::Arc};

use axum::{http::header, response::IntoResponse};
use serde_json::{Value, json};
use ursa_model::{
    Dataplane, Key, MeshExternalService, MeshMultiZoneService, MeshService, Resource, Spec, ZoneEgress, ZoneIngress,
    common::REDACTED, label,
};

use crate::{
    Problem,
    auth::Access,
    call::{Answer, Call, json, raw_json},
    list::{self, Filter},
    ports::AdminQuery,
};

pub(crate) async fn answer(call: &Call, key: &Key, question: &[&str]) -> Answer {
    let (resource, kind) = (call.find(key)?, key.kind);
    let is_proxy = kind.is::<Dataplane>() || kind.is::<ZoneIngress>() || kind.is::<ZoneEgress>();
    match question {
        [what @ ("xds" | "stats" | "clusters")] if is_proxy => envoy_admin(call, resource, what).await,
        ["_config"] if is_proxy => config(call, key).await,
        ["policies"] if kind.is::<Dataplane>() => policies(call, resource),
        ["dataplanes"] if kind.policy.is_some() => attachments(call, resource),
        ["_resources", "dataplanes"] if kind.policy.is_some() => {
            dataplanes(call, call.api.proxies.selected(&call.snapshot, resource))
        }
        ["_dataplanes"] | ["_resources", "dataplanes"] if kind.is::<MeshService>() => {
            dataplanes(call, members(call, resource))
        }
        ["_hostnames"] => hostnames(call, resource),
        _ => Err(Problem::not_found(format!("a {kind} has nothing at {:?}", question.join("/")))),
    }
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

async fn config(call: &Call, proxy: &Key) -> Answer {
    if call.api.settings.zone.is_none() {
        return Err(Problem::not_allowed("only a zone builds Envoy configuration; ask the proxy's zone"));
    }
    let shadow = call.flag("shadow")?.unwrap_or(false);
    let with_diff = call.parameter("include").is_some();
    if call.query.iter().any(|(name, value)| name == "include" && value != "diff") {
        return Err(Problem::field("include", "must be diff"));
    }
    let build = async |shadow| {
        let mut config = call.api.proxies.config(proxy, shadow).await?;
        if call.caller.access < Access::Admin {
            redact_keys(&mut config);
        }
        Ok::<_, Problem>(config)
    };
    let mut answer = json!({"xds": build(shadow).await?});
    if with_diff {
        let mut diff = if shadow { json_patch::diff(&build(false).await?, &answer["xds"]).0 } else { Vec::new() };
        // A stable sort by the parent alone keeps the removals from one list in an order that can be applied.
        diff.sort_by(|a, b| a.path().parent().cmp(&b.path().parent()));
        answer["diff"] = serde_json::to_value(diff)?;
    }
    json(answer)
}

fn redact_keys(config: &mut Value) {
    match config {
        Value::Array(items) => items.iter_mut().for_each(redact_keys),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| match name.as_str() {
            "privateKey" | "private_key" => *value = json!({"inlineString": REDACTED}),
            _ => redact_keys(value),
        }),
        _ => {}
    }
}

fn policies(call: &Call, dataplane: &Arc<Resource>) -> Answer {
    let policies = call.api.proxies.policies(&call.snapshot, dataplane);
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
    let items: Vec<Value> = call.api.proxies.selected(&call.snapshot, policy).iter().map(item).collect();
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
    let selects = |dataplane: &&Arc<Resource>| {
        let mut tag_sets = dataplane.spec().into_iter().flat_map(Dataplane::tag_sets);
        let named = |name| [&dataplane.key.name, dataplane.display_name()].contains(&name);
        selector.dataplane_tags.as_ref().is_some_and(|wanted| tag_sets.any(|tags| tags.includes(wanted)))
            || selector.dataplane_ref.as_ref().is_some_and(|wanted| named(&wanted.name))
            || selector.dataplane_labels.as_ref().is_some_and(|wanted| wanted.matches(&dataplane.labels))
    };
    let all = call.snapshot.list_in(Dataplane::kind(), &service.key.mesh);
    let zone = service.labels.get(label::ZONE);
    all.filter(|dataplane| zone.is_none_or(|zone| dataplane.labels.has(label::ZONE, zone)))
        .filter(selects)
        .cloned()
        .collect()
}

fn hostnames(call: &Call, service: &Resource) -> Answer {
    let kind = service.key.kind;
    if !(kind.is::<MeshService>() || kind.is::<MeshMultiZoneService>() || kind.is::<MeshExternalService>()) {
        return Err(Problem::bad_request(format!("a {kind} has no host names")));
    }
    let addresses = (service.status::<MeshService>().map(|status| &status.addresses))
        .or(service.status::<MeshMultiZoneService>().map(|status| &status.addresses))
        .or(service.status::<MeshExternalService>().map(|status| &status.addresses));
    let zone = call.api.settings.zone.as_ref().or(service.labels.get(label::ZONE));
    let zones = Vec::from_iter(zone.map(|name| json!({"name": name})));
    let items: Vec<Value> =
        addresses.into_iter().flatten().map(|each| json!({"hostname": each.hostname, "zones": zones})).collect();
    json(json!({"total": items.len(), "items": items}))
}
