use axum::{http::header, response::IntoResponse};
use ursa_model::{Kind, Kri, Resource, rest::Manifest};

use crate::{
    Problem,
    auth::Access,
    call::{Answer, Call, json, raw_json},
    list,
};

pub(crate) fn all(call: &Call, kind: Kind, mesh: Option<&str>) -> Answer {
    list::page(call, &list::matching(call, kind, mesh)?, |resource| call.visible(resource).to_json())
}

pub(crate) fn one(call: &Call, resource: &Resource) -> Answer {
    let resource = call.visible(resource);
    let body = match call.parameter("format") {
        None | Some("universal") => raw_json(resource.to_json()?),
        Some("kubernetes" | "k8s") => {
            json(Manifest::of(&resource, call.parameter("namespace").unwrap_or("kuma-system"))?)
        }
        Some(_) => Err(Problem::field("format", "must be universal or kubernetes")),
    };
    Ok(([(header::ETAG, format!("\"{}\"", resource.version))], body?).into_response())
}

pub(crate) fn by_kri(call: &Call, text: &str) -> Answer {
    let kri = text.parse::<Kri>().map_err(Problem::bad_request)?.with_section("");
    let kind = call.api.store.registry().by_short(&kri.short);
    let kind = kind.ok_or_else(|| Problem::bad_request(format!("no type has the short name {:?}", kri.short)))?;
    call.authorize(kind, Access::Read)?;
    let mut namesakes = call.snapshot.list_in(kind, &kri.mesh).filter(|resource| *resource.display_name() == kri.name);
    let found = namesakes.find(|resource| resource.kri() == kri);
    one(call, found.ok_or_else(|| Problem::not_found(format!("no {kind} has the KRI {kri}")))?)
}
